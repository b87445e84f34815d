// The bot's HTTP API. The token comes in the address's fragment, and is kept for this tab only.

import { clear, report } from "./problems.js";
import { language, word } from "./words.js";

const STREAM = "application/x-ndjson";
const PATIENCE_MS = 30_000;
const OWN_WORDS = { 401: "noToken", 413: "tooLarge", 429: "tooBusy" };

for (const [name, value] of new URLSearchParams(location.hash.slice(1))) {
  sessionStorage.setItem(name, value);
}
history.replaceState(history.state, "", location.pathname);
addEventListener("hashchange", () => location.reload());

// On the home screen each start is a new tab, so there the token must outlast it.
const tokens = matchMedia("(display-mode: standalone)").matches ? localStorage : sessionStorage;

/** A Japanese keyboard may give full-width letters, and no header can hold those. */
export const asToken = (text = "") => text.normalize("NFKC").replace(/[^!-~]/g, "");
export const keepToken = (text) => (sessionStorage.token = tokens.token = asToken(text));

/** Told when the bot answers again after it has not. */
export const reconnections = new EventTarget();
export let isLost = false;

/** The request may or may not have reached the bot. */
export class Unreachable extends Error {}

/** With `watch`, a local stack tells of each step and of the text so far. */
export async function call(method, path, body, { watch, key, signal, token } = {}) {
  token = asToken(token ?? sessionStorage.token ?? tokens.token);
  const headers = { Authorization: `Bearer ${token}`, "Kubifuri-Language": language };
  const isFile = body instanceof Blob || body instanceof FormData;
  if (body && !isFile) headers["Content-Type"] = "application/json";
  if (key) headers["Idempotency-Key"] = key;
  if (watch) headers.Accept = STREAM;
  const request = { method, headers, body: isFile ? body : body && JSON.stringify(body) };
  const answer = await fetch(path, { ...request, signal: signal ?? AbortSignal.timeout(PATIENCE_MS) })
    .then((response) => read(response, watch))
    .catch(() => null);
  if (!answer || answer.body.error?.code === "unreachable") {
    if (!signal?.aborted) report("connection", word("unreachable"));
    isLost ||= !signal?.aborted;
    throw new Unreachable(word("unreachable"));
  }
  clear("connection");
  if (isLost !== (isLost = false)) reconnections.dispatchEvent(new Event("back"));
  if (answer.status === 200) return answer.body;
  throw refusal(answer.status, answer.body);
}

export function refusal(status, { error = {}, steps }) {
  const { code, message, translated } = error;
  const text = translated ?? word(OWN_WORDS[status] ?? "refused", code ?? status);
  const detail = !translated && !OWN_WORDS[status] && message;
  return Object.assign(new Error(text), { status, code, detail, steps });
}

async function read(response, watch) {
  if (response.headers.get("Content-Type") !== STREAM) {
    return { status: response.status, body: await response.json() };
  }
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ; ) {
    const { value, done } = await reader.read();
    if (done) return null;
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    for (const item of lines.map((line) => JSON.parse(line))) {
      if (item.status) return item;
      watch(item);
    }
  }
}

export const withQuery = (path, query) => `${path}?${new URLSearchParams(query)}`;

export function about(session, part = "", query = {}) {
  return withQuery(`/sessions/-${part}`, { session_id: session, ...query });
}

export async function* pages(path) {
  for (let cursor = ""; cursor !== null; ) {
    const page = await call("GET", `${path}&${new URLSearchParams({ cursor })}`);
    yield page;
    cursor = page.cursor;
  }
}

export async function allMessages(session, query) {
  const found = [];
  for await (const page of pages(about(session, "/messages", query))) found.push(...page.messages);
  return found;
}
