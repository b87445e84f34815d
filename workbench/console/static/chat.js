// One open conversation: its messages, sending, and what the bot says unasked.

import { answerParts, fromHistory } from "./answers.js";
import { about, allPages, call } from "./api.js";
import { $, button, make, reporting } from "./dom.js";
import { word } from "./words.js";

const SHOWN_AT_FIRST = 200;

export class Chat {
  #log = make("div");
  #heardUntil = null;
  #unanswered = new Map(); // Each prompt's key, so that sending it again repeats nothing.

  /** `changed` is called after each step and each message. */
  constructor(session, changed) {
    this.session = session;
    this.changed = changed;
    this.readOnly = /^(slack|line):/.test(session);
    $("log").replaceChildren(this.#log);
  }

  async load(last = SHOWN_AT_FIRST) {
    const [messages, inbox] = await Promise.all([
      allPages(about(this.session, "/messages", { last }), "messages"),
      call("GET", about(this.session, "/inbox")),
    ]);
    this.#heardUntil = inbox.messages.at(-1)?.time ?? 0;
    const earlier = button(word("earlier"), reporting(() => this.load(last * 4)));
    const shown = fromHistory(messages, this.session).map(bubble);
    const first = messages.length >= last ? [earlier] : shown.length ? [] : [this.#welcome()];
    this.#log.replaceChildren(...first, ...shown);
    $("log").scrollTop = last === SHOWN_AT_FIRST ? $("log").scrollHeight : 0;
  }

  /** Resolves to whether it was answered. */
  async send(prompt) {
    const draft = { reply: word("thinking"), steps: [] };
    const element = bubble(draft);
    const show = (answer, open) => following(() => element.replaceChildren(...answerParts(answer, open)));
    const watch = ({ step, text }) => {
      draft.reply = text ?? word("thinking");
      if (step) draft.steps.push(step);
      show(draft, true);
      if (step) this.changed();
    };
    this.#add(bubble({ user: prompt }), element);
    $("log").scrollTop = $("log").scrollHeight;
    element.ariaBusy = true;
    const key = this.#unanswered.get(prompt) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
    this.#unanswered.set(prompt, key);
    try {
      const answer = await call("POST", "/chat", { session_id: this.session, prompt }, { watch, key });
      this.#unanswered.delete(prompt);
      show({ ...answer, tokens: answer.usage.total_tokens, trace: { session: this.session, key } });
      return true;
    } catch (error) {
      element.classList.add("failed");
      const trace = /^model_/.test(error.code) && { via: "model", trace: { session: this.session, key } };
      show({ reply: error.message, steps: error.steps ?? draft.steps, ...trace });
      return false;
    } finally {
      element.ariaBusy = false;
      this.changed();
    }
  }

  async listen() {
    if (this.#heardUntil === null) return;
    const { messages } = await call("GET", about(this.session, "/inbox", { after: this.#heardUntil }));
    if (!messages.length) return;
    this.#heardUntil = messages.at(-1).time;
    this.#add(...messages.map(({ text }) => bubble({ reply: text })));
    this.changed();
  }

  #add(...elements) {
    this.#log.querySelector(".welcome")?.remove();
    following(() => this.#log.append(...elements));
  }

  #welcome() {
    const ideas = word("ideas").split("|").map((idea) => button(idea, () => this.send(idea)));
    return make("div.welcome", make("p.faint", word("welcome")), this.readOnly ? [] : ideas);
  }
}

function bubble(said) {
  return "user" in said ? make("div.said.user", said.user) : make("div.said.bot", answerParts(said));
}

/** Keeps the newest in view, unless the reader has scrolled away. */
export function following(change) {
  const log = $("log");
  const atTheEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 60;
  change();
  if (atTheEnd) log.scrollTop = log.scrollHeight;
}
