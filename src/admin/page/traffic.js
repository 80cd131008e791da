// Where traffic goes, and why.

import { colourOf, named, paint } from "./colours.js";
import { choose } from "./controls.js";
import { button, byId, el, fill } from "./dom.js";
import { moment, number, percent } from "./format.js";
import { Plot, timeAxis } from "./plot.js";

/** @import { Overview } from "./types.js" */

/** @type {Record<string, string>} */
const REASONS = {
  only: "only choice",
  best: "expected best",
  explore: "exploring",
  affinity: "warm cache",
  pinned: "stored state",
};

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
  fill(byId("reasons"), ...ordered.map((upstream) => reasonsOf(upstream, sum(totals))));
}

/**
 * @param {Overview["traffic"][number]} upstream
 * @param {number} everyones
 */
function reasonsOf({ upstream, attempts, reasons }, everyones) {
  const own = sum(attempts);
  const causes = Object.entries(reasons)
    .sort(([, a], [, b]) => b - a)
    .map(([reason, count]) => `${percent(count / own)} ${REASONS[reason] ?? reason}`.replaceAll(" ", "\u00a0"));
  return el(
    "div",
    "reason",
    el("span", "", button("", () => choose({ upstream: upstream ?? "" }), named("upstream", upstream))),
    el("b", "", percent(own / everyones)),
    el("small", "", causes.join(" · ")),
  );
}

/** @param {number[]} values */
function sum(values) {
  return values.reduce((total, value) => total + value, 0);
}
