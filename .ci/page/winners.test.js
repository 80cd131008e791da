// `report` on the demo that ../checks/page.sh has started. src/demo/regions/tests.rs shows that these are the true winners.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";

const { BINARY = "", DEMO_ADMIN, DEMO_DATA = "" } = process.env;
const PATIENCE_MS = 120_000;
/** Until then the data has no whole brownout in it. */
const FIRST_BROWNOUT_ENDS_MS = 40_000;
const WINNERS = {
  voice: { model: "sim-chat", upstream: "us-central" },
  chat: { model: "sim-fast", upstream: "us-central" },
  batch: { model: "sim-fast", upstream: "ap-south" },
};

/** @param {string} use */
function winner(use) {
  const flags = ["report", "--data-dir", DEMO_DATA, "--for", use, "--format", "json"];
  return JSON.parse(execFileSync(BINARY, flags, { encoding: "utf8" })).winner;
}

async function coveredMs() {
  const { since, until } = await (await fetch(`http://${DEMO_ADMIN}/api/overview`)).json();
  return Date.parse(until) - Date.parse(since);
}

test("report names the right winner for each use", async () => {
  const deadline = Date.now() + PATIENCE_MS;
  let named = {};
  while (!isDeepStrictEqual(named, WINNERS) && Date.now() < deadline) {
    await sleep(1000);
    if ((await coveredMs()) > FIRST_BROWNOUT_ENDS_MS) {
      named = Object.fromEntries(Object.keys(WINNERS).map((use) => [use, winner(use)]));
    }
  }
  assert.deepEqual(named, WINNERS);
});
