// What every chart shares: uPlot's set-up, axes, resizing and a tooltip.

import { paint } from "./colours.js";
import { byId, el, fill } from "./dom.js";
import { day } from "./format.js";

/**
 * @typedef {object} Axis
 * @property {"time" | "log" | "linear"} kind
 * @property {[number, number]} range
 * @property {(value: number) => string} [label] Times label themselves.
 *
 * @typedef {object} Drawing
 * @property {Axis} x
 * @property {Axis} y
 * @property {number[]} xs
 * @property {{values: (number | null)[], style: uPlot.Series}[]} lines
 * @property {uPlot.Band[]} [bands]
 * @property {(plot: uPlot) => void} [beneath] Draws under the lines.
 * @property {(index: number) => import("./dom.js").Child[]} tooltip
 */

const LABEL_SPACE = { x: 72, y: 30 };
/** A label closer than this to the right end would be cut off. */
const EDGE = 14;
/** In seconds. Closer together than uPlot's own, which can leave a narrow chart with a single label. */
const TIME_STEPS = [1, 60].flatMap((unit) => [1, 2, 5, 10, 15, 30].map((count) => count * unit))
  .concat([1, 2, 3, 6, 12, 24, 48, 96, 168, 336].map((hours) => hours * 3600))
  .concat([30, 90, 365, 1825].map((days) => days * 86_400));

export class Plot {
  /** @type {uPlot | undefined} */
  #plot;
  /** @type {Drawing | undefined} */
  #drawing;
  #look = "";
  #container;
  #tooltip = el("div", "tooltip");
  #nothing = el("p", "nothing muted", "No samples");

  /** @param {string} id */
  constructor(id) {
    this.#container = byId(id);
    this.#container.append(this.#nothing);
    new ResizeObserver(() => this.#plot?.setSize(this.#size())).observe(this.#container);
  }

  /** @param {Drawing | undefined} drawing Undefined when there is nothing to draw. */
  show(drawing) {
    this.#nothing.hidden = drawing !== undefined;
    // A chart is kept while its lines stay the same, so that the cursor survives a refresh.
    const look = JSON.stringify([drawing?.lines.map(({ style }) => style), paint("--text")]);
    if (look !== this.#look) {
      this.#plot?.destroy();
      this.#plot = undefined;
    }
    [this.#look, this.#drawing] = [look, drawing];
    if (!drawing) return;
    /** @type {uPlot.AlignedData} */
    const data = [drawing.xs, ...drawing.lines.map(({ values }) => values)];
    if (this.#plot) return this.#plot.setData(data);
    this.#plot = new uPlot(this.#options(() => this.#drawing ?? drawing), data, this.#container);
    this.#plot.over.append(this.#tooltip);
    this.#tooltip.hidden = true;
  }

  #size() {
    return { width: this.#container.clientWidth, height: this.#container.clientHeight };
  }

  /**
   * @param {() => Drawing} latest
   * @returns {uPlot.Options}
   */
  #options(latest) {
    const { x, y, lines, bands = [] } = latest();
    return {
      ...this.#size(),
      padding: [10, 10, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false, y: false }, points: { show: false } },
      scales: {
        x: { time: x.kind === "time", distr: x.kind === "log" ? 3 : 1, range: () => latest().x.range },
        y: { distr: y.kind === "log" ? 3 : 1, range: () => latest().y.range },
      },
      axes: [axisOptions(x, "x"), axisOptions(y, "y")],
      series: [{}, ...lines.map(({ style }) => style)],
      bands,
      hooks: {
        drawAxes: [(plot) => latest().beneath?.(plot)],
        setCursor: [(plot) => this.#explain(plot, latest())],
      },
    };
  }

  /**
   * @param {uPlot} plot
   * @param {Drawing} drawing
   */
  #explain({ cursor: { idx, left = 0 }, over }, drawing) {
    this.#tooltip.hidden = idx == null || idx >= drawing.xs.length;
    if (idx == null || this.#tooltip.hidden) return;
    const { offsetWidth: width } = fill(this.#tooltip, ...drawing.tooltip(idx));
    const beside = left > over.clientWidth / 2 ? left - width - 12 : left + 12;
    this.#tooltip.style.left = `${Math.max(-40, Math.min(beside, over.clientWidth - width + 12))}px`;
  }
}

/**
 * @param {Axis} axis
 * @param {"x" | "y"} side
 * @returns {uPlot.Axis}
 */
function axisOptions({ kind, label }, side) {
  /** @type {uPlot.Axis} */
  const options = {
    stroke: paint("--muted"),
    font: `11px ${getComputedStyle(document.body).fontFamily}`,
    size: side === "x" ? 24 : 50,
    space: LABEL_SPACE[side],
    ticks: { show: false },
    grid: { show: kind !== "time", stroke: paint("--line"), width: 1 },
    values: (plot, splits, _index, _space, step) =>
      splits.map((value) => {
        const overhangs = side === "x" && plot.valToPos(value, "x") > plot.bbox.width / devicePixelRatio - EDGE;
        return overhangs ? "" : (label?.(value) ?? timeLabel(value, step));
      }),
  };
  if (kind === "time") return { ...options, incrs: TIME_STEPS };
  if (kind === "linear") return options;
  return {
    ...options,
    filter: (_plot, splits) => splits,
    splits: (plot, _index, min, max) => {
      const length = (side === "x" ? plot.bbox.width : plot.bbox.height) / devicePixelRatio;
      return roundNumbers(min, max, length / (0.85 * LABEL_SPACE[side]));
    },
  };
}

/**
 * @param {number} seconds
 * @param {number} step
 */
function timeLabel(seconds, step) {
  const date = new Date(seconds * 1000);
  const clock = date.toLocaleTimeString("en-GB");
  return step < 60 ? clock : step >= 86_400 || clock === "00:00:00" ? day(date) : clock.slice(0, 5);
}

/**
 * The finest set of round numbers that fits on a logarithmic axis.
 * @param {number} min
 * @param {number} max
 * @param {number} room How many labels fit.
 */
function roundNumbers(min, max, room) {
  const decades = Array.from({ length: 12 }, (_, index) => 10 ** (index - 2));
  const sets = [[1, 1.5, 2, 3, 5, 7], [1, 2, 5], [1, 3], [1]].map((steps) =>
    decades.flatMap((decade) => steps.map((step) => step * decade)).filter((value) => value >= min && value <= max),
  );
  return sets.find((set) => set.length <= room) ?? sets.at(-1) ?? [];
}

/**
 * A logarithmic axis around these values; undefined if there are none.
 * @param {(number | null | undefined)[]} values
 * @param {(value: number) => string} label
 * @returns {Axis | undefined}
 */
export function logAxis(values, label) {
  const known = values.flatMap((value) => (value ? [value] : []));
  if (known.length === 0) return undefined;
  return { kind: "log", range: [Math.min(...known) / 1.45, Math.max(...known) * 1.45], label };
}

/**
 * The overview's slices of time, each drawn at its middle.
 * @param {import("./types.js").Overview} overview
 * @returns {Pick<Drawing, "x" | "xs">}
 */
export function timeAxis({ times, step_ms }) {
  const half = step_ms / 2000;
  const xs = times.map((time) => Date.parse(time) / 1000 + half);
  return { xs, x: { kind: "time", range: [(xs[0] ?? 0) - half, (xs.at(-1) ?? 0) + half] } };
}
