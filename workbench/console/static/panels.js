// What the bot holds for a session: what waits for a person, and the panels at the side.

import { following } from "./chat.js";
import { $, button, make } from "./dom.js";
import { moment, number, word } from "./words.js";

const drawnFrom = new Map();

/** `say` sends a command to the chat. It is false where the chat can only be read. */
export function show(overview, say) {
  const { approvals, task, summary, facts, reminders, tools, usage, features } = overview;
  following(() => redraw($("waiting"), [approvals, task], () => waiting(approvals, task, say)));
  panel("memory", [summary, facts], () => [
    summary && make("p", summary),
    facts.length ? make("ul", facts.map((fact) => make("li", fact))) : !summary && none(),
  ]);
  panel("reminders", reminders, () => (reminders.length ? reminders.map(reminder) : [none()]));
  panel("tools", tools, () => (tools.length ? tools.map(tool) : [none()]));
  panel("usage", usage, () =>
    Object.entries(usage).map(([name, { used, limit }]) =>
      row(word(name), make("span", `${number(used)} / ${number(limit)}`)),
    ),
  );
  panel("features", features, () =>
    features.map(({ name, on, setting }) =>
      row(word(name), on ? make("span.on", word("on")) : make("span.faint", word("turnOn", setting))),
    ),
  );
}

function waiting(approvals, task, say) {
  const cards = approvals.map(({ code, shown }) =>
    make(
      "article",
      make("b", word("approval", code)),
      make("pre", shown),
      say && button(word("approve"), () => say(`/approve ${code}`), ".primary"),
      say && button(word("deny"), () => say(`/deny ${code}`)),
    ),
  );
  if (!["running", "waiting"].includes(task?.status)) return cards;
  const stop = say && button(word("stop"), () => say("/stop"));
  return [make("article", make("div", make("b", word("task")), ` ${task.goal}`), stop), ...cards];
}

function reminder({ text, due, timezone, cron, routine }) {
  const when = [moment(due, timezone), cron && word("repeats", cron), routine && word("routine")];
  return make("p", text, make("br"), make("span.faint", when.filter(Boolean).join(" · ")));
}

function tool({ name, description, version, shared, code, test }) {
  const about = make("span.faint", ` v${version} · ${word(shared ? "shared" : "private")}`);
  const sources = [code, test].map((source) => make("pre", source.trim()));
  return make("details", make("summary", make("code", name), about), make("p", description), sources);
}

const none = () => make("p.faint", word("none"));
const row = (name, value) => make("div.row", make("span", name), value);

function panel(name, data, build) {
  if (!$(name)) {
    const body = Object.assign(make("div"), { id: name });
    const details = make("details", make("summary", word(name)), body);
    $("panels").append(Object.assign(details, { open: true }));
  }
  redraw($(name), data, build);
}

/** Only when its data has changed, or focus and open parts would be lost. */
function redraw(element, data, build) {
  if (drawnFrom.get(element) === JSON.stringify(data)) return;
  drawnFrom.set(element, JSON.stringify(data));
  element.replaceChildren(...build().filter(Boolean));
}
