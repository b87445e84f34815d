// The state of one conversation. It draws nothing.
//
// The server is the truth for what was said and what is running. The page adds only the draft, the
// outbox of messages that the server has not been seen to store, and the answers to commands, which
// it never stores.

import { Unreachable, about, allMessages, call, withQuery } from "./api.js";
import { turnsOf } from "./history.js";
import { allOf, keep, recall } from "./kept.js";
import { prepare } from "./markdown.js";
import { Outbox } from "./outbox.js";

const MESSAGES_AT_FIRST = 200;
const OVERVIEW_MS = 15_000;

export const sessionsWithDrafts = () => allOf("draft").map(({ session }) => session);

export class Conversation {
  isLoaded = false;
  hasEarlier = false;
  overview = null;
  time = 0; // Of its last change, by the server's clock.
  // Each tab has its own. The newest is also kept for a reload, until its own tab clears it.
  #draft;
  #files;
  redo = ""; // "edit", while the draft is to take the place of the last message.
  #stored = [];
  #running = [];
  #asides = [];
  #turnIds = new Map(); // Of the messages that were sent from here, by key.
  #replies = new Map(); // To those, as they came. The history lacks the notes that go before one.
  #messageCount = MESSAGES_AT_FIRST;
  #version = "";
  #erasedAt;
  #overviewAt = 0;
  #syncing = Promise.resolve();

  /** `changed` is called whenever there is something new to draw. */
  constructor(id, changed) {
    this.id = id;
    this.changed = changed;
    this.isReadOnly = /^(slack|line):/.test(id);
    this.outbox = new Outbox(this);
    [this.#draft, this.#files] = [recall("draft", id)?.text ?? "", recall("files", id) ?? []];
  }

  get draft() {
    return this.#draft;
  }

  set draft(text) {
    if (text || recall("draft", this.id)?.text === this.#draft) keep(text && { session: this.id, text }, "draft", this.id);
    this.#draft = text;
    if (!text) this.redo = "";
  }

  get files() {
    return this.#files;
  }

  set files(files) {
    if (files.length || this.#files.length) keep(files.length && files, "files", this.id);
    this.#files = files;
  }

  /** All that is to be shown, oldest first. */
  get turns() {
    const keys = new Map([...this.#turnIds].map(([key, id]) => [id, key]));
    const named = (source) => {
      const [id, ...place] = source.trim().split(" ");
      const name = this.overview?.documents?.find((each) => each.id === id)?.name;
      return name ? [name, place.join(" ")].filter(Boolean).join(", ") : [];
    };
    const turns = this.#stored.map((turn) => {
      const key = keys.get(turn.id);
      if (!turn.answer) return { ...turn, key };
      const steps = turn.answer.steps?.map((step) => ({ ...step, sources: step.sources?.flatMap(named) }));
      return { ...turn, key, answer: { ...turn.answer, steps, reply: this.#replies.get(key) ?? turn.answer.reply } };
    });
    const [failed, unsent] = [true, false].map((is) => this.outbox.turns.filter(({ failure }) => Boolean(failure) === is));
    for (const aside of [...this.#asides, ...failed].sort((a, b) => b.at - a.at)) {
      turns.splice(turns.findIndex((turn) => turn.id === aside.after) + 1, 0, aside);
    }
    const stored = new Set(this.#stored.map((turn) => turn.id));
    const others = this.#running.filter(({ turn }) => !stored.has(turn) && !keys.has(turn));
    const running = others.map(({ turn, scheduled, ...said }) => ({
      ...said,
      id: turn,
      kind: scheduled ? "routine" : "said",
      status: "running",
    }));
    return [...turns, ...running, ...unsent];
  }

  get lastId() {
    return this.#stored.at(-1)?.id;
  }

  isRunning(key) {
    return this.#running.some(({ turn }) => turn === this.#turnIds.get(key));
  }

  /** Asks the server. Calls take turns, so an older answer never replaces a newer one. */
  sync({ overview = false } = {}) {
    const done = this.#syncing.then(() => this.#read(overview)).finally(this.changed);
    this.#syncing = done.catch(() => {});
    return done;
  }

  showEarlier() {
    this.#messageCount *= 4;
    this.#version = "";
    return this.sync();
  }

  /** Takes an answer, and shows it itself for as long as the history does not have it. */
  async answered({ key, prompt, at }, answer, after) {
    await prepare([answer.reply]).then(() => this.#replies.set(key, answer.reply), () => {});
    await this.sync({ overview: true }).catch(() => {});
    if (this.#isStored(key)) return;
    const shown = { ...answer, tokens: answer.usage.total_tokens, photos: answer.photos?.map(({ name }) => name) };
    delete shown.files; // Only a stored turn has any.
    this.#asides.push({ id: key, key, kind: "said", prompt, answer: shown, after, at });
  }

  async #read(wantsOverview) {
    const state = await this.#readState().catch((error) => {
      if (error instanceof Unreachable) this.#running = []; // It may have died with the server.
      throw error;
    });
    const isNew = state.version !== this.#version;
    if (isNew) await this.#readHistory();
    if (this.isLoaded && state.erased_at > this.#erasedAt) {
      this.#asides = [];
      this.outbox.dropFailed();
    }
    this.#asides = this.#asides.filter(({ key }) => !this.#isStored(key));
    this.outbox.dropWhere((key) => this.#isStored(key));
    [this.#running, this.#version, this.#erasedAt] = [state.running, state.version, state.erased_at];
    Object.assign(this, { time: state.time, isLoaded: true });
    if (isNew || wantsOverview || Date.now() - this.#overviewAt > OVERVIEW_MS) {
      this.#overviewAt = 0; // So that it is asked for again, if this fails.
      this.changed();
      this.overview = await call("GET", about(this.id, "/overview", { console: 1 }));
      this.#overviewAt = Date.now();
    }
  }

  async #readState() {
    const query = { session_id: this.id, keys: this.#unknownKeys() };
    const state = await call("GET", withQuery("/console/state", query));
    for (const [key, id] of Object.entries(state.turns)) this.#turnIds.set(key, id);
    return state;
  }

  async #readHistory() {
    const last = this.#messageCount;
    // The inbox first: what is in both was put into the history before it.
    const inbox = await call("GET", about(this.id, "/inbox"));
    const messages = await allMessages(this.id, { last });
    const turns = turnsOf(messages, inbox.messages, { isWhole: messages.length < last });
    await prepare(turns.map((turn) => turn.answer?.reply ?? ""));
    if (this.#unknownKeys().length) await this.#readState(); // Or a quick one would show twice.
    [this.#stored, this.hasEarlier] = [turns, messages.length >= last];
  }

  #unknownKeys() {
    const own = [...this.outbox.messages, ...this.#asides].map(({ key }) => key);
    return own.filter((key) => !this.#turnIds.has(key));
  }

  #isStored(key) {
    return this.#stored.some((turn) => turn.id === this.#turnIds.get(key));
  }
}
