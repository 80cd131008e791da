#!/usr/bin/env bash
# Lints the live page, and tests it in headless Chromium: on the demo, on a proxy that has had no traffic, and on one
# that cannot write its history. Then checks the winners that `report` finds in the demo's data.
. .ci/lib.sh
binary=$1

need node nodejs
need npm npm
need chromium chromium
[ .ci/page/node_modules/.package-lock.json -nt .ci/page/package-lock.json ] ||
    npm ci --prefix .ci/page --no-audit --no-fund --silent
PATH=$PWD/.ci/page/node_modules/.bin:$PATH

eslint --config .ci/page/eslint.config.js src/admin/page .ci/page
tsc --project .ci/page
# The vendored files are the locked release's, unchanged.
for file in uPlot.iife.min.js uPlot.min.css; do
    cmp "src/admin/page/vendor/$file" ".ci/page/node_modules/uplot/dist/$file"
done

DEMO_ADMIN=127.0.0.1:$(free_port)
FRESH_ADMIN=127.0.0.1:$(free_port)
FRESH_LISTEN=127.0.0.1:$(free_port)
DISKLESS_ADMIN=127.0.0.1:$(free_port)
DISKLESS_LISTEN=127.0.0.1:$(free_port)
UPSTREAM_PORT=$(free_port)
CHROMIUM=$(command -v chromium)
export DEMO_ADMIN FRESH_ADMIN FRESH_LISTEN DISKLESS_ADMIN DISKLESS_LISTEN UPSTREAM_PORT CHROMIUM

cat >"$scratch/fresh.toml" <<TOML
upstreams.failing.url = "http://127.0.0.1:$UPSTREAM_PORT/failing/v1"
upstreams.working.url = "http://127.0.0.1:$UPSTREAM_PORT/working/v1"
routes = [{ name = "ordered", upstreams = ["failing", "working"], objective = "order" }]
TOML
start demo "$binary" demo --listen 127.0.0.1:0 --admin "$DEMO_ADMIN" --data-dir "$scratch/demo"
FIRSTLIGHT_ADMIN_TOKEN=token-for-the-page-check start fresh "$binary" serve --config "$scratch/fresh.toml" \
    --listen "$FRESH_LISTEN" --admin "$FRESH_ADMIN" --data-dir "$scratch/fresh"
# Even root cannot make a directory below a file.
start diskless "$binary" serve --config "$scratch/fresh.toml" \
    --listen "$DISKLESS_LISTEN" --admin "$DISKLESS_ADMIN" --data-dir "$scratch/fresh.toml/data"
wait_for "http://$DISKLESS_ADMIN/readyz"
wait_for "http://$DEMO_ADMIN/readyz"
wait_for "http://$FRESH_ADMIN/readyz"

node --test-reporter=spec .ci/page/page.test.js
BINARY=$binary DEMO_DATA=$scratch/demo node --test-reporter=spec .ci/page/winners.test.js
