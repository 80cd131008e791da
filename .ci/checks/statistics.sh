#!/usr/bin/env bash
# The statistics of `firstlight report` against NumPy and SciPy.
# shellcheck source=.ci/lib.sh
source .ci/lib.sh
need python3 python3 python3-venv
need_python numpy scipy mypy
mypy --strict --cache-dir "$tools/mypy" .ci/checks/report_statistics.py
python3 .ci/checks/report_statistics.py "$1" "$scratch"
