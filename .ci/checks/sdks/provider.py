"""A provider on loopback for the SDKs to talk to. The model's name picks what happens.

usage: provider.py PORT

Every stream opens at once with an event that holds no output. Its first token follows PREFILL_SECONDS later.
"""

import gzip
import json
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]

KEY = "sk-of-the-client"
WORDS = ["Guten", " Tag", ",", " 世界", "!"]
TEXT = "".join(WORDS)
PREFILL_SECONDS = 0.15
GAP_SECONDS = 0.02
CHAT_USAGE = {"prompt_tokens": 11, "completion_tokens": 5, "total_tokens": 16}


def chat_events(request: Json) -> Iterator[Json]:
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "served"}

    def chunk(finish: str | None = None, **delta: object) -> Json:
        return {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

    yield chunk(role="assistant", content="")
    if request["model"] == "caller":
        yield chunk(tool_calls=[{"index": 0, "id": "t1", "type": "function", "function": {"name": "weather"}}])
        yield from (
            chunk(tool_calls=[{"index": 0, "function": {"arguments": part}}]) for part in ('{"city"', ':"Oslo"}')
        )
    else:
        yield from (chunk(content=word) for word in WORDS * (200 if request["model"] == "endless" else 1))
    if request["model"] == "failing":
        yield {"error": {"message": "overloaded", "type": "server_error"}}
        return
    yield chunk("tool_calls" if request["model"] == "caller" else "stop")
    if request.get("stream_options", {}).get("include_usage"):
        yield {**head, "choices": [], "usage": CHAT_USAGE}


def response_events() -> Iterator[Json]:
    part = {"type": "output_text", "text": "", "annotations": []}
    item = {"id": "msg_1", "type": "message", "role": "assistant", "status": "in_progress", "content": []}
    response = {"id": "resp_1", "object": "response", "model": "served", "status": "in_progress", "output": []}
    place = {"item_id": "msg_1", "output_index": 0, "content_index": 0}
    yield {"type": "response.created", "response": response}
    yield {"type": "response.output_item.added", "output_index": 0, "item": item}
    yield {"type": "response.content_part.added", **place, "part": part}
    yield from ({"type": "response.output_text.delta", **place, "delta": word, "logprobs": []} for word in WORDS)
    output = [{**item, "status": "completed", "content": [{**part, "text": TEXT}]}]
    usage = {"input_tokens": 11, "output_tokens": 5, "total_tokens": 16}
    yield {
        "type": "response.completed",
        "response": {**response, "status": "completed", "output": output, "usage": usage},
    }


def message(**fields: object) -> Json:
    usage = {"input_tokens": 4, "cache_read_input_tokens": 7, "output_tokens": 5 if fields else 1}
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": "served",
        "content": [],
        "usage": usage,
    } | fields


def message_events() -> Iterator[Json]:
    yield {"type": "message_start", "message": message()}
    yield {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}
    for word in WORDS:
        yield {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": word}}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 5}}
    yield {"type": "message_stop"}


WHOLE_ANSWERS: dict[str, Json] = {
    "/v1/chat/completions": {
        "model": "served",
        "choices": [{"index": 0, "message": {"role": "assistant", "content": TEXT}, "finish_reason": "stop"}],
        "usage": CHAT_USAGE,
    },
    "/v1/messages": message(content=[{"type": "text", "text": TEXT}], stop_reason="end_turn"),
    "/v1/embeddings": {"data": [{"index": 0, "embedding": [0.5, -1.0]}], "usage": {"prompt_tokens": 11}},
}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        self.send_whole(200, {"object": "list", "data": [{"id": "served", "object": "model"}]})

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.headers["authorization"] != f"Bearer {KEY}" and self.headers["x-api-key"] != KEY:
            self.send_whole(401, {"error": {"message": "no key"}})
        elif request["model"] == "busy" and self.headers["x-stainless-retry-count"] == "0":
            self.send_whole(429, {"error": {"message": "slow down"}})
        elif not request.get("stream"):
            self.send_whole(200, WHOLE_ANSWERS[self.path])
        else:
            streams = {"/v1/responses": response_events(), "/v1/messages": message_events()}
            with suppress(ConnectionError):
                self.send_stream(streams.get(self.path, chat_events(request)), has_done=self.path not in streams)

    def send_head(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in {"x-request-id": "req_1", "retry-after-ms": "10", **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def send_whole(self, status: int, answer: Json) -> None:
        body, headers = json.dumps(answer).encode(), {"content-type": "application/json"}
        if "gzip" in self.headers.get("accept-encoding", ""):
            body, headers["content-encoding"] = gzip.compress(body), "gzip"
        self.send_head(status, {**headers, "content-length": str(len(body))})
        self.wfile.write(body)

    def send_stream(self, events: Iterator[Json], has_done: bool) -> None:
        self.send_head(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        for number, event in enumerate(events):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.send_chunk(f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n")
            time.sleep(GAP_SECONDS if number else PREFILL_SECONDS)
        if has_done:
            self.send_chunk("data: [DONE]\n\n")
        self.send_chunk("")

    def send_chunk(self, text: str) -> None:
        self.wfile.write(b"%x\r\n%s\r\n" % (len(text.encode()), text.encode()))


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
