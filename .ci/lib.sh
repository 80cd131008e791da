# Shared by the checks: installs, free ports, and background programs that end with the script.
# shellcheck shell=bash
set -euo pipefail

tools=${FIRSTLIGHT_CI_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/firstlight-ci}
scratch=$(mktemp -d)
started=()
mkdir -p "$tools"

clean_up() {
    for pid in "${started[@]}"; do kill -9 "$pid" 2>/dev/null || true; done
    wait 2>/dev/null || true
    rm -rf "$scratch"
}
trap clean_up EXIT

# need COMMAND PACKAGE...: installs Debian packages unless the command is there.
need() {
    command -v "$1" >/dev/null && return
    shift
    local as_root=()
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

# need_python REQUIREMENT...: installs into one shared environment, and puts it first on PATH.
need_python() {
    [ -x "$tools/venv/bin/python" ] || python3 -m venv "$tools/venv"
    "$tools/venv/bin/pip" install -q "$@"
    PATH=$tools/venv/bin:$PATH
}

free_port() {
    python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'
}

# start NAME COMMAND...: runs it in the background with its output in $scratch/NAME.log. $! is its pid.
start() {
    local name=$1
    shift
    "$@" >"$scratch/$name.log" 2>&1 &
    started+=("$!")
}

# wait_for URL: until it answers with success, for a minute at most.
wait_for() {
    for _ in $(seq 600); do
        curl -fs --noproxy '*' -o /dev/null "$1" && return
        sleep 0.1
    done
    echo "no answer from $1" >&2
    tail -n 20 "$scratch"/*.log >&2
    return 1
}
