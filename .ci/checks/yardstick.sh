#!/usr/bin/env bash
# The yardstick is not run here, since a shared machine's timings say nothing. It is kept fit to run.
# shellcheck source=.ci/lib.sh
. .ci/lib.sh
need_python mypy
mypy --strict --cache-dir "$scratch" benches/yardstick
load=(--manifest-path benches/yardstick/load/Cargo.toml)
cargo fmt --check "${load[@]}"
cargo clippy -q --locked "${load[@]}" --target-dir target -- -D warnings
