// Draws the head where the robot says it is, and sends it commands.

import { call, withQuery } from "./api.js";
import { $, button, make } from "./dom.js";
import { clear, report } from "./problems.js";
import { word } from "./words.js";

const STEP_DEGREES = 30;
// An arrow points where the drawn head will turn. It faces us, so ← is its right.
const PAD = {
  "upper right": "↖", up: "↑", "upper left": "↗",
  right: "←", center: "•", left: "→",
  "lower right": "↙", down: "↓", "lower left": "↘",
};
const KEYS = { ArrowLeft: "right", ArrowRight: "left", ArrowUp: "up", ArrowDown: "down" };

export const SIMULATED = "simulated";

let chosen; // Until then, the default one.
let newest = 0;
let moves = Promise.resolve();

/** With no state, the bot could not be asked. */
function draw(state) {
  const { name, online = false, pan, tilt } = state ?? {};
  if (online && !$("robot").classList.contains("online")) clear("robot");
  $("robot").classList.toggle("online", online);
  const named = name ? `${name}: ${word(online ? "online" : "offline")}` : word("turnOn", "ROBOT_NAME");
  const presence = state ? named : word("unknown");
  if ($("presence").textContent !== presence) $("presence").textContent = presence;
  if (state) $("room").classList.toggle("is-watched", name === SIMULATED);
  for (const [axis, degrees] of Object.entries({ pan, tilt })) {
    $(axis).textContent = online ? `${Math.round(degrees) || 0}°` : "–";
    if (online) $("robot").style.setProperty(`--${axis}`, `${degrees}deg`);
    if (online) $("scene").style.setProperty(`--at-${axis}`, degrees);
  }
}

export async function refresh() {
  const mine = ++newest;
  const state = await call("GET", chosen ? withQuery("/robot", { robot: chosen }) : "/robot").catch(() => null);
  if (mine === newest) draw(state);
}

export const setThinking = (isThinking) => $("robot").classList.toggle("is-thinking", isThinking);

function move(direction) {
  const send = async () => {
    try {
      const state = await call("POST", "/robot", { direction, degrees: STEP_DEGREES, robot: chosen });
      newest += 1;
      clear("robot");
      draw(state);
    } catch (error) {
      if (error.status) report("robot", error.message, { detail: error.detail, dismissible: true });
      await refresh();
    }
  };
  moves = moves.then(send); // In order: a second command would interrupt the first.
}

async function offerTheOthers() {
  const { robots = [], default: usual } = await call("GET", "/robots").catch(() => ({}));
  if (robots.length < 2) return;
  $("robots").append(...robots.map(({ name }) => make("option", name)));
  Object.assign($("robots"), { value: usual, hidden: false });
  $("robots").onchange = () => {
    chosen = $("robots").value;
    refresh();
  };
}

export function start() {
  offerTheOthers();
  for (const [direction, arrow] of Object.entries(PAD)) {
    const key = button(`${arrow}\ufe0e`, () => move(direction));
    $("pad").append(Object.assign(key, { title: word(direction), ariaLabel: word(direction) }));
  }
  $("robot").onkeydown = (event) => {
    const modified = event.altKey || event.ctrlKey || event.metaKey || event.shiftKey;
    if (modified || !KEYS[event.key] || event.target === $("robots")) return;
    event.preventDefault();
    if (!event.repeat) move(KEYS[event.key]);
  };
}
