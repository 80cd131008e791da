// TTFT, TTFV and speed: over time, as distributions, and against prompt size.

import { colourOf, named, paint } from "./colours.js";
import { choose } from "./controls.js";
import { button, byId, el, fill, segments } from "./dom.js";
import { duration, moment, NONE, number, percent, short } from "./format.js";
import { logAxis, Plot, timeAxis } from "./plot.js";
import { counted } from "./tiles.js";

/** @import { Drawing } from "./plot.js" */
/** @import { Figure, Overview, Point } from "./types.js" */
/** @typedef {{key: Figure, tail: string, show: (value: number) => string}} Measure */

/** @type {(Measure & {time: Plot, spread: Plot})[]} */
const MEASURES = [
  { key: "ttft_ms", tail: "p95", show: duration, time: new Plot("ttft-time"), spread: new Plot("ttft-spread") },
  { key: "ttfv_ms", tail: "p95", show: duration, time: new Plot("ttfv-time"), spread: new Plot("ttfv-spread") },
  { key: "tps", tail: "p5", show: number, time: new Plot("tps-time"), spread: new Plot("tps-spread") },
];
const promptPlot = new Plot("prompt-chart");

/** @param {Overview} overview */
export function showCharts(overview) {
  const { by, series, series_left_out } = overview;
  segments(byId("by"), [["model", "By model"], ["upstream", "By upstream"]], by, (value) => choose({ by: value }));
  for (const legend of document.querySelectorAll("div[data-legend]")) {
    const names = series.map(({ name }) => button("", () => choose({ [by]: name ?? "" }), named(by, name)));
    fill(/** @type {HTMLElement} */ (legend), ...names, series_left_out > 0 && `and ${series_left_out} not drawn`);
  }
  for (const measure of MEASURES) {
    measure.time.show(overTime(overview, measure));
    measure.spread.show(distribution(overview, measure));
  }
  promptPlot.show(againstPrompt(overview));
}

/**
 * @param {Overview} overview
 * @param {Measure} measure
 * @returns {Drawing | undefined}
 */
function overTime(overview, measure) {
  const { by, series, times } = overview;
  const lines = series.flatMap(({ name, points }) => {
    const spreads = points.map((point) => point?.[measure.key]);
    const colour = colourOf(by, name);
    // The band's edge, every median dashed, and over that the medians that have enough samples.
    return [
      { values: spreads.map((spread) => spread?.tail || null), style: { stroke: paint(colour, 0), points: { show: false } } },
      {
        values: spreads.map((spread) => spread?.p50 || null),
        style: { stroke: paint(colour, 0.8), width: 1.25, dash: [3, 3], points: LONE_POINTS },
      },
      {
        values: spreads.map((spread) => (spread?.thin ? null : spread?.p50 || null)),
        style: { stroke: paint(colour), width: 1.75, points: { show: false } },
      },
    ];
  });
  const y = logAxis(lines.flatMap(({ values }) => values), measure.show);
  const { x, xs } = timeAxis(overview);
  /** @type {(index: number, count: "no_token" | "attempts") => number} */
  const sum = (index, count) => series.reduce((total, { points }) => total + (points[index]?.[count] ?? 0), 0);
  return y && {
    x, y, xs, lines,
    bands: series.map(({ name }, index) => ({
      series: [3 * index + 1, 3 * index + 2],
      dir: measure.key === "tps" ? 1 : -1,
      fill: paint(colourOf(by, name), 0.16),
    })),
    beneath: (plot) => {
      const { ctx, bbox } = plot;
      const width = Math.min(0.7 * (bbox.width / xs.length), 6 * devicePixelRatio);
      ctx.fillStyle = paint("--bad", 0.45);
      xs.forEach((time, index) => {
        const share = sum(index, "no_token") / sum(index, "attempts");
        const height = Math.max(share * bbox.height, devicePixelRatio);
        if (share > 0) ctx.fillRect(plot.valToPos(time, "x", true) - width / 2, bbox.top + bbox.height, width, -height);
      });
    },
    tooltip: (index) => [
      el("b", "", moment(times[index] ?? 0)),
      ...series.map(({ name, points }) => el("div", "", named(by, name), describe(points[index], measure))),
    ],
  };
}

/**
 * Dots only for points that have no neighbour, which a line cannot show.
 * @type {uPlot.Series.Points}
 */
const LONE_POINTS = {
  show: true,
  size: 4,
  width: 2,
  filter: ({ data }, line) => {
    const values = data[line] ?? [];
    return [...values.keys()].filter((index) => values[index - 1] == null && values[index + 1] == null);
  },
};

/**
 * @param {Point | null | undefined} point
 * @param {Measure} measure
 */
function describe(point, measure) {
  if (!point) return NONE;
  const spread = point[measure.key];
  const show = measure.key === "tps" ? counted({ ...point, requests: point.attempts }, measure.show) : measure.show;
  return el(
    "span",
    "",
    spread ? el("b", spread.thin ? "thin" : "", show(spread.p50), spread.thin && "*") : NONE,
    spread?.tail != null && ` · ${measure.tail} ${show(spread.tail)}`,
    el("span", "muted", ` of ${number(point.attempts)}`),
    point.errors > 0 && el("span", "bad", ` · ${number(point.errors)} failed`),
    point.no_token > 0 && el("span", "bad", ` · ${number(point.no_token)} no token`),
  );
}

/**
 * @param {Overview} overview
 * @param {Measure} measure
 * @returns {Drawing | undefined}
 */
function distribution({ by, series }, { key, show }) {
  const all = series.flatMap(({ histograms }) => histograms[key]);
  const x = logAxis(all.flatMap(({ from, to }) => [from, to]), show);
  if (!x || !all[0]) return undefined;
  // Bins are evenly spaced on the axis. Empty ones are not sent, so they are put back here.
  const ratio = all[0].to / all[0].from;
  const start = Math.min(...all.map(({ from }) => from)) / ratio;
  /** @param {number} edge */
  const indexOf = (edge) => Math.round(Math.log(edge / start) / Math.log(ratio));
  const xs = Array.from({ length: indexOf(Math.max(...all.map(({ to }) => to))) + 1 }, (_, index) => start * ratio ** (index + 0.5));
  const lines = series.map(({ name, histograms }) => {
    const counts = new Map(histograms[key].map(({ from, count }) => [indexOf(from), count]));
    const samples = histograms[key].reduce((sum, { count }) => sum + count, 0);
    const colour = colourOf(by, name);
    return {
      name,
      samples,
      values: xs.map((_, index) => ([-1, 0, 1].some((near) => counts.has(index + near)) ? (counts.get(index) ?? 0) / samples : null)),
      style: { stroke: paint(colour), fill: paint(colour, 0.16), width: 1.75, points: { show: false } },
    };
  });
  const highest = Math.max(...lines.flatMap(({ values }) => values.map((share) => share ?? 0)));
  return {
    x, xs, lines,
    y: { kind: "linear", range: [0, 1.05 * highest], label: percent },
    tooltip: (index) => [
      el("b", "", `${show(start * ratio ** index)} to ${show(start * ratio ** (index + 1))}`),
      ...lines.map(({ name, values, samples }) => el("div", "", named(by, name), `${percent(values[index] ?? 0)} of ${number(samples)}`)),
    ],
  };
}

/**
 * @param {Overview} overview
 * @returns {Drawing | undefined}
 */
function againstPrompt({ by, series }) {
  const dots = series.flatMap((line) => [...line.dots, ...line.prompt_medians]);
  const x = logAxis(dots.map((dot) => dot.prompt_tokens), short);
  const y = logAxis(dots.map((dot) => dot.ttft_ms), duration);
  if (!x || !y) return undefined;
  const medians = series.flatMap(({ name, prompt_medians }) => prompt_medians.map((dot) => ({ name, ...dot })));
  medians.sort((a, b) => a.prompt_tokens - b.prompt_tokens);
  return {
    x, y,
    xs: medians.length > 0 ? medians.map((dot) => dot.prompt_tokens) : x.range,
    lines: series.map(({ name }) => ({
      values: medians.length > 0 ? medians.map((dot) => (dot.name === name ? dot.ttft_ms : null)) : [null, null],
      style: { stroke: paint(colourOf(by, name)), width: 2.25, spanGaps: true, points: { show: false } },
    })),
    beneath: (plot) => {
      const { ctx } = plot;
      ctx.save();
      ctx.lineWidth = devicePixelRatio;
      for (const line of series) {
        ctx.fillStyle = ctx.strokeStyle = paint(colourOf(by, line.name), dots.length > 100 ? 0.4 : 0.9);
        for (const { prompt_tokens, ttft_ms, cached } of line.dots) {
          ctx.beginPath();
          ctx.arc(plot.valToPos(prompt_tokens, "x", true), plot.valToPos(ttft_ms, "y", true), 2.2 * devicePixelRatio, 0, 2 * Math.PI);
          ctx[cached ? "stroke" : "fill"]();
        }
      }
      ctx.restore();
    },
    tooltip: (index) => {
      const dot = medians[index];
      if (!dot) return ["Too few samples for a median"];
      return [el("b", "", `About ${number(dot.prompt_tokens)} tokens`), el("div", "", named(by, dot.name), duration(dot.ttft_ms))];
    },
  };
}
