// Stored messages and the inbox, as one list of turns: `{id, time, kind, prompt, speaker, answer}`.

export function turnsOf(messages, inbox, { isWhole }) {
  const turns = storedTurns(messages);
  const unasked = new Set(turns.filter((turn) => turn.kind !== "said").map((turn) => turn.answer?.reply));
  const start = isWhole ? 0 : turns[0]?.time;
  for (const { id, time, text } of inbox) {
    // A reminder or a task's result is in the history too. A task's progress is not.
    if (time < start || unasked.has(text)) continue;
    // A stored time is cut to the second.
    const later = turns.findIndex((turn) => turn.kind !== "note" && turn.time + 1 > time);
    turns.splice(later < 0 ? turns.length : later, 0, { id, time, kind: "note", answer: { reply: text } });
  }
  return turns;
}

function storedTurns(messages) {
  const turns = [];
  const calls = new Map();
  const ids = new Set();
  let steps = [];
  const begin = (notes, data, fields) => {
    const id = notes.turn && !ids.has(notes.turn) ? notes.turn : data.id && !ids.has(data.id) ? data.id : `#${messages.length - messages.findIndex((each) => each.data === data)}`;
    ids.add(id);
    turns.push({ id, time: Date.parse(notes.time) / 1000 || 0, kind: "said", ...fields });
  };
  for (const { type, data } of messages) {
    const notes = data.additional_kwargs?.kubifuri ?? {};
    const parts = [data.content].flat();
    const text = parts.filter((part) => !part?.quoted).map((part) => part?.text ?? (part?.type ? "" : part)).join("");
    for (const call of data.tool_calls ?? []) calls.set(call.id, call);
    if (type === "tool") {
      const { name = data.name, args = {} } = calls.get(data.tool_call_id) ?? {};
      steps.push({ tool: name, args, result: text, ok: data.status !== "error", ms: notes.ms, sources: notes.sources });
    } else if (type === "human" || data.role === "user") {
      const pictures = [data.additional_kwargs?.kubifuri_pictures ?? []].flat();
      const quotes = parts.filter((part) => part?.quoted && part.text.startsWith("[")).map((part) => part.text);
      const prompt = pictures.length ? text.replace(/( ?\[picture])+$/, "") : text;
      begin(notes, data, { prompt, pictures, quotes, speaker: notes.speaker, kind: notes.scheduled ? "routine" : "said" });
    } else if (text) {
      if (!turns.length || turns.at(-1).answer) begin(notes, data, {});
      const turn = turns.at(-1);
      turn.answer = { reply: text, via: notes.via, tokens: notes.tokens, steps, turn: notes.turn };
      turn.answer.photos = [data.additional_kwargs?.kubifuri_pictures ?? []].flat();
      turn.answer.files = [data.additional_kwargs?.kubifuri_files ?? []].flat().filter((file) => file?.id);
      turn.kind = kindOf(turn);
      steps = [];
    }
  }
  return turns;
}

/** Nobody typed the first message of these turns. Older reminders have no `scheduled` to say so. */
function kindOf({ kind, prompt = "", answer }) {
  if (/^\[.+\]$/.test(prompt) && answer.reply.startsWith("⏰")) return "reminder";
  return answer.via && prompt.startsWith("/task ") ? "task" : kind;
}
