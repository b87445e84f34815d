// The microphone button, and the simulated robot's voice. A deployed stack has neither.

import { call } from "./api.js";
import { $ } from "./dom.js";
import { record } from "./microphone.js";
import { clear, report } from "./problems.js";
import { word } from "./words.js";

const BUSY_SECONDS = 0.15;
const IDLE_SECONDS = 1.5;

export let isLocal = false;

let context = null; // A page may make sound only after a click.
let recording = null;
let uploads = 0;
let voice = null;
let isAbsent = false;
let played = 0;
let playing = Promise.resolve();
const sources = new Set();
let wake = () => {};
let onSpeech = () => {};

function draw() {
  const activity = recording ? "listening" : uploads ? "thinking" : (voice?.activity ?? "idle");
  const { fetching, sentence } = voice ?? {};
  $("robot").dataset.activity = activity;
  $("mic").hidden = !voice;
  $("mic").ariaPressed = Boolean(recording);
  $("fetching").hidden = !fetching;
  if (fetching?.share == null) $("fetching").removeAttribute("value");
  else $("fetching").value = fetching.share;
  const text = fetching ? word("fetchingVoice") : recording ? word("listening") : (sentence ?? "");
  if ($("caption").textContent !== text) $("caption").textContent = text;
}

function silence() {
  for (const source of sources) source.stop();
}

async function play(number) {
  const { wav } = await call("GET", `/local/sounds/${number}`);
  if (!wav || recording) return;
  const buffer = await context.decodeAudioData(Uint8Array.from(atob(wav), (each) => each.charCodeAt(0)).buffer);
  const source = new AudioBufferSourceNode(context, { buffer });
  source.connect(context.destination);
  sources.add(source);
  source.start();
  await new Promise((resolve) => (source.onended = resolve));
  sources.delete(source);
}

async function refresh() {
  const before = voice?.sentence;
  try {
    ({ voice } = await call("GET", "/local/state"));
    isLocal = true;
  } catch (error) {
    isAbsent = [401, 404].includes(error.status);
    voice = null;
  }
  if (voice?.sentence && voice.sentence !== before) onSpeech();
  if (!voice?.sounds.length) silence(); // It has been cut off.
  for (const number of voice?.sounds.filter((each) => each > played) ?? []) {
    played = number;
    if (context) playing = playing.then(() => play(number)).catch(() => {});
  }
  draw();
}

async function listen(openTheRoom) {
  context ??= new AudioContext();
  recording = new AbortController();
  clear("voice");
  silence();
  draw();
  call("POST", "/local/hush").catch(() => {});
  const showLevel = (level) => $("robot").style.setProperty("--level", Math.min(1, level * 8));
  const sound = await record(context, recording.signal, showLevel).catch(() => undefined);
  recording = null;
  if (sound) await send(sound, openTheRoom);
  else report("voice", word(sound === null ? "heardNothing" : "noMicrophone"), { dismissible: true });
  draw();
}

async function send(sound, openTheRoom) {
  uploads += 1;
  wake();
  try {
    // With no time limit: the first use downloads the models.
    const { text } = await call("POST", "/local/hear", sound, { signal: new AbortController().signal });
    await refresh();
    if (text) await openTheRoom();
    if (!text) report("voice", word("heardNothing"), { dismissible: true });
    else if (voice?.failure) report("voice", word("noVoice"), { detail: voice.failure, dismissible: true });
  } catch (error) {
    if (error.status) report("voice", error.message, { detail: error.detail, dismissible: true });
  }
  uploads -= 1;
}

export async function start(openTheRoom, catchUp) {
  onSpeech = catchUp;
  $("mic").onclick = () => (recording ? recording.abort() : listen(openTheRoom));
  while (!isAbsent) {
    if (!document.hidden || context) await refresh();
    const isBusy = uploads || (voice && voice.activity !== "idle");
    await new Promise((resolve) => setTimeout((wake = resolve), 1000 * (isBusy ? BUSY_SECONDS : IDLE_SECONDS)));
  }
}
