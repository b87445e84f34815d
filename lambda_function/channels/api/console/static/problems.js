// What is wrong, shown above whichever part of the page is open. Each has a cause, and goes with it.

import { $, button, make, reconcile } from "./dom.js";
import { word } from "./words.js";

const problems = new Map();

/** One that no later check would clear needs `dismissible`. */
export function report(cause, text, { detail = "", dismissible = false, isNews = false } = {}) {
  problems.set(cause, { text, detail, dismissible, isNews });
  draw();
}

export function clear(cause) {
  if (problems.delete(cause)) draw();
}

/** Runs what a person asked for, and says so if it did not finish. */
export async function attempt(cause, work) {
  clear(cause);
  try {
    await work();
  } catch (error) {
    const why = error.status ? ` ${error.message}` : ""; // A lost connection has its own line.
    report(cause, word(`${cause}Failed`) + why, { detail: error.detail, dismissible: true });
  }
}

/** The server's own words for a fault that has no translation. */
export const detailView = (detail) =>
  detail && make("details", make("summary", word("technical")), Object.assign(make("p", detail), { lang: "en" }));

function draw() {
  const view = (cause, { text, detail, dismissible, isNews }) =>
    make(isNews ? "div.is-news" : "div", make("div", text, detailView(detail)), dismissible && button(word("dismiss"), () => clear(cause)));
  // By their text, since several causes may have the same.
  reconcile($("problems"), [...problems].map(([cause, data]) => [data.text, data, () => view(cause, data)]));
}
