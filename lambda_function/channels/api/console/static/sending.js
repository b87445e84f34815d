// Sends one message, and tells of its steps and text as they come.
//
// A stack on this computer streams them. On AWS the worker answers, and the page asks how far it is.

import { call, refusal, withQuery } from "./api.js";
import { isLocal } from "./voice.js";

const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 1000;

export async function send(body, { key, watch, signal }) {
  if (await isLocal()) return call("POST", "/chat", body, { key, watch, signal });
  const { id } = await call("POST", "/console/messages", body, { key, signal });
  const place = withQuery("/console/messages", { session_id: body.session_id, id });
  for (let pause = FIRST_PAUSE_MS, told = 0; ; pause = Math.min(1.3 * pause, LONGEST_PAUSE_MS)) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    signal.throwIfAborted();
    const { status, body: answer, steps = [], text } = await call("GET", place);
    if (status === 200) return answer;
    if (status) throw refusal(status, answer);
    for (; told < steps.length; told += 1) watch({ step: steps[told] });
    if (text) watch({ text });
  }
}
