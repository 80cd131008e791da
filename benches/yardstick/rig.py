"""Starts proxies and loads them. The load runs on one core, and the proxies, with one worker each, on another."""

import json
import os
import re
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

ROOT = Path(__file__).resolve().parents[2]
LOAD_TARGET = ROOT / "target/yardstick"
LOAD_CORE, PROXY_CORE = map(str, sorted(os.sched_getaffinity(0))[:2])

Run = dict[str, float]


@dataclass(frozen=True)
class Workload:
    clients: int
    chunks: int
    gap_ms: int
    prompt_bytes: int
    seconds: int
    first_token_ms: int = 0
    models: int = 1
    ramp_ms: int = 1000


@dataclass(frozen=True)
class Proxy:
    """In both, {dir}, {listen}, {admin} and {upstream} are filled in. The configuration is written to {dir}/conf."""

    command: tuple[str, ...]
    config: str = ""
    tls: bool = False

    @property
    def measures(self) -> bool:
        return any("{admin}" in word for word in self.command)


@dataclass(frozen=True)
class Running:
    proxy: Proxy
    directory: Path
    pid: int
    listen: int
    admin: int
    upstream: int
    started_at: float

    def get(self, path: str) -> str:
        with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{self.admin}{path}") as response:
            return str(response.read().decode())


def build_load() -> None:
    manifest = Path(__file__).parent / "load/Cargo.toml"
    flags = ["--manifest-path", str(manifest), "--target-dir", str(LOAD_TARGET)]
    subprocess.run(["cargo", "build", "-q", "--release", "--locked", *flags], check=True)


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def make_certificate(directory: Path) -> None:
    key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem"
    subject = "-subj /CN=yardstick -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    command = f"openssl req -x509 -days 1 -out cert.pem {key} {subject}"
    subprocess.run(command.split(), cwd=directory, check=True, capture_output=True)


@contextmanager
def running(proxy: Proxy) -> Iterator[Running]:
    with tempfile.TemporaryDirectory() as name:
        directory, (listen, admin, upstream) = Path(name), free_ports(3)
        values = {"dir": directory, "listen": listen, "admin": admin, "upstream": upstream}
        (directory / "conf").write_text(proxy.config.format(**values))
        if proxy.tls:
            make_certificate(directory)
        argv = ["taskset", "-c", PROXY_CORE, *(word.format(**values) for word in proxy.command)]
        started_at = time.monotonic()
        process = subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            while not is_listening(listen):
                if process.poll() is not None or time.monotonic() > started_at + 30:
                    raise SystemExit(f"did not start: {' '.join(argv)}")
                time.sleep(0.002)
            yield Running(proxy, directory, process.pid, listen, admin, upstream, started_at)
        finally:
            process.kill()
            process.wait()


def start_load(target: Running | None, workload: Workload) -> subprocess.Popen[bytes]:
    """Without a target, the clients go straight to the upstream."""
    if target:
        tls_dir = str(target.directory) if target.proxy.tls else None
        place = {"upstream_port": target.upstream, "port": target.listen, "pid": target.pid, "tls_dir": tls_dir}
    else:
        [port] = free_ports(1)
        place = {"upstream_port": port, "port": port, "pid": 0}
    argv = ["taskset", "-c", LOAD_CORE, str(LOAD_TARGET / "release/yardstick-load")]
    return subprocess.Popen([*argv, json.dumps(asdict(workload) | place)], stdout=subprocess.PIPE)


def finish_load(load: subprocess.Popen[bytes], target: Running | None, workload: Workload) -> Run:
    """The run's figures. Its errors include a stall, and requests that firstlight's metrics do not account for."""
    run: Run = json.loads(load.communicate()[0])
    paced = workload.gap_ms >= 20 and not workload.first_token_ms
    least_chunks = 0.8 * workload.clients * workload.seconds * 1000 / workload.gap_ms if paced else 0
    run["errors"] += run["chunks"] < least_chunks or not (run["chunks"] or run["requests"])
    if target and target.proxy.measures:
        text = target.get("/metrics")

        def total(name: str) -> float:
            return sum(map(float, re.findall(rf"^firstlight_{name}{{.*}} (\S+)$", text, re.MULTILINE)))

        seen = total("ttft_seconds_count" if workload.chunks else "requests_total")
        run["errors"] += max(run["requests"] - seen, 0) + total("dropped_records_total")
    return run


def load(target: Running | None, workload: Workload) -> Run:
    return finish_load(start_load(target, workload), target, workload)


def measure(proxies: list[Proxy], workload: Workload) -> list[Run]:
    """Loads fresh instances of all of them at the same moment."""
    with ExitStack() as stack:
        targets = [stack.enter_context(running(proxy)) for proxy in proxies]
        loads = [start_load(target, workload) for target in targets]
        return [finish_load(load, target, workload) for load, target in zip(loads, targets, strict=True)]
