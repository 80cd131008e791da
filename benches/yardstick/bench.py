#!/usr/bin/env python3
"""What firstlight costs, beside nginx and HAProxy forwarding the same streams unread.

Needs Linux, two cores, cargo, curl, openssl, and Debian's nginx-light and haproxy. Medians of the rounds are shown.
"""

import argparse
import json
import random
import re
import resource
import statistics
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from proxies import NGINX, firstlight, haproxy
from rig import ROOT, Proxy, Run, Workload, build_load, finish_load, load, measure, running, start_load

STREAMS = Workload(clients=120, chunks=200, gap_ms=20, prompt_bytes=2_000, seconds=8)
SMOOTH = Workload(clients=10, chunks=200, gap_ms=5, prompt_bytes=2_000, seconds=2)
FIRST_TOKEN = Workload(clients=1, chunks=2, gap_ms=1, prompt_bytes=2_000, seconds=2)
UNARY = Workload(clients=16, chunks=0, gap_ms=0, prompt_bytes=2_000, seconds=3)
HELD = Workload(clients=5_000, chunks=60, gap_ms=1_000, prompt_bytes=20_000, seconds=3, ramp_ms=2_500)


@dataclass(frozen=True)
class Figure:
    title: str
    workload: Workload
    of: Callable[[Run, Workload], float]
    # All proxies are loaded at the same moment, so that a noisy machine hits them alike.
    together: bool = False
    # The same figure without a proxy is taken off.
    added: bool = False


def cpu_per_chunk(run: Run, _: Workload) -> float:
    return run["cpu_us"] / max(run["chunks"], 1)


def first_token(run: Run, _: Workload) -> float:
    return run["first_token_p50_us"]


def kib_per_stream(run: Run, workload: Workload) -> float:
    return (run["loaded_kib"] - run["idle_kib"]) / workload.clients


CPU_PER_CHUNK = Figure("CPU per chunk, us", STREAMS, cpu_per_chunk, together=True)
FIGURES = [
    CPU_PER_CHUNK,
    Figure("chunk delay p50, us", SMOOTH, lambda run, _: run["chunk_delay_p50_us"]),
    Figure("added TTFT p50, 2 KB, us", FIRST_TOKEN, first_token, added=True),
    Figure("added TTFT p50, 400 KB, us", replace(FIRST_TOKEN, prompt_bytes=400_000), first_token, added=True),
    Figure("CPU per request, us", UNARY, lambda run, _: run["cpu_us"] / max(run["requests"], 1), together=True),
    Figure("KiB per open stream", HELD, kib_per_stream),
]


def table(proxies: dict[str, Proxy], figures: list[Figure], rounds: int) -> None:
    errors: dict[str, float] = defaultdict(float)
    print(f"{'x = times the best other':32}" + "".join(f"{name:>20}" for name in proxies))
    for figure in figures:
        samples, workload = defaultdict(list), figure.workload
        for _ in range(1 if figure.of is kib_per_stream else rounds):
            names = random.sample(list(proxies), len(proxies))
            direct = figure.of(load(None, workload), workload) if figure.added else 0
            for group in [names] if figure.together else [[name] for name in names]:
                for name, run in zip(group, measure([proxies[name] for name in group], workload), strict=True):
                    errors[name] += run["errors"]
                    samples[name].append(figure.of(run, workload) - direct)
        row = {name: statistics.median(samples[name]) for name in proxies}
        best = max(min(row[name] for name, proxy in proxies.items() if not proxy.measures), 0.1)
        print(f"{figure.title:32}" + "".join(f"{value:12.1f} {value / best:6.2f}x" for value in row.values()))
    print(f"{'failed, stalled or unmeasured':32}" + "".join(f"{errors[name]:20.0f}" for name in proxies))


def compare(binary: str, rounds: int) -> None:
    """Plain HTTP/1.1 on both sides."""
    ours = {"firstlight": firstlight(binary), "firstlight pool": firstlight(binary, upstreams=2)}
    table({"nginx": NGINX, "haproxy": haproxy(), **ours}, FIGURES, rounds)


def tls(binary: str, rounds: int) -> None:
    """TLS and HTTP/2 to the upstream."""
    table({"haproxy": haproxy(tls=True), "firstlight": firstlight(binary, tls=True)}, [CPU_PER_CHUNK], rounds)


def scale(binary: str, _: int) -> None:
    """Ten times the streams, a hundred times the tokens, and large prompts. Each pair has the same chunks a second."""
    few = replace(HELD, clients=500, chunks=600, gap_ms=100, seconds=8)
    short = replace(STREAMS, clients=20, gap_ms=1, seconds=20)
    for title, workload in [
        ("500 streams", few),
        ("5,000 streams", replace(HELD, seconds=8)),
        ("200 tokens an answer", short),
        ("20,000 tokens an answer", replace(short, chunks=20_000, seconds=40)),
        ("1,000 streams, 400 KB prompts", replace(HELD, clients=1_000, prompt_bytes=400_000)),
    ]:
        [run] = measure([firstlight(binary)], workload)
        cpu, memory = cpu_per_chunk(run, workload), kib_per_stream(run, workload)
        print(f"{title:32}{cpu:8.1f} us a chunk{memory:8.1f} KiB a stream{run['errors']:4.0f} failed")


def accuracy(binary: str, _: int) -> None:
    """Recorded TTFT against the upstream's own clock, at 1,000 open streams."""
    workload = replace(STREAMS, clients=1_000, chunks=80, gap_ms=50, first_token_ms=300, ramp_ms=4_300, seconds=20)
    with running(firstlight(binary, "--request-log", "{dir}/log")) as proxy:
        run = load(proxy, workload)
        records = map(json.loads, (proxy.directory / "log").read_text().split("\n")[:-1])
        errors = [abs(r["ttft_ms"] - int(r["fingerprint"][3:]) / 1000) for r in records if r["outcome"] == "ok"]
    percentiles = statistics.quantiles(errors, n=100)
    print(f"error on {len(errors)} requests, at {run['chunks'] / workload.seconds:.0f} chunks a second:", end=" ")
    print(f"p50 {percentiles[49]:.2f} ms, p99 {percentiles[98]:.2f} ms; {run['errors']:.0f} failed")


def scrape(binary: str, rounds: int) -> None:
    """The longest delay of any chunk, while the label cap's worth of series is scraped four times a second."""
    with running(firstlight(binary)) as proxy:
        for prompt_bytes in (200, 8_000, 32_000, 128_000, 400_000):
            load(proxy, Workload(clients=100, chunks=3, gap_ms=19, prompt_bytes=prompt_bytes, seconds=1, models=100))
        print(f"{len(proxy.get('/metrics').splitlines())} lines a scrape")
        # At idle priority, or the scraper would itself delay the load that measures the delay.
        scraper = f"chrt --idle 0 curl -fs --noproxy * -o /dev/null http://127.0.0.1:{proxy.admin}/metrics".split()
        for scraping in (False, True):
            longest = []
            for _ in range(rounds):
                loading = start_load(proxy, SMOOTH)
                while scraping and loading.poll() is None:
                    subprocess.run(scraper, check=True)
                    time.sleep(0.2)
                longest.append(finish_load(loading, proxy, SMOOTH)["chunk_delay_max_us"] / 1000)
            title = "with scrapes" if scraping else "without"
            print(f"{title:32}{statistics.median(longest):8.2f} ms (worst round {max(longest):.2f})")


def idle(binary: str, rounds: int) -> None:
    """From the start to /readyz, and resident memory a second later, with the system's root certificates loaded."""
    proxy = firstlight(binary, "--workers", "4", "--upstream", "secure=https://127.0.0.1:{upstream}")
    ready_ms, mib = [], []
    for _ in range(rounds):
        with running(proxy) as started:
            while True:
                try:
                    started.get("/readyz")
                    break
                except OSError:
                    time.sleep(0.001)
            ready_ms.append((time.monotonic() - started.started_at) * 1000)
            time.sleep(1)
            [kib] = re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{started.pid}/status").read_text())
            mib.append(int(kib) / 1024)
    print(f"ready in {statistics.median(ready_ms):.0f} ms, {statistics.median(mib):.1f} MiB resident")


def main() -> None:
    suites = {suite.__name__: suite for suite in (compare, tls, scale, accuracy, scrape, idle)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", nargs="?", help="default: a release build of this checkout")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", nargs="+", choices=suites, default=list(suites))
    args = parser.parse_args()

    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    if not args.binary:
        subprocess.run(["cargo", "build", "--release", "--locked"], cwd=ROOT, check=True)
    build_load()
    for name in args.only:
        print(f"\n{suites[name].__doc__}", flush=True)
        suites[name](str(Path(args.binary or ROOT / "target/release/firstlight").resolve()), args.rounds)


if __name__ == "__main__":
    main()
