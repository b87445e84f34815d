// The microphone button, and the simulated robot's voice. A deployed stack has neither.

import { call } from "./api.js";
import { $ } from "./dom.js";
import { record } from "./microphone.js";
import { clear, report } from "./problems.js";
import { isForAnother } from "./robot.js";
import { word } from "./words.js";

const BUSY_SECONDS = 0.15;
const IDLE_SECONDS = 1.5;

let knowWhere;
const where = new Promise((resolve) => (knowWhere = resolve));
/** Resolves once the bot has said whether it runs on a computer of the owner's. */
export const isLocal = () => where;

let context = null; // It is mute until the person has pressed something.
let heard = Promise.resolve(); // Pending while the microphone is open.
let onText = null;
let recording = null;
let uploads = 0;
let voice = null;
let isAbsent = false;
let played; // The number of the last sound that was taken.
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
  const isMute = sources.size && context.state !== "running";
  const text = fetching ? word("fetchingVoice") : recording ? word("listening") : isMute ? word("mute") : (sentence ?? "");
  if ($("caption").textContent !== text) $("caption").textContent = text;
}

function silence() {
  for (const source of sources) source.stop();
}

async function play(fetched) {
  const { wav } = await fetched;
  await heard;
  if (!wav) return;
  context ??= new AudioContext();
  const buffer = await context.decodeAudioData(Uint8Array.from(atob(wav), (each) => each.charCodeAt(0)).buffer);
  const source = new AudioBufferSourceNode(context, { buffer });
  source.connect(context.destination);
  sources.add(source);
  source.start();
  draw();
  await new Promise((resolve) => (source.onended = resolve));
  sources.delete(source);
}

async function refresh() {
  const before = voice?.sentence;
  try {
    ({ voice } = await call("GET", "/local/state"));
    knowWhere(true);
  } catch (error) {
    if (error.status) knowWhere(false);
    isAbsent = [401, 404].includes(error.status);
    voice = null;
  }
  if (voice?.sentence && voice.sentence !== before) onSpeech();
  if (!voice?.sounds.length) silence(); // It has been cut off.
  if (voice) played ??= voice.sentence ? 0 : (voice.sounds.at(-1) ?? 0);
  for (const number of voice?.sounds.filter((each) => each > played) ?? []) {
    played = number;
    const fetched = call("GET", `/local/sounds/${number}`).catch(() => ({}));
    playing = playing.then(() => play(fetched)).catch(() => {});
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
  const sound = await (heard = record(context, recording.signal, showLevel).catch(() => undefined));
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
    const patiently = { signal: new AbortController().signal };
    const { text } = await (isForAnother() ? transcribe(sound, patiently) : call("POST", "/local/hear", sound, patiently));
    await refresh();
    if (text) await (isForAnother() ? onText(text) : openTheRoom());
    if (!text) report("voice", word("heardNothing"), { dismissible: true });
    else if (voice?.failure) report("voice", word("noVoice"), { detail: voice.failure, dismissible: true });
  } catch (error) {
    if (error.status) report("voice", error.message, { detail: error.detail, dismissible: true });
  }
  uploads -= 1;
}

function transcribe(sound, options) {
  const form = new FormData();
  form.append("file", sound, "sound.webm");
  return call("POST", "/local/v1/audio/transcriptions", form, options);
}

/** While another robot is chosen, what is said goes to `write`, as if it had been typed. */
export async function start(openTheRoom, catchUp, write) {
  [onSpeech, onText] = [catchUp, write];
  for (const type of ["pointerup", "keydown"]) document.addEventListener(type, () => context?.resume().then(draw));
  $("mic").onclick = () => (recording ? recording.abort() : listen(openTheRoom));
  while (!isAbsent) {
    if (!document.hidden || context || played === undefined) await refresh();
    const isBusy = uploads || (voice && voice.activity !== "idle");
    await new Promise((resolve) => setTimeout((wake = resolve), 1000 * (isBusy ? BUSY_SECONDS : IDLE_SECONDS)));
  }
}
