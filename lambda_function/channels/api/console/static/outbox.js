// A conversation's messages on their way. They go one at a time, in order, and outlast a reload.
//
// Each gets its Idempotency-Key when it is written, so sending it again repeats nothing, and the same
// words written again are a new message.

import { Unreachable, call, isLost } from "./api.js";
import { asAttachments, discard } from "./files.js";
import { allOf, keep, recall } from "./kept.js";
import { parse, prepare } from "./markdown.js";
import { chosen } from "./robot.js";
import { send } from "./sending.js";
import { language, word } from "./words.js";

// Later than this, "look left" would come as a surprise, so the person is asked.
const RESENT_WITHIN_MS = 5 * 60_000;
const DOWNLOAD_RETRY_MS = 10_000;

export const sessionsWithUnsent = () => new Set(allOf("unsent").map(({ session }) => session));

export class Outbox {
  #conversation;
  #isSending = false;
  #live = null; // The message that is with the server, and what has come of it so far.

  constructor(conversation) {
    this.#conversation = conversation;
  }

  /** Each is `{session, key, prompt, files, at}`, and has a `failure` if it waits for the person. */
  get messages() {
    const own = allOf("unsent").filter(({ session }) => session === this.#conversation.id);
    return own.sort((a, b) => a.at - b.at);
  }

  get turns() {
    return this.messages.map(({ key, prompt, files, failure, at, after, wasSent }) => {
      const live = this.#live?.key === key && this.#live;
      const isRunning = live || this.#conversation.isRunning(key);
      const status = failure ? "failed" : isRunning ? "running" : wasSent ? "unknown" : "queued";
      return { id: key, key, kind: "said", prompt, files, status, failure, at, after, draft: live && live.draft };
    });
  }

  /** `redo` is "again" or "edit", if it takes the place of the last message. */
  add(prompt, files = [], redo = "") {
    if (/^\/stop$/i.test(prompt)) this.stop().catch(() => {}); // Or it would wait behind the answer.
    const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
    this.#queue({ session: this.#conversation.id, key, prompt, files, redo, robot: chosen });
  }

  get running() {
    return this.turns.find(({ status }) => status === "running");
  }

  async stop() {
    if (this.running) await call("POST", "/console/stop", { session_id: this.#conversation.id, key: this.running.key });
  }

  retry(key) {
    const message = recall("unsent", key);
    if (message) this.#queue(message);
  }

  drop(key) {
    discard(recall("unsent", key)?.files);
    this.takeBack(key);
  }

  /** Leaves its files, for the input. */
  takeBack(key) {
    keep(null, "unsent", key);
    if (this.#live?.key === key) this.#live.request.abort();
  }

  dropWhere(isMeant) {
    for (const { key } of this.messages) if (isMeant(key)) this.drop(key);
  }

  dropFailed() {
    this.dropWhere((key) => recall("unsent", key).failure);
  }

  /** Takes up what a reload or a lost connection has left. Call it after a sync. */
  resume() {
    if (this.#isSending) return;
    for (const message of this.messages) {
      const { key, at, failure } = message;
      const age = Date.now() - at;
      if (!failure && age > RESENT_WITHIN_MS && !this.#conversation.isRunning(key)) {
        this.#fail(message, { message: word("notAnswered") });
      } else if (failure?.code === "model_downloading" && age > DOWNLOAD_RETRY_MS && age < RESENT_WITHIN_MS) {
        this.retry(key);
      }
    }
    this.#sendAll();
  }

  #queue(message) {
    const at = Math.max(Date.now(), ...this.messages.map((each) => each.at + 1));
    keep({ ...message, at, failure: undefined }, "unsent", message.key);
    this.#sendAll();
    this.#conversation.changed();
  }

  async #sendAll() {
    if (this.#isSending) return;
    this.#isSending = true;
    let next;
    while ((next = this.messages.find(({ failure }) => !failure)) && (await this.#send(next)));
    this.#isSending = false;
  }

  /** Resolves to whether the next may go. */
  async #send(message) {
    const { key, prompt, files = [], session, redo, robot } = message;
    const conversation = this.#conversation;
    const after = conversation.lastId;
    const live = (this.#live = { key, request: new AbortController(), draft: { tree: [], steps: [] } });
    conversation.changed();
    try {
      const options = { key, watch: this.#watcher(live.draft), signal: live.request.signal };
      const attachments = files.length ? await asAttachments(files) : undefined;
      const sender = { console: true, language, timezone: Intl.DateTimeFormat().resolvedOptions().timeZone };
      // From now on it may have arrived, so it cannot be taken back until the bot has said.
      if (navigator.onLine && !isLost && recall("unsent", key)) keep({ ...message, wasSent: true }, "unsent", key);
      const answer = await send({ session_id: session, prompt, attachments, redo, robot, ...sender }, options);
      await conversation.answered(message, answer, after);
      this.drop(key);
    } catch (error) {
      if (live.request.signal.aborted) return true;
      if (error instanceof Unreachable || error.code === "in_progress") return false;
      await prepare([error.message]).catch(() => {});
      this.#fail(message, error);
      conversation.sync({ overview: true }).catch(() => {}); // A step may have changed something.
    } finally {
      this.#live = null;
      conversation.changed();
    }
    return true;
  }

  #fail(message, { message: text, code, detail, steps }) {
    if (!recall("unsent", message.key)) return; // Another tab has seen it answered.
    const failure = { text, code, detail, steps };
    keep({ ...message, failure, wasSent: false, after: this.#conversation.lastId }, "unsent", message.key);
  }

  /** Text comes faster than it can be parsed, so only the newest is. */
  #watcher(draft) {
    let newest = "";
    let parsing = Promise.resolve();
    return ({ step, text = "" }) => {
      if (step) draft.steps.push(step);
      newest = text;
      parsing = parsing.then(async () => {
        if (text !== newest) return;
        [draft.tree] = text ? await parse([text]).catch(() => [[text]]) : [[]];
        this.#conversation.changed();
      });
    };
  }
}
