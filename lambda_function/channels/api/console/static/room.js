// The simulated room: what the camera points at, and a visitor to drag about.

import { call } from "./api.js";
import { $ } from "./dom.js";
import { paintFrom } from "./pictures.js";
import { report } from "./problems.js";
import { word } from "./words.js";

const STEP_DEGREES = 5;
const KEYS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ENTRANCE = { pan: 20, tilt: 0 };
const WATCH_MS = 2500; // How long the head may go on turning after the visitor has stopped.

let room = null;
let visitor = null;
let isSending = false;
let watchUntil = 0;
let refreshHead = async () => {};

function draw() {
  $("visitor").hidden = !visitor;
  $("invite").textContent = word(visitor ? "visitorOut" : "visitorIn");
  if (!visitor) return;
  $("visitor").style.left = `${50 + (100 * visitor.pan) / room.width}%`;
  $("visitor").style.top = `${50 + (100 * visitor.tilt) / room.height}%`;
}

/** Only the newest place is sent, one at a time. */
async function place(where) {
  const within = (degrees, most) => Math.round(Math.max(-most, Math.min(most, degrees)));
  visitor = where && { pan: within(where.pan, 90), tilt: within(where.tilt, room.height / 2 - 10) };
  draw();
  watch();
  if (isSending) return;
  isSending = true;
  try {
    for (let sent; sent !== visitor; ) await call("POST", "/local/visitor", (sent = visitor) ?? {});
  } catch (error) {
    if (error.status) report("robot", error.message, { detail: error.detail, dismissible: true });
  }
  isSending = false;
}

async function watch() {
  const isWatching = watchUntil;
  watchUntil = Date.now() + WATCH_MS;
  if (isWatching) return;
  while (Date.now() < watchUntil) await Promise.all([refreshHead(), new Promise((go) => setTimeout(go, 120))]);
  watchUntil = 0;
}

function drag({ clientX, clientY }) {
  const { left, top, width, height } = $("scene").getBoundingClientRect();
  place({ pan: ((clientX - left) / width - 0.5) * room.width, tilt: ((clientY - top) / height - 0.5) * room.height });
}

/** Shown only for the local stack's simulated robot. */
export async function start(refresh) {
  refreshHead = refresh;
  room = await call("GET", "/local/room").catch(() => null);
  if (room) await paintFrom($("panorama"), room.base64);
  $("room").hidden = !room;
  if (!room) return;
  for (const name of ["width", "height", "view"]) $("scene").style.setProperty(`--${name}`, room[name]);
  visitor = room.visitor;
  draw();
  $("invite").onclick = () => place(visitor ? null : ENTRANCE);
  $("visitor").onpointerdown = ({ pointerId }) => $("visitor").setPointerCapture(pointerId);
  $("visitor").onpointermove = (event) => $("visitor").hasPointerCapture(event.pointerId) && drag(event);
  $("visitor").onkeydown = (event) => {
    if (!KEYS[event.key]) return;
    event.preventDefault();
    const [pan, tilt] = KEYS[event.key];
    place({ pan: visitor.pan + pan * STEP_DEGREES, tilt: visitor.tilt + tilt * STEP_DEGREES });
  };
}
