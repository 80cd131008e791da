#!/usr/bin/env bash
# Real replicas share affinity and cooldowns through a real Redis, and carry on when it hangs or dies.
# shellcheck source=.ci/lib.sh
source .ci/lib.sh
need python3 python3
need redis-server redis-server
need openssl openssl
need_python mypy
mypy --strict --cache-dir "$scratch/mypy" .ci/checks/replicas.py
python3 .ci/checks/replicas.py "$1" "$scratch"
