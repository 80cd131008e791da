#!/usr/bin/env bash
# `firstlight bench` and probes against simulated targets of known speed. With --accuracy, also their times.
source .ci/lib.sh
need python3 python3
python3 .ci/checks/bench.py "$1" "$scratch" "${@:2}"
