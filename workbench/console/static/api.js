// The bot's HTTP API. The token comes in the address's fragment, and is kept for this tab only.

import { word } from "./words.js";

const STREAM = "application/x-ndjson";

for (const [name, value] of new URLSearchParams(location.hash.slice(1))) {
  sessionStorage.setItem(name, value);
}
history.replaceState(null, "", location.pathname);
addEventListener("hashchange", () => location.reload());

/** With `watch`, a local stack tells of each step and of the text so far. */
export async function call(method, path, body, { watch, key } = {}) {
  const headers = { Authorization: `Bearer ${sessionStorage.token ?? ""}` };
  if (body) headers["Content-Type"] = "application/json";
  if (key) headers["Idempotency-Key"] = key;
  if (watch) headers.Accept = STREAM;
  let answer;
  try {
    const response = await fetch(path, { method, headers, body: body && JSON.stringify(body) });
    const streamed = response.headers.get("Content-Type") === STREAM;
    answer = streamed
      ? await follow(response, watch)
      : { status: response.status, body: await response.json() };
  } catch {
    throw new Error(word("unreachable"));
  }
  if (answer.status === 200) return answer.body;
  const message = answer.status === 401 ? word("noToken") : answer.body.error?.message;
  const facts = { status: answer.status, code: answer.body.error?.code, steps: answer.body.steps };
  throw Object.assign(new Error(message ?? `HTTP ${answer.status}`), facts);
}

async function follow(response, watch) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ; ) {
    const { value, done } = await reader.read();
    if (done) throw new Error("cut");
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    for (const item of lines.map((line) => JSON.parse(line))) {
      if (item.status) return item;
      watch(item);
    }
  }
}

export function about(session, part = "", query = {}) {
  return `/sessions/-${part}?${new URLSearchParams({ session_id: session, ...query })}`;
}

export async function allPages(path, field) {
  const found = [];
  for (let cursor = ""; cursor !== null; ) {
    const page = await call("GET", `${path}&${new URLSearchParams({ cursor })}`);
    found.push(...page[field]);
    cursor = page.cursor;
  }
  return found;
}
