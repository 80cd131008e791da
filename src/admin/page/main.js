// Asks the admin port for figures on a timer, and hands them to each part of the page.

import { showCharts } from "./charts.js";
import { colourOf } from "./colours.js";
import { choose, chosen, FILTERS, onChoice, selection, showControls } from "./controls.js";
import { byId, fill, printable, segments } from "./dom.js";
import { showEmpty } from "./empty.js";
import { duration, moment, number } from "./format.js";
import { showLeaderboard } from "./leaderboard.js";
import { showRequests } from "./requests.js";
import { showRouter } from "./router.js";
import { showTiles } from "./tiles.js";
import { showTraffic } from "./traffic.js";

/** @import { Overview, RequestRecord, Route, Status } from "./types.js" */

const REFRESH_MS = { least: 2000, most: 10_000 };
const PATIENCE_MS = 15_000;
const REQUESTS_SHOWN = 20;

/** The admin port's own account of what is wrong. */
class Refusal extends Error {}

let timer = 0;
let running = new AbortController();
let paused = false;

/**
 * @param {string} path
 * @param {AbortSignal} signal
 */
async function get(path, signal) {
  // Not relative to the document: fetch refuses an address that still has a password in it.
  const response = await fetch(new URL(path, location.origin + location.pathname), { signal });
  const body = await response.json();
  if (!response.ok) throw new Refusal(body.error.message);
  return body;
}

/**
 * @param {AbortSignal} signal
 * @returns {Promise<number>} When to ask again.
 */
async function load(signal) {
  /** @type {Status} */
  const status = await get("api/status", signal);
  showStatus(status);
  const filters = selection(status.simulated ? "15m" : "1h");
  const only = chosen("only") ?? "all";
  const by = chosen("by");
  const requestsPath = `api/requests?${filters}&only=${only}&limit=${REQUESTS_SHOWN}`;
  /** @type {Overview} */
  const overview = await get(`api/overview?${filters}${by ? `&by=${encodeURIComponent(by)}` : ""}`, signal);
  /** @type {[{requests: RequestRecord[]}, {routes: Route[]}]} */
  const [{ requests }, { routes }] = await Promise.all([get(requestsPath, signal), get("api/routes", signal)]);

  showControls(filters, overview);
  const isEmpty = overview.times.length === 0;
  byId("filled").hidden = isEmpty;
  byId("empty").hidden = !isEmpty || !overview.complete;
  byId("coverage").textContent = isEmpty ? "" : coverage(overview, status);
  notify("notice", overview.complete ? "" : "Still reading history. The figures so far leave out the newest requests.");
  if (isEmpty) {
    showEmpty(status, FILTERS.some((name) => filters.has(name)));
  } else {
    showTiles(overview);
    showTraffic(overview, status.upstreams.length > 1 || overview.traffic.length > 1);
    showCharts(overview);
    showLeaderboard(overview.leaderboard);
    showRouter(routes, filters);
    segments(byId("only"), [["all", "All"], ["troubled", "Failed or retried"]], only, (value) => choose({ only: value }));
    showRequests(requests, requestsPath);
  }
  return overview.complete ? Math.min(Math.max(overview.step_ms / 10, REFRESH_MS.least), REFRESH_MS.most) : 0;
}

/** @param {Status} status */
function showStatus(status) {
  byId("simulated").hidden = byId("story").hidden = !status.simulated;
  byId("version").textContent = `firstlight ${status.version}`;
  const warning = `Not saving: ${status.history_error}. Until then, this page keeps the latest requests in memory.`;
  notify("history-error", status.history_error === null ? "" : warning);
  for (const name of status.upstreams) colourOf("upstream", name);
}

/**
 * @param {Overview} overview
 * @param {Status} status
 */
function coverage({ since, until, step_ms }, { history, unstored_requests }) {
  const source =
    !history ? " History is off, so only the latest requests are known."
    : unstored_requests > 0 ? ` Not saved to history: ${number(unstored_requests)}.`
    : "";
  return `${moment(since)} to ${moment(until)}, a point every ${duration(step_ms)}.${source}`;
}

/**
 * @param {"notice" | "history-error"} id
 * @param {string} message
 */
function notify(id, message) {
  const banner = byId(id);
  // A screen reader speaks each change, even one to the same words.
  if (banner.textContent !== printable(message)) fill(banner, message);
  banner.hidden = message === "";
}

/** @param {"" | "loading" | "stale"} state */
function showState(state) {
  document.body.className = state;
  byId("pause").textContent = paused ? "Paused" : state === "stale" ? "Stale" : "Live";
  byId("pause").ariaPressed = String(paused);
}

async function refresh() {
  clearTimeout(timer);
  running.abort();
  const { signal } = (running = new AbortController());
  let pause = REFRESH_MS.least;
  try {
    pause = await load(AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]));
    showState("");
  } catch (error) {
    if (signal.aborted) return;
    showState("stale");
    if (!(error instanceof Refusal)) console.error(error);
    const cause = error instanceof Refusal ? error.message : "no usable answer from firstlight";
    notify("notice", `Not up to date: ${cause}. Trying again.`);
  }
  if (!document.hidden && (!paused || pause === 0)) timer = window.setTimeout(refresh, pause);
}

byId("pause").addEventListener("click", () => {
  paused = !paused;
  showState("");
  if (!paused) return refresh();
  clearTimeout(timer);
  return running.abort();
});
document.addEventListener("visibilitychange", () => document.hidden || paused || refresh());
onChoice(() => {
  showState("loading");
  refresh();
});
refresh();
