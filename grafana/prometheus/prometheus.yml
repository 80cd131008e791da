global:
  # Short enough to see a brownout begin. Grafana's data source must have the same interval.
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files:
  - rules.yml

scrape_configs:
  - job_name: firstlight
    static_configs:
      # Each replica's admin address, never a load balancer's.
      - targets: ["firstlight:7381"]
