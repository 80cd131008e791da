#!/usr/bin/env bash
# Decodes the proxy's traces with the official protobuf definitions.
# shellcheck source=.ci/lib.sh
source .ci/lib.sh
need_python opentelemetry-proto==1.46.2 mypy types-protobuf

mypy --strict .ci/checks/otlp.py
python .ci/checks/otlp.py "$1" "$scratch" "127.0.0.1:$(free_port)" "127.0.0.1:$(free_port)"
