// Each pair of model and upstream, sorted by any column.

import { colourOf, named, tinted } from "./colours.js";
import { choose } from "./controls.js";
import { bar, button, byId, el, fill, titled } from "./dom.js";
import { dollars, duration, NONE, number, percent } from "./format.js";
import { counted, figure } from "./tiles.js";

/** @import { Estimate, Row } from "./types.js" */

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {string} detail
 * @property {(row: Row) => number | undefined} rank Lower comes first.
 * @property {(row: Row) => HTMLElement} cell
 */

const BY_DEFAULT = percentile("TTFV", "p50", (row) => row.ttfv_ms[0], () => duration);
/** @type {Column[]} */
const COLUMNS = [
  { title: "Attempts", detail: "count", rank: (row) => -row.requests, cell: (row) => el("span", "", number(row.requests)) },
  trouble("Failed", "of all", "bad", (row) => [row.errors, row.requests]),
  trouble("No token", "of streamed", "warn", (row) => [row.no_token, row.streamed]),
  percentile("TTFT", "p50", (row) => row.ttft_ms[0], () => duration),
  percentile("TTFT", "p95", (row) => row.ttft_ms[1], () => duration),
  BY_DEFAULT,
  percentile("TTFV", "p95", (row) => row.ttfv_ms[1], () => duration),
  percentile("Tokens/s", "p50", (row) => row.tps[0], (row) => counted(row, number), -1),
  percentile("Tokens/s", "p5", (row) => row.tps[1], (row) => counted(row, number), -1),
  percentile("Total", "p50", (row) => row.e2e_ms[0], () => duration),
  percentile("Cost", "1,000 answers", (row) => row.cost_per_success_usd, (row) => counted(row, (usd) => dollars(1000 * usd))),
];

const ON_A_PHONE = ["Failed of all", "TTFT p50", "TTFV p50", "TTFV p95", "Tokens/s p50"];

let sortedBy = BY_DEFAULT;

/** @param {Row[]} rows */
export function showLeaderboard(rows) {
  const columns = COLUMNS.filter((column) => rows.some((row) => column.rank(row) !== undefined));
  // Without streamed answers, a phone has room for all that is left.
  byId("leaderboard").classList.toggle("brief", columns.includes(BY_DEFAULT));
  const { rank } = sortedBy;
  const sorted = rows.toSorted((a, b) => (rank(a) ?? Infinity) - (rank(b) ?? Infinity) || b.requests - a.requests);
  const longest = Math.max(0, ...rows.map((row) => row.ttfv_ms[1]?.value ?? 0));

  const headings = columns.map((column) => {
    const sort = () => {
      sortedBy = column;
      showLeaderboard(rows);
    };
    const heading = el("th", classOf(column), button("", sort, column.title, el("small", "", column.detail)));
    if (column === sortedBy) heading.ariaSort = "other";
    return heading;
  });
  const gaugeHeading = longest > 0 && el("th", "gauge minor", "First visible output", el("small", "", "p50 and p95"));
  const body = sorted.map((row) =>
    el(
      "tr",
      "",
      el("td", "stacked", button("", () => choose({ model: row.model ?? "" }), named("model", row.model))),
      el("td", "stacked", button("", () => choose({ upstream: row.upstream }), named("upstream", row.upstream))),
      longest > 0 && el("td", "gauge minor", gauge(row, longest)),
      ...columns.map((column) => el("td", classOf(column), column.cell(row))),
    ),
  );
  const head = el("tr", "", el("th", "stacked", "Model"), el("th", "stacked", "Upstream"), gaugeHeading, ...headings);
  fill(byId("leaderboard"), el("thead", "", head), el("tbody", "", ...body));
}

/** @param {Column} column */
function classOf({ title, detail }) {
  return ON_A_PHONE.includes(`${title} ${detail}`) ? "figure" : "figure minor";
}

/**
 * @param {Row} row
 * @param {number} longest
 */
function gauge({ model, ttfv_ms: [median, tail] }, longest) {
  const bars = [bar("tail", 0, (tail?.value ?? 0) / longest), bar("", 0, (median?.value ?? 0) / longest)];
  return tinted(colourOf("model", model), el("span", "track", ...bars));
}

/**
 * @param {string} title
 * @param {string} detail
 * @param {(row: Row) => Estimate} estimateOf
 * @param {(row: Row) => (value: number) => string} showOf
 * @returns {Column}
 */
function percentile(title, detail, estimateOf, showOf, direction = 1) {
  /** @param {Row} row */
  const rank = (row) => {
    const estimate = estimateOf(row);
    // A few lucky samples must not lead the board, so thin figures come after all the others.
    return estimate ? direction * estimate.value + (estimate.thin ? 1e9 : 0) : undefined;
  };
  return { title, detail, rank, cell: (row) => figure(estimateOf(row), showOf(row)) };
}

/**
 * @param {string} title
 * @param {string} detail
 * @param {string} alarm The tone of a share that stands out.
 * @param {(row: Row) => [part: number, whole: number]} countsOf
 * @returns {Column}
 */
function trouble(title, detail, alarm, countsOf) {
  /** @param {Row} row */
  const rank = (row) => {
    const [part, whole] = countsOf(row);
    return whole > 0 ? -part / whole : undefined;
  };
  /** @param {Row} row */
  const cell = (row) => {
    const [part, whole] = countsOf(row);
    const tone = part === 0 ? "muted" : part / whole >= 0.02 ? alarm : "";
    return titled(`${number(part)} of ${number(whole)}`, el("span", tone, whole > 0 ? percent(part / whole) : NONE));
  };
  return { title, detail, rank, cell };
}
