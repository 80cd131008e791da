"""Runs `firstlight bench` and probes against targets of known speed, which share no code with the binary."""

import json
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Model:
    """Token n, with reasoning first, is due at `first_ms + n / speed`. Without a speed, all come at once."""

    first_ms: float
    speed: float | None
    answer: int
    reasoning: int = 0

    def due_ms(self, token: int) -> float:
        return self.first_ms + (1000 * token / self.speed if self.speed else 0)


KNOWN = {
    "quick": Model(287, 168, answer=60),
    "slow": Model(502, 94, answer=40),
    "burst": Model(158, None, answer=250),
    "thinker": Model(200, 100, answer=20, reasoning=300),
}
MODELS = {**KNOWN, "small": Model(50, 200, answer=10), "strict": Model(50, 200, answer=10)}
# For each request in turn, how many were open when it arrived, itself included.
loads: list[int] = []
open_requests: set[object] = set()


class Provider(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        arrived = time.monotonic()
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        open_requests.add(self)
        loads.append(len(open_requests))
        if request["model"] == "strict" and "stream_options" in request:
            open_requests.discard(self)
            self.wfile.write(b"HTTP/1.1 400 Bad Request\r\ncontent-length: 14\r\n\r\nstream_options")
            return
        model = MODELS[request["model"]]
        count = min(model.reasoning + model.answer, request["max_tokens"])
        usage = {"prompt_tokens": 30, "completion_tokens": count}
        try:
            self.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n")
            self.wfile.write(b"transfer-encoding: chunked\r\n\r\n")
            self.emit({"delta": {"role": "assistant", "content": ""}})
            step = 1 if model.speed else count
            for token in range(0, count, step):
                time.sleep(max(0, arrived + model.due_ms(token) / 1000 - time.monotonic()))
                self.emit({"delta": {"reasoning_content" if token < model.reasoning else "content": " sun" * step}})
            self.emit({"delta": {}, "finish_reason": "stop"}, usage=usage)
        finally:
            open_requests.discard(self)
        self.wfile.write(b"e\r\ndata: [DONE]\n\n\r\n0\r\n\r\n")

    def emit(self, choice: dict[str, Any], **more: object) -> None:
        event = f"data: {json.dumps({'choices': [{'index': 0, **choice}], **more})}\n\n".encode()
        self.wfile.write(b"%x\r\n%b\r\n" % (len(event), event))

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()


class Server(ThreadingHTTPServer):
    request_queue_size = 64


binary, scratch = sys.argv[1], Path(sys.argv[2])
server = Server(("127.0.0.1", 0), Provider)
threading.Thread(target=server.serve_forever, daemon=True).start()
url = f"http://127.0.0.1:{server.server_port}/v1"


def start(flags: str) -> subprocess.Popen[bytes]:
    loads.clear()
    command = [binary, *flags.split(), "--data-dir", str(scratch), "--format", "json"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def finish(process: subprocess.Popen[bytes], status: int = 0) -> dict[str, Any]:
    try:
        output, errors = process.communicate(timeout=90)
    finally:
        process.kill()
    assert process.returncode == status, f"exit status {process.returncode}: {errors.decode()}"
    results: dict[str, Any] = json.loads(output)
    return results


def bench(flags: str) -> subprocess.Popen[bytes]:
    return start(f"bench --upstream sim={url} --scenario short {flags}")


def wait_until(holds: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 30
    while not holds():
        assert time.monotonic() < deadline, "waited for 30 s"
        time.sleep(0.02)


def figures_match_the_known_speeds() -> None:
    rows = finish(bench(f"--runs 5 --model {','.join(KNOWN)}"))["groups"]
    assert len(rows) == len(KNOWN)
    for row in rows:
        model = KNOWN[row["model"]]
        tokens = model.reasoning + model.answer
        total_ms = model.due_ms(tokens - 1)
        for key, wanted in {
            "ttft_p50_ms": model.first_ms,
            "ttfv_p50_ms": model.due_ms(model.reasoning),
            "e2e_p50_ms": total_ms,
            "tps_p50": model.speed,
            "e2e_tps_p50": 1000 * tokens / total_ms,
        }.items():
            if wanted is None:
                assert row[key] is None, f"{row['model']} has a {key}"
                continue
            got = row[key]
            print(f"{row['model']:8} {key:12} true {wanted:7.1f}  reported {got:7.1f}")
            assert abs(got - wanted) <= max(0.03 * wanted, 3 if key.endswith("_ms") else 0)


def what_is_announced_is_sent_at_its_concurrency() -> None:
    flags = "--model small --runs 16 --concurrency 8"
    announced = finish(bench(f"{flags} --dry-run"))["requests"]
    assert not loads
    finish(bench(flags))
    assert (len(loads), max(loads)) == (announced, 8), loads


def the_gate_sets_the_exit_status_and_runs_can_be_compared() -> None:
    passed = finish(bench("--model small --runs 6 --fail-if ttft_p50>10s"))
    failed = finish(bench("--model small --runs 6 --fail-if ttft_p50>10ms"), status=3)
    unpriced = bench("--model small --fail-if cost>1")
    unpriced.communicate(timeout=90)
    assert unpriced.returncode == 1, "a gate that could not be judged has not failed"
    assert (passed["passed"], failed["passed"]) == (True, False)
    assert [row["requests"] for row in finish(start(f"report --run {passed['run']}"))["groups"]] == [6]
    finish(start(f"report --run {failed['run']} --compare {passed['run']}"))


def ctrl_c_prints_what_there_is() -> None:
    process = bench("--model small --runs 200")
    wait_until(lambda: len(loads) >= 5)
    process.send_signal(signal.SIGINT)
    results = finish(process, status=130)
    assert results["interrupted"] and 3 <= results["groups"][0]["requests"] < 200


def probes_follow_a_reload_and_stop_at_their_cap() -> None:
    config, log = scratch / "probes.toml", scratch / "requests.jsonl"
    config.write_text(f'upstreams.standby.url = "{url}"\n')
    flags = ["--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0", "--no-history", "--request-log", str(log)]
    loads.clear()
    with subprocess.Popen([binary, "serve", "--config", str(config), *flags], stdout=subprocess.DEVNULL) as proxy:
        try:
            wait_until(log.exists)
            time.sleep(1.2)
            assert not loads, "probes are off by default"
            probes = 'probes = { models = ["strict"], interval = "500ms", daily_cap = 3 }'
            config.write_text(config.read_text() + probes)
            proxy.send_signal(signal.SIGHUP)
            wait_until(lambda: log.read_text().count("\n") >= 2)
            time.sleep(1.5)
        finally:
            proxy.kill()
    records = [json.loads(line) for line in log.read_text().splitlines()]
    assert [(record["source"], record["outcome"]) for record in records] == [("probe", "ok")] * 2, records
    assert len(loads) == 3, "the try that found the form counts against the cap, and leaves no record"


# Times on a busy machine say nothing, so their accuracy is checked only on request.
for check in (
    *([figures_match_the_known_speeds] if "--accuracy" in sys.argv else []),
    what_is_announced_is_sent_at_its_concurrency,
    the_gate_sets_the_exit_status_and_runs_can_be_compared,
    ctrl_c_prints_what_there_is,
    probes_follow_a_reload_and_stop_at_their_cap,
):
    check()
    print(f"ok: {check.__name__.replace('_', ' ')}")
