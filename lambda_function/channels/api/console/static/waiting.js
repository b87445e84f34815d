// What waits for a person, above the input: calls to approve, and the running task.
//
// When the cards change, another button may have come under the pointer. So none of them works until
// the cards have been still, and have not been pressed, for a moment.

import { $, button, make, reconcile, scrolling } from "./dom.js";
import { following } from "./log.js";
import { word } from "./words.js";

const SETTLE_MS = 1200;

let settling = 0;
let isDeciding = false;

export function draw({ id, overview, outbox, isReadOnly }) {
  const { approvals = [], task } = overview ?? {};
  const command = (label, text, kind) => {
    const press = () => {
      const isMeant = !settling && !isDeciding;
      settle();
      if (isMeant) outbox.add(text);
    };
    return !isReadOnly && button(word(label), press, kind);
  };
  const approval = ({ code, shown }) =>
    make(
      "article",
      make("b", word("approval", code)),
      scrolling("pre", shown),
      command("approve", `/approve ${code}`, ".primary"),
      command("deny", `/deny ${code}`),
    );
  const items = approvals.map((each) => [`${id} ${each.code}`, 0, () => approval(each)]);
  if (["running", "waiting"].includes(task?.status)) {
    const goal = () => make("div", make("b", word("task")), ` ${task.goal}`);
    items.unshift([`${id} ${task.id}`, 0, () => make("article", goal(), command("stop", "/stop"))]);
  }
  following(() => reconcile($("waiting"), items) && settle());
  const wasDeciding = isDeciding;
  isDeciding = outbox.messages.some(({ prompt, failure }) => !failure && /^\/(approve|deny) /.test(prompt));
  if (wasDeciding && !isDeciding) settle();
  mark();
}

function settle() {
  clearTimeout(settling);
  settling = setTimeout(() => {
    settling = 0;
    mark();
  }, SETTLE_MS);
  mark();
  return true;
}

function mark() {
  for (const each of $("waiting").querySelectorAll("button")) each.ariaDisabled = settling > 0 || isDeciding;
}
