// Who and what can reach the bot: people, tokens and hooks. It is fetched when its panel is opened.

import { call } from "./api.js";
import { button, make } from "./dom.js";
import { attempt } from "./problems.js";
import { word } from "./words.js";

export async function drawAccess(place) {
  const paths = ["/console/people", "/tokens", "/hooks"];
  const [{ waiting, people }, { tokens }, { hooks }] = await Promise.all(paths.map((path) => call("GET", path)));
  const doing = (cause, work) => () =>
    attempt(cause, async () => {
      const told = await work();
      await drawAccess(place);
      if (told?.reply) place.prepend(Object.assign(make("p", told.reply.replaceAll("`", "")), { role: "status" }));
    });
  const command = (prompt) => call("POST", "/chat", { session_id: "people", prompt, console: true });
  const item = (name, about, action) => make("div.item", make("div", name, make("div.faint", about)), action);
  const cross = (name, work) => {
    const question = word("revoke", name);
    const remove = () => confirm(question) && doing("remove", work)();
    return Object.assign(button("×", remove, ".icon"), { ariaLabel: question, title: question });
  };
  const group = (title, items) => [make("p", make("b", word(title))), items.length ? items : make("p.faint", word("none"))];
  const asking = waiting.map(({ id, name, code }) =>
    item(name || id, code, button(word("letIn"), doing("allow", () => command(`/allow ${code}`)))),
  );
  const known = people.map(({ id, name, role }) =>
    item(name || id, word(role), cross(name || id, () => command(`/people remove ${id}`))),
  );
  const all = [
    group("people", [...asking, ...known]),
    group("tokenList", tokens.map(({ id, name, role }) => item(name, word(role), cross(name, () => call("DELETE", `/tokens/${id}`))))),
    group("hooks", hooks.map(({ id, session_id: chat, prompt }) => item(chat, prompt, cross(chat, () => call("DELETE", `/hooks/${id}`))))),
  ];
  place.replaceChildren(...all.flat(Infinity));
}
