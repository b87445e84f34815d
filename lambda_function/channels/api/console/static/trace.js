// Each request that a turn sent to the model, and each reply. It is fetched when it is opened.

import { about, call } from "./api.js";
import { make, scrolling } from "./dom.js";
import { number, word } from "./words.js";

/** `which` names the turn by its `turn` id, or by the `key` that it was sent with. */
export function traceView({ session, ...which }) {
  const content = make("div");
  const view = make("details.step.trace", make("summary", word("trace")), content);
  view.ontoggle = async () => {
    if (!view.open) return;
    try {
      content.replaceChildren(...(await load(session, which)));
    } catch (error) {
      content.replaceChildren(make("p.faint", error.status === 404 ? word("noTrace") : error.message));
    }
  };
  return view;
}

async function load(session, which) {
  const calls = [];
  let page = { cursor: "" };
  while (page.cursor !== null) {
    page = await call("GET", about(session, "/trace", { ...which, cursor: page.cursor }));
    calls.push(...page.calls);
  }
  const cost = page.dollars === null ? word("costUnknown") : word("cost", +page.dollars.toPrecision(2));
  return [...calls.map(callView), make("p.faint", cost)];
}

function callView({ model, url, status, ms, error, input_tokens, output_tokens, request, reply }) {
  const outcome = error || word("tokenCount", `${number(input_tokens)} + ${number(output_tokens)}`);
  const body = (label, value) =>
    make(
      "details",
      make("summary", label),
      scrolling("pre", typeof value === "string" ? value : JSON.stringify(value, null, 2)),
    );
  return make(
    error ? "div.step.failed" : "div.step",
    make("b", model),
    make("span.faint", ` ${number(ms)} ms · ${outcome}`),
    body(`${word("request")}: ${url ?? ""}`, request),
    body(`${word("response")}: ${status ?? ""}`, reply),
  );
}
