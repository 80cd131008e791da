// Figures as text. What did not happen is a dash, never zero.

export const NONE = "–";

/** @typedef {number | null | undefined} Maybe */

const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {Maybe} ms */
export function duration(ms) {
  if (ms == null) return NONE;
  if (ms < 999.5) return `${ms < 10 ? Number(ms.toFixed(1)) : Math.round(ms)} ms`;
  if (ms < 120_000) return `${threeDigits.format(ms / 1000)} s`;
  return ms < 7_200_000 ? `${threeDigits.format(ms / 60_000)} min` : `${threeDigits.format(ms / 3_600_000)} h`;
}

/** @param {Maybe} value */
export function number(value) {
  if (value == null) return NONE;
  if (value >= 1e6) return compact.format(value);
  return value < 10 ? String(Number(value.toFixed(1))) : Math.round(value).toLocaleString("en");
}

/** @param {number} value */
export function short(value) {
  return compact.format(value).replace("K", "k");
}

/**
 * Something that is rare is not rounded to never, nor to always.
 * @param {Maybe} share
 */
export function percent(share) {
  if (share == null || Number.isNaN(share)) return NONE;
  if (share > 0 && share < 0.0005) return "<0.1%";
  if (share < 1 && share >= 0.995) return ">99%";
  return `${share < 0.1 ? Number((100 * share).toFixed(1)) : Math.round(100 * share)}%`;
}

/** @param {Maybe} usd */
export function dollars(usd) {
  if (usd == null) return NONE;
  const digits = usd >= 0.1 ? { minimumFractionDigits: 2, maximumFractionDigits: 2 } : { maximumSignificantDigits: 2 };
  return `$${usd.toLocaleString("en", digits)}`;
}

/**
 * In the viewer's time zone, with the date unless that is today.
 * @param {string | number} time
 */
export function moment(time) {
  const date = new Date(time);
  const clock = date.toLocaleTimeString("en-GB");
  return date.toDateString() === new Date().toDateString() ? clock : `${day(date)} ${clock}`;
}

/** @param {Date} date */
export function day(date) {
  return date.toLocaleDateString("en-GB", { day: "numeric", month: "short" });
}

/**
 * A fixed name such as `client_abort`, as words.
 * @param {string} name
 */
export function words(name) {
  return name.replace("http_", "HTTP ").replaceAll("_", " ");
}
