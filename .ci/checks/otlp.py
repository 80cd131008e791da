"""Sends requests through the proxy, and reads its spans as a collector would: otlp.py BINARY DIRECTORY LISTEN ADMIN."""

import gzip
import json
import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from google.protobuf.message import Message
from google.protobuf.unknown_fields import UnknownFieldSet
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import Span, SpanFlags, Status

BINARY, DIRECTORY, LISTEN, ADMIN = sys.argv[1:]
TRACE, UNSAMPLED_TRACE, CALLER = "4b" * 16, "5c" * 16, "6d" * 8
EVENTS = [
    {"model": "m-2", "choices": [{"index": 0, "delta": {"role": "assistant"}}]},
    {"model": "m-2", "choices": [{"index": 0, "delta": {"content": "PRIVATE answer"}}]},
    {
        "model": "m-2",
        "choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 12, "completion_tokens": 3, "prompt_tokens_details": {"cached_tokens": 8}},
    },
]
exports: list[tuple[str, dict[str, str], bytes]] = []


class Handler(BaseHTTPRequestHandler):
    """The collector under /otlp, an upstream that fails under /down, and one that answers."""

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        self.send_response(503 if self.path.startswith("/down") else 200)
        if self.path.startswith("/up"):
            self.send_header("content-type", "text/event-stream")
        self.end_headers()
        if self.path.startswith("/otlp"):
            exports.append((self.path, {name.lower(): value for name, value in self.headers.items()}, body))
        if self.path.startswith("/up"):
            for event in EVENTS:
                self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())
                time.sleep(0.03)

    def log_message(self, *_: object) -> None:
        pass


def main() -> None:
    upstreams, collector = serve(), serve()
    proxy = start_proxy(upstreams.server_port, collector.server_port)
    try:
        wait_until("the proxy starts", lambda: dropped() == 0)
        joined = ask({"traceparent": f"00-{TRACE}-{CALLER}-01", "tracestate": "vendor=1"})
        ask({"traceparent": f"00-{UNSAMPLED_TRACE}-{CALLER}-00"})
        alone = ask({})
        wait_until("the spans arrive", lambda: request_span(alone) is not None)
        check_exports()
        check_joined(joined)
        root = request_span(alone)
        assert root and not root.parent_span_id and len(root.trace_id) == 16 and root.trace_id.hex() != TRACE
        assert all(span.trace_id.hex() != UNSAMPLED_TRACE for span in spans())

        collector.shutdown()
        collector.server_close()
        for _ in range(3):
            ask({})
        wait_until("a dead collector's records are counted", lambda: dropped() == 3)

        serve(collector.server_port)
        last = ask({})
        proxy.terminate()
        assert proxy.wait(10) == 0
        assert request_span(last), "the collector is back, and spans are sent before the exit"
    finally:
        proxy.kill()
    print(f"{len(spans())} spans decoded; a dead collector cost a counter")


def check_exports() -> None:
    for path, headers, body in exports:
        assert path == "/otlp/v1/traces"
        assert (headers["content-type"], headers["authorization"]) == ("application/x-protobuf", "Bearer collector")
        assert b"PRIVATE" not in gzip.decompress(body)
    for export in decoded():
        check_fields_are_known(export)
        resource = attributes(export.resource_spans[0].resource)
        assert (resource["service.name"], resource["deployment.environment.name"]) == ("edge", "ci")


def check_fields_are_known(message: Message) -> None:
    """A field with the wrong number or type would be kept aside, and not refused."""
    assert len(UnknownFieldSet(message)) == 0, message
    for field, content in message.ListFields():
        if field.message_type:
            for inner in [content] if isinstance(content, Message) else content:
                check_fields_are_known(inner)


def check_joined(request_id: str) -> None:
    request = request_span(request_id)
    assert request and (request.name, request.kind) == ("chat m", Span.SPAN_KIND_SERVER)
    assert (request.trace_id.hex(), request.parent_span_id.hex(), request.trace_state) == (TRACE, CALLER, "vendor=1")
    assert request.flags & SpanFlags.SPAN_FLAGS_CONTEXT_IS_REMOTE_MASK
    assert abs(request.start_time_unix_nano / 1e9 - time.time()) < 60
    found = attributes(request)
    assert {key: value for key, value in found.items() if key.startswith("gen_ai.") and "time_to" not in key} == {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "m",
        "gen_ai.request.stream": True,
        "gen_ai.response.model": "m-2",
        "gen_ai.response.finish_reasons": ["stop"],
        "gen_ai.usage.input_tokens": 12,
        "gen_ai.usage.cache_read.input_tokens": 8,
        "gen_ai.usage.output_tokens": 3,
    }, found
    [first_token] = (event for event in request.events if event.name == "firstlight.first_token")
    waited = (first_token.time_unix_nano - request.start_time_unix_nano) / 1e9
    reported = found["gen_ai.response.time_to_first_chunk"]
    assert isinstance(reported, float) and waited >= 0.03 and abs(reported - waited) < 1e-6

    failed, answered = (span for span in spans() if span.parent_span_id == request.span_id)
    assert (failed.name, failed.status.code) == ("attempt down", Status.STATUS_CODE_ERROR)
    assert (attributes(failed)["error.type"], attributes(answered)["firstlight.reason"]) == ("503", "failover")
    assert request.status.code == answered.status.code == Status.STATUS_CODE_UNSET
    for child in (failed, answered):
        assert (child.kind, child.trace_id, len(child.span_id)) == (Span.SPAN_KIND_CLIENT, request.trace_id, 8)
        assert request.start_time_unix_nano <= child.start_time_unix_nano < child.end_time_unix_nano
        assert child.end_time_unix_nano <= request.end_time_unix_nano


def decoded() -> list[ExportTraceServiceRequest]:
    return [ExportTraceServiceRequest.FromString(gzip.decompress(body)) for _, _, body in exports]


def spans() -> list[Span]:
    return [span for export in decoded() for span in export.resource_spans[0].scope_spans[0].spans]


def request_span(request_id: str) -> Span | None:
    return next((span for span in spans() if attributes(span).get("firstlight.id") == request_id), None)


def attributes(owner: Span | Resource) -> dict[str, object]:
    def plain(value: AnyValue) -> object:
        [(_, content)] = value.ListFields()
        return [plain(item) for item in content.values] if value.HasField("array_value") else content

    return {pair.key: plain(pair.value) for pair in owner.attributes}


def serve(port: int = 0) -> HTTPServer:
    server = HTTPServer(("127.0.0.1", port), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def start_proxy(upstream_port: int, collector_port: int) -> subprocess.Popen[bytes]:
    config = Path(DIRECTORY, "firstlight.toml")
    upstreams = [f'[upstreams.{name}]\nurl = "http://127.0.0.1:{upstream_port}/{name}"\n' for name in ("down", "up")]
    config.write_text("".join(upstreams) + '[[routes]]\nname = "r"\nupstreams = ["down", "up"]\nobjective = "order"\n')
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")} | {
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector_port}/otlp",
        "OTEL_EXPORTER_OTLP_HEADERS": "authorization=Bearer%20collector",
        "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip",
        "OTEL_SERVICE_NAME": "edge",
        "OTEL_RESOURCE_ATTRIBUTES": "deployment.environment.name=ci",
    }
    flags = ["--config", str(config), "--listen", LISTEN, "--admin", ADMIN, "--data-dir", DIRECTORY]
    return subprocess.Popen([BINARY, "serve", *flags], env=environment, stdout=subprocess.DEVNULL)


def ask(headers: dict[str, str]) -> str:
    """Gives the request's id."""
    body = json.dumps({"model": "m", "stream": True, "messages": [{"role": "user", "content": "PRIVATE prompt"}]})
    connection = HTTPConnection(LISTEN, timeout=10)
    headers = headers | {"content-type": "application/json", "authorization": "Bearer PRIVATE-key"}
    connection.request("POST", "/v1/chat/completions", body, headers)
    response = connection.getresponse()
    assert response.status == 200 and b"PRIVATE answer" in response.read()
    connection.close()
    return response.headers["x-firstlight-id"]


def dropped() -> int | None:
    connection = HTTPConnection(ADMIN, timeout=10)
    try:
        connection.request("GET", "/metrics")
    except ConnectionRefusedError:
        return None
    found = re.search(r'dropped_records_total\{sink="otlp"\} (\d+)', connection.getresponse().read().decode())
    return int(found[1]) if found else None


def wait_until(what: str, condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline, f"waited in vain until {what}"
        time.sleep(0.1)


if __name__ == "__main__":
    main()
