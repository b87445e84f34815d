// An answer with its receipt, whether it is arriving now or comes from the history.

import { link, make } from "./dom.js";
import { ADDRESS, render } from "./markdown.js";
import { traceView } from "./trace.js";
import { number, word } from "./words.js";

const CITING = ["search", "get_weather", "wolfram_alpha"];
const MAX_SOURCES = 8;

export function answerParts({ reply, via, steps = [], tokens, trace }, open = false) {
  const tools = [...new Set(steps.map((step) => step.tool))].join(", ");
  const outline = [via && word(via), tools, tokens && word("tokenCount", number(tokens))];
  const text = make("div.text", render(reply));
  if (!outline.some(Boolean)) return [text];
  const summary = make("summary", outline.filter(Boolean).join(" · "));
  const details = steps.length ? steps.map(stepView) : make("div.faint", word("noSteps"));
  const calls = trace && via === "model" && traceView(trace);
  const receipt = make("details.receipt", summary, details, sources(steps), calls);
  return [text, Object.assign(receipt, { open })];
}

function stepView({ tool, args, result, ok, ms }) {
  const written = Object.entries(args).map(
    ([name, value]) => `${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`,
  );
  return make(
    ok ? "div.step" : "div.step.failed",
    make("span.mark", ok ? "✓ " : `✗ ${word("failed")} `),
    make("b", tool),
    ms !== undefined && make("span.faint", ` ${number(ms)} ms`),
    written.length && make("pre", written.join("\n")),
    make("pre", `→ ${result}`),
  );
}

function sources(steps) {
  const cited = steps.filter((step) => step.ok && CITING.includes(step.tool));
  const found = [...new Set(cited.flatMap((step) => step.result.match(ADDRESS) ?? []))];
  const links = found.slice(0, MAX_SOURCES).map((address) => link(address, address));
  return links.length && make("div.step.sources", make("b", word("sources")), links);
}

/** Stored messages as what was said: `{user}`, or an answer with its steps. */
export function fromHistory(messages, session) {
  const said = [];
  const calls = new Map();
  let steps = [];
  for (const { type, data } of messages) {
    const notes = data.additional_kwargs?.kubifuri ?? {};
    const text = [data.content].flat().map((part) => part?.text ?? (part?.type ? "" : part)).join("");
    for (const call of data.tool_calls ?? []) calls.set(call.id, call);
    if (type === "tool") {
      const { name = data.name, args = {} } = calls.get(data.tool_call_id) ?? {};
      steps.push({ tool: name, args, result: text, ok: data.status !== "error", ms: notes.ms });
    } else if (type === "human" || data.role === "user") {
      said.push({ user: notes.speaker ? `[${notes.speaker}] ${text}` : text });
    } else if (text) {
      const trace = notes.turn && { session, turn: notes.turn };
      said.push({ reply: text, via: notes.via, tokens: notes.tokens, steps, trace });
      steps = [];
    }
  }
  return said;
}
