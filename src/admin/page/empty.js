// What the page shows in place of figures: the line to paste, or why nothing matches.

import { button, byId, el, fill } from "./dom.js";
import { moment } from "./format.js";

/** @import { Status } from "./types.js" */

/**
 * @param {Status} status
 * @param {boolean} filtered
 */
export function showEmpty(status, filtered) {
  const [title, hint] =
    filtered ? ["Nothing matches", "No request in this range matches the filters."]
    : status.last_request ? ["No requests in this range", `The last one was at ${moment(status.last_request)}. Choose a longer range, or send more.`]
    : ["Waiting for the first request", "Point an application at firstlight. Its keys, models and code stay as they are, and figures appear here as answers end."];
  byId("empty-title").textContent = title;
  byId("empty-hint").textContent = hint;

  const snippets = byId("snippets");
  snippets.hidden = filtered;
  // Rebuilding them would undo a selection that someone is about to copy.
  if (snippets.dataset["url"] === status.base_url) return;
  snippets.dataset["url"] = status.base_url;
  const body = '{"model": "MODEL", "stream": true, "messages": [{"role": "user", "content": "Hello"}]}';
  const curl = [
    `curl -N ${status.base_url}/chat/completions`,
    '-H "Authorization: Bearer $OPENAI_API_KEY"',
    '-H "Content-Type: application/json"',
    `-d '${body}'`,
  ];
  fill(
    snippets,
    snippet("For an application that uses an OpenAI SDK", `export OPENAI_BASE_URL=${status.base_url}`),
    snippet("Or try it now, with one of your models", curl.join(" \\\n  ")),
  );
}

/**
 * @param {string} title
 * @param {string} text
 */
function snippet(title, text) {
  const code = el("pre", "", text);
  const copy = async () => {
    getSelection()?.selectAllChildren(code);
    // Off loopback and without TLS there is no clipboard, and the selection has to do.
    const copied = await navigator.clipboard?.writeText(text).then(() => true, () => false);
    control.textContent = copied ? "Copied" : "Selected";
  };
  const control = button("plain", copy, "Copy");
  return el("div", "snippet", el("h3", "", title), el("div", "", code, control));
}
