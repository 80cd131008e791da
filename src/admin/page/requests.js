// The list of recent requests. It holds still while one is open.

import { named } from "./colours.js";
import { byId, el, fill } from "./dom.js";
import { duration, moment, NONE, number } from "./format.js";
import { outcomeBadge, spanOf, track, waterfall } from "./waterfall.js";

/** @import { RequestRecord } from "./types.js" */

const COLUMNS = ["Time", "App", "Model", "Upstream", "Outcome", "TTFT", "Tokens/s", "Total", "Timeline"];

const list = byId("requests");
let shownQuery = "";

/**
 * @param {RequestRecord[]} records
 * @param {string} query What was asked for. A new question replaces the list even while it is being read.
 */
export function showRequests(records, query) {
  if (query === shownQuery && list.querySelector("[open], :focus-visible")) return;
  shownQuery = query;
  const span = Math.max(...records.map(spanOf));
  const head = el("div", "request head", ...COLUMNS.map((name) => el("span", "", name)));
  fill(list, records.length > 0 ? head : el("p", "muted", "None in this range."), ...records.map((record) => row(record, span)));
  showHint();
}

function showHint() {
  byId("requests-hint").textContent = list.querySelector("[open]") ? "held while one is open" : "open one for its waterfall";
}

/**
 * @param {RequestRecord} record
 * @param {number} span
 */
function row(record, span) {
  const tries = record.attempts.length;
  const mark = record.token_source === "estimated" && record.tps !== null ? "~" : "";
  const summary = el(
    "summary",
    "request",
    el("span", "muted", moment(record.time)),
    el("span", "", record.app ?? NONE),
    named("model", record.model),
    named("upstream", record.upstream),
    el("span", "", outcomeBadge(record), " ", tries > 1 && el("span", "badge warn", `${tries} tries`)),
    el("span", "", duration(record.ttft_ms)),
    el("span", "", mark + number(record.tps)),
    el("span", "", duration(record.e2e_ms)),
    track(record.attempts, span),
  );
  const details = el("details", "", summary);
  details.addEventListener("toggle", () => {
    if (details.childElementCount === 1) details.append(waterfall(record));
    showHint();
  });
  return details;
}
