// The range, the filters and the theme. Choices live in the address, so that a view can be bookmarked and shared.

import { colourOf } from "./colours.js";
import { button, byId, el, fill, printable, segments } from "./dom.js";

/** @import { Overview } from "./types.js" */

export const FILTERS = /** @type {const} */ (["model", "upstream", "route", "app"]);
const RANGES = ["5m", "15m", "1h", "6h", "24h", "7d", "30d"];
const THEME_KEY = "firstlight-theme";

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const selects = FILTERS.map((name) => {
  const select = el("select", "");
  select.name = select.ariaLabel = name;
  select.addEventListener("change", () => choose({ [name]: select.value }));
  return { name, select };
});
const clear = button("plain", () => choose(Object.fromEntries(FILTERS.map((name) => [name, ""]))), "Clear");
fill(byId("filters"), ...selects.map(({ select }) => select), clear);

/** @param {string} name */
export function chosen(name) {
  return new URLSearchParams(location.hash.slice(1)).get(name);
}

/** @param {Record<string, string>} changes An empty value removes the choice. */
export function choose(changes) {
  const choices = new URLSearchParams(location.hash.slice(1));
  for (const [name, value] of Object.entries(changes)) {
    if (value) choices.set(name, value);
    else choices.delete(name);
  }
  // Never an empty fragment, which would scroll to the top.
  location.hash = choices.toString() || "&";
}

/** @param {() => void} redraw */
export function onChoice(redraw) {
  addEventListener("hashchange", redraw);
  prefersDark.addEventListener("change", redraw);
  byId("theme").addEventListener("click", () => {
    const isDark = (document.documentElement.dataset["theme"] ?? (prefersDark.matches ? "dark" : "light")) === "dark";
    setTheme(isDark ? "light" : "dark");
    redraw();
  });
}

/**
 * The range and the filters, as the API takes them.
 * @param {string} usualRange
 */
export function selection(usualRange) {
  const filters = FILTERS.map((name) => [name, chosen(name) ?? ""]).filter(([, value]) => value);
  const query = new URLSearchParams([["range", chosen("range") ?? usualRange], ...filters]);
  segments(byId("range"), RANGES.map((range) => [range, range]), query.get("range") ?? "", (range) => choose({ range }));
  return query;
}

/**
 * @param {URLSearchParams} filters
 * @param {Overview} overview
 */
export function showControls(filters, { choices, times }) {
  clear.hidden = !FILTERS.some((name) => filters.has(name));
  byId("toolbar").hidden = times.length === 0 && clear.hidden;
  for (const model of choices.model) colourOf("model", model);
  for (const { name, select } of selects) {
    const value = filters.get(name) ?? "";
    const values = [...new Set(["", ...choices[name], value])];
    // Replacing the options would close a list that is open.
    if (values.join("\n") !== [...select.options].map((option) => option.value).join("\n")) {
      fill(select, ...values.map((option) => new Option(printable(option) || `All ${name}s`, option)));
    }
    if (select.value !== value) select.value = value;
    select.classList.toggle("set", value !== "");
    select.hidden = values.length === 1;
  }
}

/** @param {string} [theme] Without one, the last that was set. */
function setTheme(theme) {
  const { dataset } = document.documentElement;
  if (theme) dataset["theme"] = theme;
  try {
    if (theme) localStorage.setItem(THEME_KEY, theme);
    else if (localStorage[THEME_KEY]) dataset["theme"] = localStorage[THEME_KEY];
  } catch {
    // Storage is blocked, so the choice lasts only as long as the page.
  }
}

setTheme();
