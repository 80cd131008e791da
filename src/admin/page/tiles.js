// The headline figures: what applications lived through, failovers included.

import { byId, el, fill, titled } from "./dom.js";
import { dollars, duration, NONE, number, percent } from "./format.js";

/** @import { Child } from "./dom.js" */
/** @import { Estimate, Overview, Percentiles } from "./types.js" */

/**
 * A figure, marked if it rests on too few samples.
 * @param {Estimate} estimate
 * @param {(value: number) => string} show
 */
export function figure(estimate, show) {
  if (estimate === null) return el("span", "muted", NONE);
  const { value, low, high, thin } = estimate;
  if (thin || low === null || high === null) return titled("Too few samples", el("span", "thin", `${show(value)}*`));
  return titled(`95% interval: ${show(low)} to ${show(high)}`, el("span", "", show(value)));
}

/**
 * Marks what is worked out from token counts, if estimates are more than the odd answer that was cut short.
 * @param {{estimated: number, requests: number}} counts
 * @param {(value: number) => string} show
 * @returns {(value: number) => string}
 */
export function counted({ estimated, requests }, show) {
  return estimated >= requests / 50 ? (value) => `~${show(value)}` : show;
}

/** @param {Overview} overview */
export function showTiles({ total, cost_usd, since, until }) {
  const perMinute = (60_000 * total.requests) / Math.max(1000, Date.parse(until) - Date.parse(since));
  const rate = total.requests > 10 && perMinute >= 1 && `${number(perMinute)} a minute`;
  const cost = cost_usd !== null && counted(total, dollars)(cost_usd);
  const troubles = `${number(total.no_token)} got no token · ${number(total.retried)} retried`;
  fill(
    byId("tiles"),
    tile("Requests", [el("strong", "", number(total.requests))], [[rate, cost].filter(Boolean).join(" · ")]),
    tile("Failed", [el("strong", (total.error_rate ?? 0) >= 0.01 ? "bad" : "", percent(total.error_rate))], [troubles]),
    spread("First token", total.ttft_ms, duration),
    spread("First visible output", total.ttfv_ms, duration),
    spread("Tokens a second", total.tps, counted(total, number), ["p5", "p1"]),
    spread("Total time", total.e2e_ms, duration),
  );
}

/**
 * @param {string} title
 * @param {Percentiles} percentiles
 * @param {(value: number) => string} show
 */
function spread(title, [median, tail, far], show, names = ["p95", "p99"]) {
  const headline = [el("strong", "", figure(median, show)), el("small", "", "p50")];
  return tile(title, headline, [`${names[0]} `, figure(tail, show), ` · ${names[1]} `, figure(far, show)]);
}

/**
 * @param {string} title
 * @param {Child[]} headline
 * @param {Child[]} detail
 */
function tile(title, headline, detail) {
  return el("div", "card tile", el("h3", "", title), ...headline, el("p", "", ...detail));
}
