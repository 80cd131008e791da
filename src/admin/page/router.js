// What the router believes about each upstream of one route.

import { colourOf, named, tinted } from "./colours.js";
import { bar, byId, el, fill, segments, titled } from "./dom.js";
import { duration, NONE, number, percent, words } from "./format.js";

/** @import { Member, Prediction, Route } from "./types.js" */

const MODELS_SHOWN = 3;
const TONES = { healthy: "good", full: "warn", cooling_down: "warn", trial: "warn", ejected: "bad" };
const AIMS = {
  ttft: "the soonest first token",
  ttfv: "the soonest visible output",
  e2e: "the soonest end",
  tps: "the highest speed",
  cost: "the lowest cost that meets its objective",
  order: "the first healthy upstream in order",
};

/** @type {string | null} */
let chosen = null;

/**
 * @param {Route[]} routes
 * @param {URLSearchParams} filters
 */
export function showRouter(routes, filters) {
  const offered = routes.filter(({ name }) => name === (filters.get("route") ?? name));
  const route = offered.find(({ name }) => name === chosen) ?? offered[0] ?? routes[0];
  byId("route-tabs").hidden = offered.length < 2;
  if (!route) return;
  segments(byId("route-tabs"), offered.map(({ name }) => [name, name]), route.name, (name) => {
    chosen = name;
    showRouter(routes, filters);
  });

  const wanted = filters.get("model");
  const known = new Set(route.upstreams.flatMap((member) => member.predictions.map(({ model }) => model)));
  const models = [...known].filter((model) => wanted === null || model === wanted).slice(0, MODELS_SHOWN).sort();
  const head = ["Upstream", "Health", "Share", "Open"].map((name) => el("th", "", name));
  fill(
    byId("router"),
    el("thead", "", el("tr", "", ...head, ...models.map((model) => el("th", "figure", named("model", model))))),
    el("tbody", "", ...route.upstreams.map((member) => row(member, models, route.objective))),
  );
  const hedges = route.hedges_left === null ? "" : ` and ${route.hedges_left} hedges`;
  fill(
    byId("router-note"),
    `Route “${route.name}” seeks ${AIMS[route.objective]}. Figures are expected means for a usual prompt, ` +
      `with their doubt. It has ${route.retries_left} retries${hedges} in hand.`,
  );
}

/**
 * @param {Member} member
 * @param {(string | null)[]} models
 * @param {Route["objective"]} objective
 */
function row(member, models, objective) {
  const wait = member.available_in_ms === null ? "" : ` for ${Math.ceil(member.available_in_ms / 1000)} s`;
  const share = tinted(colourOf("upstream", member.name), el("span", "track", bar("", 0, member.share ?? 0)));
  return el(
    "tr",
    "",
    el("td", "", named("upstream", member.name), member.fallback && el("small", "muted", " fallback")),
    el("td", "", el("span", `badge ${TONES[member.health]}`, words(member.health) + wait)),
    el("td", "", el("div", "share", share, percent(member.share))),
    el("td", "", member.max_in_flight === null ? `${member.in_flight}` : `${member.in_flight} of ${member.max_in_flight}`),
    ...models.map((model) => {
      const candidates = member.predictions.filter((prediction) => prediction.model === model);
      const fitting = candidates.find(({ stream }) => stream === (objective !== "e2e")) ?? candidates[0];
      return fitting ? expectation(fitting, objective) : el("td", "figure muted", NONE);
    }),
  );
}

/**
 * @param {Prediction} prediction
 * @param {Route["objective"]} objective
 */
function expectation(prediction, objective) {
  const [label, figure] =
    !prediction.stream || objective === "e2e" ? ["Total time", duration(prediction.e2e_ms)]
    : objective === "tps" ? ["Tokens a second", `${number(prediction.tps)}/s`]
    : objective === "ttfv" ? ["First visible output", duration(prediction.ttfv_ms)]
    : ["First token", duration(prediction.ttft_ms)];
  const basis =
    `${label} for ${number(prediction.prompt_tokens)} prompt tokens, from ${number(prediction.samples)} samples, ` +
    `the last ${duration(prediction.age_ms)} ago. ${percent(prediction.failure_rate)} are expected to fail.`;
  const doubt = prediction.doubt !== null && el("small", "muted", `±${Math.round(100 * prediction.doubt)}%`);
  return titled(basis, el("td", "figure expected", figure, doubt));
}
