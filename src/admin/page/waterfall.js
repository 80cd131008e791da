// One request, opened: a bar for each attempt on the request's clock, and the record's fields.

import { named } from "./colours.js";
import { bar, el, titled } from "./dom.js";
import { dollars, duration, number, words } from "./format.js";

/** @import { Attempt, RequestRecord } from "./types.js" */
/** @typedef {keyof typeof PHASES} Phase */

const PHASES = {
  dial: "Connecting",
  wait: "Waiting",
  reasoning: "Reasoning",
  answer: "Answer",
  whole: "Whole answer",
  failed: "No answer",
  cancelled: "Given up",
};

/**
 * An attempt's phases, in milliseconds from its own start.
 * @param {Attempt} attempt
 * @returns {{phase: Phase, from: number, to: number}[]}
 */
export function phasesOf(attempt) {
  const { ttft_ms: first, ttfv_ms: visible, e2e_ms: end, outcome } = attempt;
  const dialled = Math.min(end, (attempt.dns_ms ?? 0) + (attempt.tcp_ms ?? 0) + (attempt.tls_ms ?? 0));
  const givenUp = outcome === "cancelled" || outcome === "client_abort";
  /** @type {[Phase, number][]} */
  const ends =
    first === null
      ? [["dial", dialled], [outcome === "ok" ? "whole" : givenUp ? "cancelled" : "failed", end]]
      : [["dial", dialled], ["wait", first], ["reasoning", visible ?? end], ["answer", end]];
  return ends.map(([phase, to], i) => ({ phase, from: ends[i - 1]?.[1] ?? 0, to })).filter(({ from, to }) => to > from);
}

/**
 * @param {Attempt[]} attempts
 * @param {number} span The milliseconds that the track's width stands for.
 */
export function track(attempts, span) {
  const bars = attempts.flatMap((attempt) =>
    phasesOf(attempt).map(({ phase, from, to }) =>
      titled(
        `${PHASES[phase]}: ${duration(to - from)}`,
        bar(phase, (attempt.start_ms + from) / span, (attempt.start_ms + to) / span),
      ),
    ),
  );
  return el("span", "track", ...bars);
}

/** @param {RequestRecord} record */
export function spanOf(record) {
  return Math.max(record.e2e_ms ?? 0, ...record.attempts.map((attempt) => attempt.start_ms + attempt.e2e_ms), 0.001);
}

/** @param {Pick<Attempt, "outcome" | "status">} ended */
export function outcomeBadge({ outcome, status }) {
  const tone = outcome === "ok" ? "good" : outcome === "cancelled" || outcome === "client_abort" ? "muted" : "bad";
  const hasStatus = status !== null && status >= 400;
  return el("span", `badge ${tone}`, outcome === "http_error" && hasStatus ? `HTTP ${status}` : words(outcome));
}

/** @param {RequestRecord} record */
export function waterfall(record) {
  const span = spanOf(record);
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((share) => el("span", "", duration(share * span)));
  return el(
    "div",
    "waterfall",
    record.attempts.length === 0
      ? el("p", "muted", "No upstream was tried.")
      : el("div", "attempt", el("span", ""), el("div", "ruler", ...ticks)),
    ...record.attempts.map((attempt) => attemptRow(attempt, span)),
    el("dl", "fields", ...fieldsOf(record).map(([name, value]) => el("div", "", el("dt", "", name), el("dd", "", value)))),
  );
}

/**
 * @param {Attempt} attempt
 * @param {number} span
 */
function attemptRow(attempt, span) {
  const phases = phasesOf(attempt).map(({ phase, from, to }) =>
    el("span", `key ${phase}`, `${PHASES[phase]} ${duration(to - from)}`),
  );
  const expected = attempt.predicted_ms !== null && el("span", "", `Router expected ${duration(attempt.predicted_ms)}`);
  return el(
    "div",
    "attempt",
    el("div", "who", named("upstream", attempt.upstream), el("span", "muted", attempt.reason), outcomeBadge(attempt)),
    el("div", "", track([attempt], span), el("div", "keys", ...phases, expected)),
  );
}

/**
 * The fields that this record has.
 * @param {RequestRecord} record
 */
function fieldsOf(record) {
  const mark = record.token_source === "estimated" ? "~" : "";
  /** @type {(value: number | null, show: (value: number) => string) => string | null} */
  const shown = (value, show) => (value === null ? null : show(value));
  /** @param {number} value */
  const tokens = (value) => mark + number(value);
  /** @type {Record<string, string | null>} */
  const fields = {
    "First token": shown(record.ttft_ms, duration),
    "First visible output": shown(record.ttfv_ms, duration),
    "Longest gap": shown(record.max_gap_ms, duration),
    "Total": shown(record.e2e_ms, duration),
    "Tokens a second": shown(record.tps, tokens),
    "Input tokens": shown(record.input_tokens, tokens),
    "Of those, cached": shown(record.cached_tokens || null, tokens),
    "Output tokens": shown(record.output_tokens, tokens),
    "Of those, reasoning": shown(record.reasoning_tokens || null, tokens),
    "Cost": shown(record.cost_usd, (usd) => mark + dollars(usd)),
    "Tool calls": shown(record.tool_calls || null, number),
    "Invalid tool calls": shown(record.invalid_tool_calls || null, number),
    "Finish reason": record.finish_reason,
    "API": record.stream ? `${record.api}, streamed` : record.api,
    "Route": record.route,
    "App": record.app,
    "Served model": record.served_model,
    "Id": record.id,
    "Provider's id": record.provider_request_id,
    "Trace": record.trace_id,
  };
  return Object.entries(fields).filter(([, value]) => value !== null);
}
