#!/usr/bin/env bash
# Tests the rules, and runs every query of the dashboards on a real Prometheus that scrapes the demo.
# shellcheck source=.ci/lib.sh
source .ci/lib.sh
need prometheus prometheus
need promtool promtool
need_python -r grafana/generator/requirements.txt mypy

listen=127.0.0.1:$(free_port)
admin=127.0.0.1:$(free_port)
prometheus=127.0.0.1:$(free_port)
start demo "$1" demo --listen "$listen" --admin "$admin" --data-dir "$scratch/history"
demo=$!

# The demo is scraped twice, as two replicas, and Prometheus scrapes itself, as a stranger with `process_` metrics.
cat >"$scratch/prometheus.yml" <<EOF
global: { scrape_interval: 3s, evaluation_interval: 3s }
rule_files: ["$PWD/grafana/prometheus/rules.yml"]
scrape_configs:
  - job_name: firstlight
    static_configs:
      - { targets: ["$admin"], labels: { instance: one } }
      - { targets: ["$admin"], labels: { instance: two, __param_scraper: two } }
  - job_name: stranger
    static_configs: [{ targets: ["$prometheus"], labels: { instance: stranger } }]
EOF
start prometheus prometheus --config.file="$scratch/prometheus.yml" --storage.tsdb.path="$scratch/tsdb" \
    --web.listen-address="$prometheus"

promtool check config grafana/prometheus/prometheus.yml
promtool test rules grafana/prometheus/rules.test.yml
mypy --strict grafana/generator .ci/checks/dashboards.py
python grafana/generator/generate.py "$scratch/dashboards"
if ! diff -r -u grafana/dashboards "$scratch/dashboards"; then
    echo "the dashboards differ from their source: run python grafana/generator/generate.py" >&2
    exit 1
fi

wait_for "http://$admin/readyz"
wait_for "http://$prometheus/-/ready"
python .ci/checks/dashboards.py "$prometheus" "$listen" "$demo"
curl -fsS --noproxy '*' "http://$admin/metrics" | promtool check metrics
