// Building elements. Strings only ever become text nodes, so a model's name cannot become markup.

/** @typedef {Node | string | null | false | undefined} Child */

/** Controls other than a line break, and what reorders the text around it. */
const UNPRINTABLE = /(?!\n)[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu;

/**
 * With those characters spelled out, as `report` does.
 * @param {string} text
 */
export function printable(text) {
  /** @type {Record<string, string>} */
  const short = { "\t": "\\t", "\r": "\\r" };
  return text.replace(UNPRINTABLE, (character) => short[character] ?? `\\u{${character.charCodeAt(0).toString(16)}}`);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {Child[]} children
 */
export function el(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  return fill(element, ...children);
}

/**
 * @template {HTMLElement} E
 * @param {E} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  // A refresh replaces controls too, and must not take the keyboard's place away.
  const focused = [...element.querySelectorAll("button")].indexOf(/** @type {HTMLButtonElement} */ (document.activeElement));
  const shown = children.filter((child) => typeof child === "string" || child instanceof Node);
  element.replaceChildren(...shown.map((child) => (typeof child === "string" ? printable(child) : child)));
  element.querySelectorAll("button")[focused]?.focus({ preventScroll: true });
  return element;
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @template {HTMLElement} E
 * @param {string} title
 * @param {E} element
 */
export function titled(title, element) {
  element.title = printable(title);
  return element;
}

/**
 * @param {string} className
 * @param {() => void} action
 * @param {Child[]} children
 */
export function button(className, action, ...children) {
  const element = el("button", className, ...children);
  element.addEventListener("click", action);
  return element;
}

/**
 * A row of buttons of which one is pressed.
 * @param {HTMLElement} container
 * @param {[value: string, label: string][]} options
 * @param {string} chosen
 * @param {(value: string) => void} choose
 */
export function segments(container, options, chosen, choose) {
  const buttons = options.map(([value, label]) => {
    const option = button("", () => choose(value), label);
    option.ariaPressed = String(value === chosen);
    return option;
  });
  fill(container, ...buttons);
}

/**
 * A piece of a horizontal track. Both ends are shares of its width.
 * @param {string} className
 * @param {number} from
 * @param {number} to
 */
export function bar(className, from, to) {
  const element = el("span", `bar ${className}`);
  element.style.left = `${100 * from}%`;
  element.style.width = `${100 * Math.max(0, to - from)}%`;
  return element;
}
