"""Streams a real model through the proxy, and compares its records with the server's timings and the client's clock.

usage: compare.py PROXY_URL REQUEST_LOG PROMETHEUS_URL
"""

import json
import statistics
import sys
import time
import urllib.request
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import anthropic
import openai

Json = dict[str, Any]
T = TypeVar("T")

REQUESTS = 20
TOKENS = 60


def eventually(look: Callable[[], T | None], what: str) -> T:
    for _ in range(600):
        if found := look():
            return found
        time.sleep(0.05)
    sys.exit(f"{what} never appeared")


def record_of(headers: Mapping[str, str], log: Path) -> Json:
    def look() -> Json | None:
        records = map(json.loads, log.read_text().split("\n")[:-1])
        return next((record for record in records if record["id"] == headers["x-firstlight-id"]), None)

    record = eventually(look, "the record")
    assert record["outcome"] == "ok" and record["tps"], record
    return record


def chat(client: openai.OpenAI, number: int, log: Path) -> dict[str, float]:
    sent: list[float] = []
    # The client's clock starts once the SDK has built the request, which alone takes it milliseconds.
    with openai.DefaultHttpxClient(event_hooks={"request": [lambda _: sent.append(time.perf_counter())]}) as http:
        stream = client.with_options(http_client=http).chat.completions.create(
            model="smollm2",
            messages=[{"role": "user", "content": f"Tell a long story about {number + 2} sailors."}],
            max_tokens=TOKENS,
            seed=number,
            stream=True,
            extra_body={"ignore_eos": True},
        )
        chunks = [(time.perf_counter(), chunk) for chunk in stream]
    first = next(at for at, chunk in chunks if chunk.choices[0].delta.content)
    timings, record = (chunks[-1][1].model_extra or {})["timings"], record_of(stream.response.headers, log)
    assert record["output_tokens"] == timings["predicted_n"] == TOKENS, (record, timings)
    return {
        "tps": record["tps"],
        "tps, error against the server's (%)": abs(100 * (record["tps"] / timings["predicted_per_second"] - 1)),
        "ttft_ms": record["ttft_ms"],
        "ttft_ms, error against the client's (ms)": abs(record["ttft_ms"] - 1000 * (first - sent[0])),
    }


def responses(client: openai.OpenAI, log: Path) -> None:
    stream = client.responses.create(model="smollm2", input="Tell a story.", max_output_tokens=TOKENS, stream=True)
    text = "".join(event.delta for event in stream if event.type == "response.output_text.delta")
    show("Responses", text, record_of(stream.response.headers, log))


def messages(client: anthropic.Anthropic, log: Path) -> None:
    with client.messages.stream(
        model="smollm2", max_tokens=TOKENS, messages=[{"role": "user", "content": "Tell a story."}]
    ) as stream:
        show("Messages", stream.get_final_text(), record_of(stream.response.headers, log))


def show(api: str, text: str, record: Json) -> None:
    assert text, f"{api} gave no text"
    print(f"{api}:", {key: record[key] for key in ("ttft_ms", "tps", "input_tokens", "output_tokens", "token_source")})


def scraped_first_tokens(prometheus: str) -> list[Json]:
    query = f"sum(firstlight_ttft_seconds_count)=={REQUESTS + 2}"
    with urllib.request.urlopen(f"{prometheus}/api/v1/query?query={query}") as answer:
        return list(json.load(answer)["data"]["result"])


def main(proxy: str, log: Path, prometheus: str) -> None:
    client = openai.OpenAI(base_url=f"{proxy}/v1", api_key="none")
    responses(client, log)
    messages(anthropic.Anthropic(base_url=proxy, api_key="none"), log)
    samples = [chat(client, number, log) for number in range(REQUESTS)]
    for name in samples[0]:
        values = [sample[name] for sample in samples]
        print(f"Chat, {name}: median {statistics.median(values):.2f}, largest {max(values):.2f}")
    eventually(lambda: scraped_first_tokens(prometheus), "every first token in Prometheus")
    print(f"Prometheus counts all {REQUESTS + 2} first tokens")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3])
