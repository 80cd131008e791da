"""Runs replicas of firstlight against one Redis and two upstreams that know only their own stored responses."""

import itertools
import json
import os
import signal
import socket
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import quote

BINARY, SCRATCH = sys.argv[1], Path(sys.argv[2])
PASSWORD, CLIENT_KEY, PROMPT = "redis-p@ss/w#rd", "sk-private-key", "a private prompt "
DOCUMENTED_RIGHTS = "+get +psetex +xadd +xread +expire +time +select ~firstlight:*"
numbers = itertools.count()
# The upstream and the model of each request, in order.
seen: list[tuple[str, str]] = []
running = ExitStack()


class Upstream(BaseHTTPRequestHandler):
    name = ""
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        self.reply(200, {"data": []})

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        seen.append((self.name, request["model"]))
        if not request.get("previous_response_id", f"resp_{self.name}").startswith(f"resp_{self.name}"):
            self.reply(404, {"error": {"message": "no such response"}})
        elif request["model"].startswith("limited") and self.name == "a":
            self.reply(429, {"error": {"message": "slow down"}})
        else:
            time.sleep(0.02)
            self.reply(200, {"id": f"resp_{self.name}_{next(numbers)}", "object": "response", "status": "completed"})

    def reply(self, status: int, answer: object) -> None:
        body = json.dumps(answer).encode()
        self.send_response(status)
        for name, value in [("content-type", "application/json"), ("content-length", len(body)), ("retry-after", 60)]:
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


def start_upstream(name: str) -> int:
    server = ThreadingHTTPServer(("127.0.0.1", 0), type(name, (Upstream,), {"name": name}))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.server_port


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def spawn(log: Path, *command: object) -> "subprocess.Popen[bytes]":
    output = running.enter_context(log.open("ab"))
    process = running.enter_context(subprocess.Popen([str(word) for word in command], stdout=output, stderr=output))
    running.callback(process.kill)
    return process


def wait_until(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + 20
    while time.monotonic() < deadline:
        with suppress(OSError):
            if holds():
                return
        time.sleep(0.02)
    raise AssertionError(f"still waiting for {what}")


def certify(name: str, *options: str) -> None:
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    command += ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem", *options]
    subprocess.run(command, cwd=SCRATCH, capture_output=True, check=True)


class Redis:
    def __init__(self) -> None:
        self.port, self.tls_port = free_port(), free_port()
        self.login = f"replica:{quote(PASSWORD, safe='')}"
        certify("ca")
        leaf = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=critical,CA:FALSE"]
        certify("redis", "-CA", "ca.pem", "-CAkey", "ca.key", *leaf)

    def start(self) -> None:
        options = ["--bind", "127.0.0.1", "--port", self.port, "--save", "", "--dir", SCRATCH]
        options += ["--user", "replica", "on", f">{PASSWORD}", *DOCUMENTED_RIGHTS.split()]
        options += ["--user", "rightless", "on", ">word", "--tls-port", self.tls_port, "--tls-auth-clients", "no"]
        options += ["--tls-cert-file", SCRATCH / "redis.pem", "--tls-key-file", SCRATCH / "redis.key"]
        self.process = spawn(SCRATCH / "redis.log", "redis-server", *options)

    def ask(self, *words: str) -> list[str]:
        command = ["redis-cli", "-p", str(self.port), *words]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()


class Replica:
    def __init__(self) -> None:
        self.port, self.admin = free_port(), free_port()
        self.log = SCRATCH / f"replica-{self.port}.log"
        addresses = ["--listen", f"127.0.0.1:{self.port}", "--admin", f"127.0.0.1:{self.admin}"]
        spawn(self.log, BINARY, "serve", "--config", SCRATCH / "replicas.toml", *addresses)
        wait_until("a replica to start", lambda: self.get("/readyz"))

    def get(self, path: str) -> str:
        connection = HTTPConnection("127.0.0.1", self.admin, timeout=10)
        connection.request("GET", path)
        return connection.getresponse().read().decode()

    def wait_for_link(self, up: bool) -> None:
        wait_until(f"cluster_up to be {up}", lambda: f"\nfirstlight_cluster_up {int(up)}\n" in self.get("/metrics"))

    def call(self, route: str, **fields: object) -> tuple[list[str], Any]:
        """The upstreams that were asked, and the answer."""
        before = len(seen)
        body = json.dumps({"model": "m", "input": f"{PROMPT}{next(numbers)}", **fields})
        connection = HTTPConnection("127.0.0.1", self.port, timeout=10)
        connection.request("POST", f"/{route}/v1/responses", body, {"authorization": f"Bearer {CLIENT_KEY}"})
        response = connection.getresponse()
        answer = json.load(response)
        assert response.status == 200, answer
        return [name for name, _ in seen[before:]], answer


def configure(redis: Redis) -> None:
    url = f"redis://{redis.login}@127.0.0.1:{redis.port}"
    lines = ["[history]", "enabled = false", "[cluster]", f'redis_url = "{url}"']
    for name in "ab":
        lines += [
            f"[upstreams.{name}]",
            f'url = "http://127.0.0.1:{start_upstream(name)}/v1"',
            "pass_client_key = true",
        ]
    for route, objective in [("ab", "order"), ("ba", "order"), ("both", "ttft")]:
        order = json.dumps(list("ba" if route == "ba" else "ab"))
        lines += ["[[routes]]", f'name = "{route}"', f'prefix = "/{route}"', f"upstreams = {order}"]
        lines.append(f'objective = "{objective}"')
    (SCRATCH / "replicas.toml").write_text("\n".join(lines))


def check_names_the_fault(redis: Redis) -> None:
    plain, tls = f"127.0.0.1:{redis.port}", f"127.0.0.1:{redis.tls_port}"

    def check(url: str, words: str, **variables: str) -> None:
        command = [BINARY, "check", "--connect", "--config", str(SCRATCH / "replicas.toml")]
        environment = os.environ | variables | {"FIRSTLIGHT_REDIS_URL": url}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        said = done.stdout + done.stderr
        assert words in said.partition("Redis at ")[2] and "redis-p" not in said, said
        assert done.returncode == (0 if words == ": ok" else 1), said

    check(f"valkey://{redis.login}@{plain}/1", ": ok")
    check(f"redis://{redis.login}x@{plain}", "rejected the user or password")
    check(f"redis://rightless:word@{plain}", "lacks a right")
    check(f"rediss://{redis.login}@{tls}", "certificate is not trusted")
    check(f"rediss://{redis.login}@{tls}", ": ok", SSL_CERT_FILE=str(SCRATCH / "ca.pem"))
    redis.ask("CONFIG", "SET", "requirepass", "word")
    check(f"redis://{plain}", "wants a password")
    redis.ask("-a", "word", "CONFIG", "SET", "requirepass", "")


def store_on_b(replica: Replica) -> str:
    return str(replica.call("ba")[1]["id"])


def follow_ups_go_straight_home(make: Replica, follow: Replica) -> None:
    """A search would ask `a` first. A busy machine may make a lookup too slow now and then, which is allowed."""
    routes = [follow.call("ab", previous_response_id=store_on_b(make))[0] for _ in range(10)]
    assert routes.count(["b"]) >= 8, routes


def conversations_keep_their_cache(first: Replica, second: Replica) -> None:
    stayed = 0
    for number in range(20):
        turn = {"model": f"m{number}", "prompt_cache_key": f"{PROMPT}{number}"}
        home = first.call("both", input=PROMPT * 500, **turn)[0]
        stayed += second.call("both", input=PROMPT * 600, **turn)[0] == home
    assert stayed >= 17, f"{stayed} of 20 conversations stayed; chance alone keeps 10"


def cooldown_is_known(replica: Replica, model: str) -> None:
    time.sleep(0.5)
    assert replica.call("ab", model=model)[0] == ["b"]


def keys_expire_and_hold_nothing_private(redis: Redis) -> None:
    keys = redis.ask("KEYS", "*")
    assert {key.split(":")[1] for key in keys} == {"stored", "conversation", "cooldowns"}, keys
    script = "for _, key in ipairs(redis.call('KEYS', '*')) do if redis.call('TTL', key) < 0 then return key end end"
    assert not redis.ask("EVAL", script, "0")
    stored = " ".join(keys + redis.ask("MGET", *keys) + redis.ask("XRANGE", "firstlight:cooldowns", "-", "+"))
    assert not any(word in stored for word in ["private", "resp_", "limited"]), stored


def requests_go_on(first: Replica, second: Replica) -> float:
    """The median time of a new conversation's first turn, in milliseconds."""
    times = []
    for _ in range(15):
        started = time.monotonic()
        first.call("both")
        times.append(1000 * (time.monotonic() - started))
    assert second.call("ab", previous_response_id=store_on_b(first))[0][-1] == "b"
    assert max(times) < 900, f"a request waited for the link's own timeout: {times}"
    return statistics.median(times)


def main() -> None:
    redis = Redis()
    configure(redis)
    first, second = Replica(), Replica()

    def links_are(up: bool) -> None:
        first.wait_for_link(up)
        second.wait_for_link(up)

    links_are(False)
    redis.start()
    links_are(True)
    check_names_the_fault(redis)
    follow_ups_go_straight_home(first, second)
    conversations_keep_their_cache(first, second)
    assert first.call("ab", model="limited")[0] == ["a", "b"]
    cooldown_is_known(second, "limited")
    keys_expire_and_hold_nothing_private(redis)

    early = store_on_b(first)
    late = Replica()
    late.wait_for_link(True)
    cooldown_is_known(late, "limited")
    assert late.call("ab", previous_response_id=early)[0] == ["b"]
    healthy = requests_go_on(first, second)

    redis.process.send_signal(signal.SIGSTOP)
    hung = requests_go_on(first, second)
    links_are(False)
    redis.process.send_signal(signal.SIGCONT)
    links_are(True)
    follow_ups_go_straight_home(second, first)

    redis.process.kill()
    dead = requests_go_on(first, second)
    links_are(False)
    meanwhile = store_on_b(first)
    redis.start()
    links_are(True)
    assert first.call("ab", model="limited again")[0] == ["a", "b"]
    cooldown_is_known(second, "limited again")
    assert second.call("ab", previous_response_id=meanwhile)[0] == ["b"]
    assert "redis-p" not in first.log.read_text()
    print(f"redis: a 20 ms request takes {healthy:.0f} ms with Redis healthy, {hung:.0f} hung and {dead:.0f} dead")


if __name__ == "__main__":
    with running:
        main()
