#!/usr/bin/env bash
# The official openai (Python and Node) and anthropic SDKs through the proxy, against a provider on loopback.
# shellcheck source=.ci/lib.sh
source .ci/lib.sh
binary=$1
here=.ci/checks/sdks

need node nodejs
need npm npm
need_python -r "$here/requirements.txt" mypy
[ "$here/node_modules/.package-lock.json" -nt "$here/package-lock.json" ] ||
    npm ci --prefix "$here" --no-audit --no-fund --silent

mypy --strict --cache-dir "$tools/mypy-sdks" "$here"/*.py
(cd "$here" && node_modules/.bin/eslint . && node_modules/.bin/tsc)

provider=$(free_port)
listen=127.0.0.1:$(free_port)
admin=127.0.0.1:$(free_port)
cat >"$scratch/sdks.toml" <<TOML
upstreams.plain.url = "http://127.0.0.1:$provider/v1"
upstreams.counted = { url = "http://127.0.0.1:$provider/v1", request_usage = true }
upstreams.down.url = "http://127.0.0.1:$(free_port)/v1"
routes = [
    { name = "counted", prefix = "/counted", upstreams = ["counted"] },
    { name = "down", prefix = "/down", upstreams = ["down"] },
    { name = "plain", upstreams = ["plain"] },
]
TOML
export PROXY_URL=http://$listen REQUEST_LOG=$scratch/requests.jsonl NO_PROXY=127.0.0.1 no_proxy=127.0.0.1
start provider python "$here/provider.py" "$provider"
start proxy "$binary" serve --config "$scratch/sdks.toml" --listen "$listen" --admin "$admin" \
    --request-log "$REQUEST_LOG" --data-dir "$scratch/data"
wait_for "http://127.0.0.1:$provider/v1/models"
wait_for "http://$admin/readyz"

python "$here/test_sdks.py"
node --test-reporter=spec "$here/sdks.test.js"
