"""The official Python SDKs through the proxy, with only their base URL changed: their answers, and the records."""

import json
import os
import time
import unittest
from collections.abc import Mapping
from pathlib import Path

import anthropic
import openai
from openai.types.chat import ChatCompletionMessageParam

from provider import KEY, PREFILL_SECONDS, TEXT, Json

PROXY = os.environ["PROXY_URL"]
HELLO: list[ChatCompletionMessageParam] = [{"role": "user", "content": "Say hello."}]
COUNTED = {"outcome": "ok", "input_tokens": 11, "output_tokens": 5, "token_source": "reported"}


class RecordCase(unittest.TestCase):
    def record(self, headers: Mapping[str, str], **wanted: object) -> Json:
        """Waits for the record of the answer with these headers, and checks some of its fields."""
        for _ in range(200):
            for line in Path(os.environ["REQUEST_LOG"]).read_text().split("\n")[:-1]:
                record: Json = json.loads(line)
                if record["id"] == headers["x-firstlight-id"]:
                    self.assertEqual({key: record[key] for key in wanted}, wanted)
                    return record
            time.sleep(0.05)
        raise AssertionError("the request has no record")

    def check_stream(self, headers: Mapping[str, str], api: str) -> None:
        record = self.record(
            headers, **COUNTED, api=api, stream=True, served_model="served", provider_request_id="req_1"
        )
        self.assertGreaterEqual(record["ttft_ms"], PREFILL_SECONDS * 1000, "the opening event is not a token")


class OpenAI(RecordCase):
    def client(self, prefix: str = "") -> openai.OpenAI:
        return self.enterContext(openai.OpenAI(base_url=f"{PROXY}{prefix}/v1", api_key=KEY))

    def test_chat_stream(self) -> None:
        chat, started = self.client().chat.completions, time.monotonic()
        stream = chat.create(model="m", messages=HELLO, stream=True, stream_options={"include_usage": True})
        pieces = [(time.monotonic(), chunk.choices[0].delta.content) for chunk in stream if chunk.choices]
        self.assertEqual("".join(text or "" for _, text in pieces), TEXT)
        self.check_stream(stream.response.headers, "chat")
        seen_ms = 1000 * (next(at for at, text in pieces if text) - started)
        self.assertLessEqual(self.record(stream.response.headers)["ttft_ms"], seen_ms)

    def test_usage_is_estimated_unless_the_proxy_asks_for_it_unseen(self) -> None:
        for prefix, source in [("", "estimated"), ("/counted", "reported")]:
            stream = self.client(prefix).chat.completions.create(model="m", messages=HELLO, stream=True)
            self.assertEqual("".join(chunk.choices[0].delta.content or "" for chunk in stream), TEXT)
            self.record(stream.response.headers, outcome="ok", output_tokens=5, token_source=source)

    def test_tool_call(self) -> None:
        stream = self.client().chat.completions.create(model="caller", messages=HELLO, stream=True)
        calls = [call.function for chunk in stream for call in chunk.choices[0].delta.tool_calls or []]
        self.assertEqual("".join(call.arguments or "" for call in calls if call), '{"city":"Oslo"}')
        self.record(stream.response.headers, finish_reason="tool_calls", tool_calls=1, invalid_tool_calls=0)

    def test_responses_stream(self) -> None:
        stream = self.client().responses.create(model="m", input="Say hello.", stream=True)
        self.assertEqual("".join(event.delta for event in stream if event.type == "response.output_text.delta"), TEXT)
        self.check_stream(stream.response.headers, "responses")

    def test_compressed_answer_after_a_retry(self) -> None:
        answer = self.client().chat.completions.with_raw_response.create(model="busy", messages=HELLO)
        self.assertEqual(
            (answer.parse().choices[0].message.content, answer.headers["content-encoding"]), (TEXT, "gzip")
        )
        self.record(answer.headers, **COUNTED, client_retry=1, stream=False, ttft_ms=None)

    def test_embeddings_and_models(self) -> None:
        answer = self.client().embeddings.with_raw_response.create(model="m", input="Hi", encoding_format="float")
        self.assertEqual(answer.parse().data[0].embedding, [0.5, -1.0])
        self.record(answer.headers, api="embeddings", input_tokens=11, output_tokens=None)
        self.assertEqual([model.id for model in self.client().models.list()], ["served"])

    def test_error_inside_a_stream(self) -> None:
        stream = self.client().chat.completions.create(model="failing", messages=HELLO, stream=True)
        self.assertRaisesRegex(openai.APIError, "overloaded", list, stream)
        self.record(stream.response.headers, status=200, outcome="stream_error")

    def test_leaving_early(self) -> None:
        with self.client().chat.completions.create(model="endless", messages=HELLO, stream=True) as stream:
            next(chunk for chunk in stream if chunk.choices[0].delta.content)
        self.record(stream.response.headers, outcome="client_abort")

    def test_the_proxys_own_error(self) -> None:
        with self.assertRaises(openai.InternalServerError) as raised:
            self.client("/down").with_options(max_retries=0).chat.completions.create(model="m", messages=HELLO)
        self.assertIsNotNone(raised.exception.type, "the SDK could not read the error")
        self.record(raised.exception.response.headers, status=502, outcome="unreachable")


class Anthropic(RecordCase):
    def setUp(self) -> None:
        self.messages = self.enterContext(anthropic.Anthropic(base_url=PROXY, api_key=KEY)).messages

    def test_stream(self) -> None:
        with self.messages.stream(model="m", max_tokens=9, messages=[{"role": "user", "content": "Hi"}]) as stream:
            self.assertEqual(stream.get_final_text(), TEXT)
        self.check_stream(stream.response.headers, "messages")

    def test_whole_answer(self) -> None:
        raw = self.messages.with_raw_response
        answer = raw.create(model="m", max_tokens=9, messages=[{"role": "user", "content": "Hi"}])
        self.assertEqual([block.text for block in answer.parse().content if block.type == "text"], [TEXT])
        self.record(answer.headers, **COUNTED, cached_tokens=7, finish_reason="end_turn")


if __name__ == "__main__":
    unittest.main()
