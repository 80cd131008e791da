// A name keeps its colour for as long as the page is open, whatever the filters.

import { el, titled } from "./dom.js";

/** @typedef {"model" | "upstream"} Kind */

const PALETTE_SIZE = 10;
/** Models start further along the palette, so that a few of each never share a colour. */
const FIRST = { upstream: 0, model: 4 };
/** @type {Record<Kind, Map<string | null, number>>} */
const seen = { upstream: new Map(), model: new Map() };

/**
 * @param {Kind} kind
 * @param {string | null} name
 * @returns {string} The name of a CSS variable.
 */
export function colourOf(kind, name) {
  if (name === null) return "--muted";
  const index = seen[kind].get(name) ?? seen[kind].size;
  seen[kind].set(name, index);
  return `--series-${(FIRST[kind] + index) % PALETTE_SIZE}`;
}

/**
 * A variable's colour in the present theme, for a canvas, which cannot read CSS.
 * @param {string} variable
 */
export function paint(variable, opacity = 1) {
  const probe = document.body.appendChild(el("span", ""));
  probe.style.color = `var(${variable})`;
  const colour = getComputedStyle(probe).color;
  probe.remove();
  return colour.replace("rgb(", "rgba(").replace(")", `, ${opacity})`);
}

/**
 * @template {HTMLElement} E
 * @param {string} variable
 * @param {E} element
 */
export function tinted(variable, element) {
  element.style.setProperty("--tint", `var(${variable})`);
  return element;
}

/**
 * A name behind its colour's dot.
 * @param {Kind} kind
 * @param {string | null} name
 */
export function named(kind, name) {
  return tinted(colourOf(kind, name), titled(name ?? "", el("span", `name ${kind}`, name ?? `no ${kind}`)));
}
