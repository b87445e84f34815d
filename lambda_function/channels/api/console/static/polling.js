// How often the page asks. On AWS each request costs, so a tab that nobody uses there slows down.

import { isLocal } from "./voice.js";

let isFree = false;
isLocal().then((answer) => (isFree = answer));

const HIDDEN_SECONDS = 60;
const RESTING_SECONDS = 30;
const REST_AFTER_MS = 120_000;

const sleepers = new Set();
let usedAt = Date.now();

export const isResting = () => document.hidden || (!isFree && Date.now() - usedAt > REST_AFTER_MS);

function noteUse({ type }) {
  const shouldWake = isResting() || type === "visibilitychange";
  usedAt = Date.now();
  if (shouldWake && !document.hidden) for (const wake of sleepers) wake();
}

for (const type of ["pointerdown", "keydown", "wheel", "visibilitychange"]) {
  document.addEventListener(type, noteUse, { capture: true, passive: true });
}

/** Runs `work` after each pause, and at once when the tab is used again. */
export async function repeat(seconds, work) {
  for (;;) {
    await work();
    const pause = document.hidden ? HIDDEN_SECONDS : isResting() ? RESTING_SECONDS : seconds;
    let wake;
    await new Promise((resolve) => {
      sleepers.add((wake = resolve));
      setTimeout(resolve, pause * 1000);
    });
    sleepers.delete(wake);
  }
}
