"""Streams passages through the proxy without usage, and compares its estimates with real tokenizers' counts.

usage: measure.py BINARY NODE_MODULES SCRATCH_DIR
"""

import http.client
import json
import socket
import statistics
import subprocess
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import corpus

TOKENS_PER_EVENT = {"1 token an event": 1, "8 tokens an event": 8}


class Echo(BaseHTTPRequestHandler):
    """Streams the `events` of the request's body."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        events = json.loads(self.rfile.read(int(self.headers["content-length"])))["events"]
        chunks = [json.dumps({"choices": [{"delta": {"content": text}}]}) for text in events]
        body = "".join(f"data: {chunk}\n\n" for chunk in [*chunks, "[DONE]"]).encode()
        self.send_response_only(200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def proxy(binary: str, log: Path) -> Iterator[http.client.HTTPConnection]:
    """A connection to a proxy in front of Echo. The log is complete once it has ended."""
    upstream = ThreadingHTTPServer(("127.0.0.1", 0), Echo)
    threading.Thread(target=upstream.serve_forever, daemon=True).start()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    flags = [
        f"--upstream=http://127.0.0.1:{upstream.server_port}",
        f"--listen=127.0.0.1:{port}",
        f"--request-log={log}",
    ]
    with subprocess.Popen(
        [binary, "serve", "--admin=127.0.0.1:0", "--no-history", *flags], stdout=sys.stderr
    ) as process:
        try:
            connection = http.client.HTTPConnection("127.0.0.1", port)
            while connection.sock is None and process.poll() is None:
                time.sleep(0.1)
                with suppress(ConnectionRefusedError):
                    connection.connect()
            yield connection
        finally:
            process.terminate()


def summary(errors: list[float]) -> str:
    sizes = sorted(map(abs, errors))
    return f"{statistics.median(sizes):.0%} / {sizes[len(sizes) * 9 // 10]:.0%} ({statistics.mean(errors):+.0%})"


def main(binary: str, modules: Path, scratch: Path) -> None:
    # The estimator's weights were fitted to the other half.
    held_out = {language: passages[1::2] for language, passages in corpus.passages(modules).items()}
    tokenizers, log, sent = corpus.all_tokenizers(modules), scratch / "requests.jsonl", {}
    cases = [(language, text, name) for language, texts in held_out.items() for text in texts for name in tokenizers]
    with proxy(binary, log) as connection:
        for language, text, name in cases:
            tokens = tokenizers[name](text)
            for table, per_event in TOKENS_PER_EVENT.items():
                request = {"model": "m", "stream": True, "prompt": text, "events": corpus.events(tokens, per_event)}
                connection.request("POST", "/v1/chat/completions", json.dumps(request, ensure_ascii=False).encode())
                answer = connection.getresponse()
                answer.read()
                sent[answer.headers["x-firstlight-id"]] = (table, language, name, len(tokens))

    errors = defaultdict(list)
    for record in map(json.loads, log.read_text().splitlines()):
        table, language, name, truth = sent[record["id"]]
        errors[table, language, name].append(record["output_tokens"] / truth - 1)
        errors["Prompts", language, name].append(record["estimated_prompt_tokens"] / truth - 1)

    print("median / p90 of the error's size (mean error)")
    for table in [*TOKENS_PER_EVENT, "Prompts"]:
        print(f"\n| {table} | Passages | {' | '.join(tokenizers)} |\n|---|---|{'---|' * len(tokenizers)}")
        for language, texts in held_out.items():
            print(
                f"| {language} | {len(texts)} | {' | '.join(summary(errors[table, language, t]) for t in tokenizers)} |"
            )


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
