// Draws the head where the robot says it is, and sends it commands.

import { call } from "./api.js";
import { $, button, complain, reporting } from "./dom.js";
import { word } from "./words.js";

const STEP_DEGREES = 30;
// An arrow points where the drawn head will turn. It faces us, so ← is its right.
const PAD = {
  "upper right": "↖", up: "↑", "upper left": "↗",
  right: "←", center: "•", left: "→",
  "lower right": "↙", down: "↓", "lower left": "↘",
};
const KEYS = { ArrowLeft: "right", ArrowRight: "left", ArrowUp: "up", ArrowDown: "down" };

let newest = 0;
let moves = Promise.resolve();

function draw({ name, online, pan, tilt }) {
  $("robot").classList.toggle("online", online);
  const state = word(online ? "online" : "offline");
  const presence = name ? `${name}: ${state}` : word("turnOn", "ROBOT_NAME");
  if ($("presence").textContent !== presence) $("presence").textContent = presence;
  for (const [axis, degrees] of Object.entries({ pan, tilt })) {
    $(axis).textContent = online ? `${Math.round(degrees) || 0}°` : "–";
    if (online) $("robot").style.setProperty(`--${axis}`, `${degrees}deg`);
  }
}

export async function refresh() {
  const mine = ++newest;
  const state = await call("GET", "/robot").catch(() => ({ name: word("robot"), online: false }));
  if (mine === newest) draw(state);
}

function move(direction) {
  const send = async () => {
    const state = await call("POST", "/robot", { direction, degrees: STEP_DEGREES });
    newest += 1;
    complain("");
    draw(state);
  };
  moves = moves.then(reporting(send)); // In order: a second command would interrupt the first.
}

export function start() {
  for (const [direction, arrow] of Object.entries(PAD)) {
    const key = button(`${arrow}\ufe0e`, () => move(direction));
    $("pad").append(Object.assign(key, { title: word(direction), ariaLabel: word(direction) }));
  }
  addEventListener("keydown", (event) => {
    const elsewhere = event.target !== document.body && !$("robot").contains(event.target);
    const modified = event.altKey || event.ctrlKey || event.metaKey || event.shiftKey;
    if (elsewhere || modified || !KEYS[event.key]) return;
    event.preventDefault();
    if (!event.repeat) move(KEYS[event.key]);
  });
}
