// Where traffic goes, and why.

import { colourOf, named, paint } from "./colours.js";
import { choose } from "./controls.js";
import { button, byId, el, fill, titled } from "./dom.js";
import { moment, number, percent } from "./format.js";
import { Plot, timeAxis } from "./plot.js";

/** @import { Overview } from "./types.js" */

/** @type {[reason: string, title: string, meaning: string][]} */
const REASONS = [
  ["only", "Only", "The route has no other upstream for the model"],
  ["best", "Best", "Expected to meet the route's objective best"],
  ["affinity", "Cache", "It holds the conversation's prompt cache"],
  ["explore", "Explore", "To find out whether it has become the best"],
  ["pinned", "Pinned", "It holds the stored state that the request names"],
  ["failover", "Failover", "Another upstream had failed"],
  ["fallback", "Fallback", "None of the route's own upstreams could answer"],
  ["hedge", "Hedge", "Another upstream's first token was late"],
  ["reconnect", "Redial", "An idle connection turned out to be closed"],
];

const plot = new Plot("traffic-chart");

/**
 * @param {Overview} overview
 * @param {boolean} hasChoice With one upstream there is nothing to show.
 */
export function showTraffic(overview, hasChoice) {
  const { traffic, times } = overview;
  byId("traffic").hidden = !hasChoice;
  if (!hasChoice) return;
  const ordered = traffic.toSorted((a, b) => colourOf("upstream", a.upstream).localeCompare(colourOf("upstream", b.upstream)));
  /** @type {(upstreams: typeof traffic, index: number) => number} */
  const attemptsAt = (upstreams, index) => sum(upstreams.map(({ attempts }) => attempts[index] ?? 0));
  const totals = times.map((_, index) => attemptsAt(traffic, index));
  // Each bar reaches from zero to its top in the stack, and the lower ones are drawn over it.
  const stack = ordered.map(({ upstream }, level) => ({
    values: totals.map((total, index) => (total ? attemptsAt(ordered.slice(0, level + 1), index) / total : null)),
    style: {
      fill: paint(colourOf("upstream", upstream)),
      width: 0,
      points: { show: false },
      paths: /** @type {uPlot.Series.PathBuilder} */ (uPlot.paths.bars?.({ size: [1, Infinity], gap: 1 })),
    },
  }));
  plot.show({
    ...timeAxis(overview),
    y: { kind: "linear", range: [0, 1], label: percent },
    lines: stack.toReversed(),
    tooltip: (index) => [
      el("b", "", moment(times[index] ?? 0)),
      ...ordered.map(({ upstream, attempts }) => el("div", "", named("upstream", upstream), number(attempts[index]))),
    ],
  });
  showReasons(ordered, sum(totals));
}

/**
 * @param {Overview["traffic"]} traffic
 * @param {number} total
 */
function showReasons(traffic, total) {
  const seen = REASONS.filter(([reason]) => traffic.some(({ reasons }) => reason in reasons));
  const headings = seen.map(([, title, meaning]) => titled(meaning, el("th", "figure", title)));
  const rows = traffic.map(({ upstream, attempts, reasons }) =>
    el(
      "tr",
      "",
      el("td", "", button("", () => choose({ upstream }), named("upstream", upstream))),
      el("td", "figure", el("b", "", percent(sum(attempts) / total))),
      ...seen.map(([reason]) => el("td", reason in reasons ? "figure" : "figure muted", number(reasons[reason] ?? 0))),
    ),
  );
  const head = el("tr", "", el("th", "", "Upstream"), el("th", "figure", "Share"), ...headings);
  fill(byId("reasons"), el("thead", "", head), el("tbody", "", ...rows));
}

/** @param {number[]} values */
function sum(values) {
  return values.reduce((total, value) => total + value, 0);
}
