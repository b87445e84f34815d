// An answer with its receipt, whether it is arriving now or comes from the history.

import { link, make, scrolling } from "./dom.js";
import { render } from "./markdown.js";
import { traceView } from "./trace.js";
import { number, word } from "./words.js";

const CITING = ["search", "get_weather", "wolfram_alpha"];
const ADDRESS = /https?:\/\/(?:[^\s<>"()]|\([^\s()]*\))+(?<![.,;:])/g;
const MAX_SOURCES = 8;

export function answerView({ tree, status, via, steps = [], tokens }, trace) {
  const isRunning = status === "running";
  const thinking = isRunning && !tree.length && make("p.thinking", word("thinking"));
  const view = make("div.said.bot", make("div.text", thinking || render(tree)));
  view.ariaBusy = isRunning;
  const tools = [...new Set(steps.map((step) => step.tool))].join(", ");
  const outline = [(via || trace) && word(via ?? "model"), tools, tokens && word("tokenCount", number(tokens))];
  if (outline.some(Boolean)) {
    const summary = make("summary", outline.filter(Boolean).join(" · "));
    const details = steps.length ? steps.map(stepView) : make("div.faint", word("noSteps"));
    const receipt = make("details.receipt", summary, details, sources(steps), trace && traceView(trace));
    view.append(Object.assign(receipt, { open: isRunning }));
  }
  return view;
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
    written.length && scrolling("pre", written.join("\n")),
    scrolling("pre", `→ ${result}`),
  );
}

function sources(steps) {
  const cited = steps.filter((step) => step.ok && CITING.includes(step.tool));
  const found = [...new Set(cited.flatMap((step) => step.result.match(ADDRESS) ?? []))];
  const links = found.slice(0, MAX_SOURCES).map((address) => link(address, address));
  links.push(...[...new Set(steps.flatMap((step) => step.sources ?? []))].map((place) => make("div", place)));
  return links.length && make("div.step.sources", make("b", word("sources")), links);
}
