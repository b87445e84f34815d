// What the bot holds for the open conversation, at the side.

import { drawAccess } from "./access.js";
import { call } from "./api.js";
import { $, button, make, reconcile, scrolling } from "./dom.js";
import { attempt } from "./problems.js";
import { eventTime, schedule } from "./times.js";
import { number, word } from "./words.js";

const THE_DAY = ["reminders", "lists", "events"]; // These stand above the room.
const OPEN_AT_FIRST = [...THE_DAY, "memory"];

export function draw(conversation) {
  $("panels").hidden = $("other-panels").hidden = !conversation.overview;
  if (!conversation.overview) return;
  const { summary, facts, reminders, tools, usage, features, past_facts: past = [], documents = [] } = conversation.overview;
  const { lists = [], events = [] } = conversation.overview;
  const removable = (from, item, question, ...content) => {
    const remove = async () => {
      await call("POST", "/console/remove", { session_id: conversation.id, from, item });
      await conversation.sync({ overview: true });
    };
    const cross = button("×", () => confirm(question) && attempt("remove", remove), ".icon");
    return make("div.item", make("div", content), Object.assign(cross, { ariaLabel: question, title: question }));
  };
  const panel = (name, data, build) => reconcile(body(name), [[conversation.id, data, () => orNone(build())]]);

  const timed = reminders.map((each) => ({ ...each, when: schedule(each) }));
  panel("reminders", timed, () =>
    timed.map(({ id, text, routine, when }) => {
      const about = make("div.faint", [when, routine && word("routine")].filter(Boolean).join(" · "));
      return removable("reminders", id, word("cancelReminder", text), text, about);
    }),
  );
  const listItem = (list, { id, text, done }) => {
    const box = Object.assign(make("input"), { type: "checkbox", checked: done, ariaLabel: word("tickItem", text) });
    box.disabled = done || conversation.isReadOnly;
    box.onchange = () => {
      box.disabled = true;
      conversation.outbox.add(`/tick ${list}: ${text}`);
    };
    return removable("lists", id, word("removeItem", text), make("label", box, make(done ? "s.faint" : "span", text)));
  };
  panel("lists", lists, () =>
    lists.flatMap(({ name, whose, items }) => [
      make("p", make("b", ["shopping", "todo"].includes(name) ? word(name) : name), privately(whose)),
      ...items.map((item) => listItem(name, item)),
    ]),
  );
  const dated = events.map((each) => ({ ...each, when: eventTime(each) }));
  panel("events", dated, () =>
    dated.map(({ id, title, place, whose, when }) => {
      const about = make("div.faint", [when, place].filter(Boolean).join(" · "));
      return removable("events", id, word("cancelReminder", title), title, privately(whose), about);
    }),
  );
  panel("memory", [summary, facts, past], () => [
    ...facts.map((fact) => removable("facts", fact, word("forgetFact", fact), fact)),
    ...past.map((fact) => removable("past_facts", fact, word("forgetFact", fact), make("span.faint", fact))),
    summary && make("p.faint", summary),
  ]);
  panel("documents", documents, () =>
    documents.map(({ id, name }) => removable("documents", id, word("removeDocument", name), name)),
  );
  panel("tools", tools, () => tools.map(tool));
  const access = body("access");
  access.parentElement.ontoggle = ({ target }) => target.open && attempt("load", () => drawAccess(access));
  panel("usage", usage, () =>
    Object.entries(usage).map(([name, { used, limit, unit }]) => {
      const shown = unit ? (dollars) => `US$${dollars.toFixed(2)}` : number;
      return row(word(name), make("span", `${shown(used)} / ${shown(limit)}`));
    }),
  );
  panel("features", features, () =>
    features.map(({ name, on, setting }) =>
      row(word(name), on ? make("span.on", word("on")) : make("span.faint", word("turnOn", setting))),
    ),
  );
}

function tool({ name, description, version, shared, code, test }) {
  const about = make("span.faint", ` v${version} · ${word(shared ? "shared" : "private")}`);
  const sources = [code, test].map((source) => scrolling("pre", source.trim()));
  return make("details", make("summary", make("code", name), about), make("p", description), sources);
}

const privately = (whose) => whose === "own" && make("span.faint", ` · ${word("own")}`);
const orNone = (parts) => make("div", parts.some(Boolean) ? parts : make("p.faint", word("none")));
const row = (name, value) => make("div.row", make("span", name), value);

function body(name) {
  if (!$(name)) {
    const details = make("details", make("summary", word(name)), Object.assign(make("div"), { id: name }));
    if (THE_DAY.includes(name)) Object.assign(details.lastChild, { tabIndex: 0, role: "group", ariaLabel: word(name) });
    $(THE_DAY.includes(name) ? "panels" : "other-panels").append(Object.assign(details, { open: OPEN_AT_FIRST.includes(name) }));
  }
  return $(name);
}
