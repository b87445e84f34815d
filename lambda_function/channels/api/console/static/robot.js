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

// Pan, then tilt, from where the head points. The bot does not know an owner's own gestures' shapes.
const GESTURES = {
  nod: [[0, 20], [0, -10], [0, 20]],
  shake: [[-25, 0], [25, 0], [-25, 0]],
  look_around: [[-60, -10], [60, -10]],
};
const OTHER_GESTURE = [[-15, 12], [15, 12], [0, -12]];

export let chosen = sessionStorage.robot; // With none, the default one.
export const isForAnother = () => Boolean(chosen) && chosen !== SIMULATED;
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

export function gesture(name) {
  const [pan, tilt] = ["--pan", "--tilt"].map((axis) => parseFloat($("robot").style.getPropertyValue(axis)) || 0);
  const frames = [[0, 0], ...(GESTURES[name] ?? OTHER_GESTURE), [0, 0]];
  const poses = frames.map(([x, y]) => ({ "--pan": `${pan + x}deg`, "--tilt": `${tilt + 2 * y}deg`, easing: "ease-in-out" }));
  $("robot").animate(poses, { id: name, duration: name === "look_around" ? 2400 : 1300 });
}

function move(direction) {
  const robot = chosen;
  const send = async () => {
    try {
      if (robot !== chosen) return; // It was meant for one that is no longer in view.
      const state = await call("POST", "/robot", { direction, degrees: STEP_DEGREES, robot });
      if (robot !== chosen) return;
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

export async function offerTheOthers() {
  const { robots, default: usual } = await call("GET", "/robots").catch(() => ({}));
  if (!robots) return;
  if (!robots.some(({ name }) => name === chosen)) chosen = undefined;
  $("robots").replaceChildren(...robots.map(({ name }) => make("option", name)));
  Object.assign($("robots"), { value: chosen ?? usual, hidden: robots.length < 2 });
  $("robots").onchange = () => {
    chosen = sessionStorage.robot = $("robots").value;
    moves = Promise.resolve();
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
