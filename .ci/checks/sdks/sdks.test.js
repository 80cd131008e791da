// The official Node SDK through the proxy, with only its base URL changed: its answers, and the records.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { env } from "node:process";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import OpenAI from "openai";

// As provider.py has them.
const TEXT = "Guten Tag, 世界!";
const PREFILL_MS = 150;
const COUNTED = { outcome: "ok", input_tokens: 11, output_tokens: 5, token_source: "reported" };

/** @type {OpenAI.ChatCompletionMessageParam[]} */
const messages = [{ role: "user", content: "Say hello." }];
const client = new OpenAI({ baseURL: `${env.PROXY_URL}/v1`, apiKey: "sk-of-the-client" });

/**
 * Waits for a response's record, and checks some of its fields.
 * @param {Response} response
 * @param {Record<string, unknown>} wanted
 * @returns {Promise<Record<string, unknown>>}
 */
async function recordOf(response, wanted) {
  for (let tries = 0; tries < 200; tries++) {
    const lines = readFileSync(env.REQUEST_LOG ?? "", "utf8").split("\n").slice(0, -1);
    const record = lines.map((line) => JSON.parse(line)).find(({ id }) => id === response.headers.get("x-firstlight-id"));
    if (record) {
      assert.deepEqual(record, { ...record, ...wanted });
      return record;
    }
    await sleep(50);
  }
  assert.fail("the request has no record");
}

test("a chat stream", async () => {
  const { data, response } = await client.chat.completions
    .create({ model: "m", messages, stream: true, stream_options: { include_usage: true } })
    .withResponse();
  let text = "";
  for await (const chunk of data) text += chunk.choices[0]?.delta.content ?? "";
  assert.equal(text, TEXT);
  assert.ok(Number((await recordOf(response, { ...COUNTED, api: "chat" })).ttft_ms) >= PREFILL_MS);
});

test("a Responses stream", async () => {
  const { data, response } = await client.responses.create({ model: "m", input: "Hi", stream: true }).withResponse();
  let text = "";
  for await (const event of data) if (event.type === "response.output_text.delta") text += event.delta;
  assert.equal(text, TEXT);
  assert.ok(Number((await recordOf(response, { ...COUNTED, api: "responses" })).ttft_ms) >= PREFILL_MS);
});

test("a compressed answer after a retry", async () => {
  const { data, response } = await client.chat.completions.create({ model: "busy", messages }).withResponse();
  assert.deepEqual([data.choices[0].message.content, response.headers.get("content-encoding")], [TEXT, "gzip"]);
  await recordOf(response, { ...COUNTED, client_retry: 1, ttft_ms: null });
});

test("leaving early", async () => {
  const { data, response } = await client.chat.completions.create({ model: "endless", messages, stream: true }).withResponse();
  for await (const chunk of data) if (chunk.choices[0].delta.content) break;
  await recordOf(response, { outcome: "client_abort" });
});
