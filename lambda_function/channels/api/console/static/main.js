// Wires the page together: which conversation is open, what is drawn, and what is asked how often.

import { about, allMessages, call, keepToken, reconnections } from "./api.js";
import * as composer from "./composer.js";
import { Conversation } from "./conversation.js";
import { $, save } from "./dom.js";
import { discard } from "./files.js";
import * as list from "./list.js";
import * as log from "./log.js";
import { sessionsWithUnsent } from "./outbox.js";
import * as panels from "./panels.js";
import { isResting, repeat } from "./polling.js";
import { attempt, clear, report } from "./problems.js";
import * as robot from "./robot.js";
import * as room from "./room.js";
import * as voice from "./voice.js";
import * as waiting from "./waiting.js";
import { language, translatePage, word } from "./words.js";

const conversations = new Map();
let current;
let lastSteps = "";
let lastShown; // The open conversation's last turn, once it has loaded.
let searching;

const isRunning = ({ status }) => status === "running";

function conversationOf(id) {
  if (!conversations.has(id)) conversations.set(id, new Conversation(id, draw));
  return conversations.get(id);
}

function draw() {
  const { turns } = current;
  log.draw(current, composer.edit);
  waiting.draw(current);
  panels.draw(current);
  list.draw(current, open);
  $("title").textContent = list.titleOf(current.id);
  $("halt").hidden = !current.outbox.running;
  $("rename").disabled = !list.timeOf(current.id);
  drawGestures(turns.findLast(({ id }) => id === current.lastId));
  robot.setThinking(turns.some(isRunning));
  const steps = `${current.lastId} ${turns.map(({ draft }) => draft?.steps?.length || "").join("")}`;
  if (lastSteps !== (lastSteps = steps)) robot.refresh(); // Any of them may have turned the head.
}

function drawGestures(last) {
  const isNew = lastShown && lastShown !== last?.id;
  lastShown = current.isLoaded && (last?.id ?? "none");
  const steps = (isNew && last?.answer?.steps) || [];
  for (const { tool, args, ok } of steps) if (ok && tool === "gesture") robot.gesture(args.name);
}

/** Each is an entry in the browser's history, so that Back returns to the one before. */
function open(id) {
  if (history.state?.id !== id) history[current ? "pushState" : "replaceState"]({ id }, "");
  sessionStorage.session = id;
  lastShown = undefined;
  current = conversationOf(id);
  clear("sync");
  show("chat");
  draw();
  composer.open(current);
  checking("sync", () => syncAndResume(current));
}

function openTheRoom() {
  const id = `robot:${robot.SIMULATED}`;
  if (current.id !== id) open(id);
}

/** On a narrow screen, one of `chat`, `list` and `more` is in sight. */
function show(view) {
  document.body.dataset.view = view;
  for (const name of ["list", "more"]) $(name).ariaExpanded = view === name;
}

async function download({ id }) {
  save(`${id}.json`, new Blob([JSON.stringify(await allMessages(id), null, 2)], { type: "application/json" }));
}

async function rename({ id }) {
  const title = prompt(word("rename"), list.titleOf(id));
  if (title === null) return;
  await call("POST", "/console/title", { session_id: id, title });
  await syncList();
}

async function signIn(token) {
  try {
    await call("GET", "/version", null, { token });
    keepToken(token);
    location.reload();
  } catch (error) {
    if (error.status) report("token", word([401, 403].includes(error.status) ? "wrongToken" : "refused", error.code));
  }
}

async function erase(conversation) {
  const { text } = await call("GET", about(conversation.id, "/records", { language }));
  if (!confirm(`${word("confirmErase", list.titleOf(conversation.id))}\n\n${text}`)) return;
  await call("DELETE", about(conversation.id));
  conversation.outbox.dropWhere(() => true);
  discard(conversation.files);
  Object.assign(conversation, { draft: "", files: [] });
  await Promise.allSettled([conversation.sync(), list.sync()]);
  if (conversation === current) open(current.id);
}

async function syncAndResume(conversation) {
  await conversation.sync();
  conversation.outbox.resume();
}

function syncAllInUse() {
  const ids = [...sessionsWithUnsent()].filter((id) =>
    conversationOf(id).outbox.messages.some(({ failure }) => !failure),
  );
  const mayHaveChanged = list.timeOf(current.id) > current.time || current.turns.some(isRunning);
  if (!isResting() || (!document.hidden && mayHaveChanged)) ids.push(current.id);
  return Promise.all([...new Set(ids)].map(conversationOf).map(syncAndResume));
}

async function syncList() {
  await list.sync(current);
  draw();
  if (isResting() && !document.hidden) await syncAllInUse();
}

/** Shows a refusal for as long as it lasts. A lost connection is reported where it is noticed. */
async function checking(cause, work) {
  try {
    await work();
    clear(cause);
  } catch (error) {
    const text = error.status === 404 ? word("olderStack") : error.message;
    if ([401, 403].includes(error.status)) $("sign-in").hidden = false;
    if (error.status) report(cause, text, { detail: error.detail });
  }
}

translatePage();
robot.start();
room.start(robot.refresh);
composer.start();
$("new").onclick = () => open(`chat-${Date.now().toString(36)}`);
$("export").onclick = () => attempt("export", () => download(current));
$("erase").onclick = () => attempt("erase", () => erase(current));
for (const name of ["list", "more"]) {
  $(name).onclick = () => show(document.body.dataset.view === name ? "chat" : name);
}
$("sign-in").onsubmit = (event) => {
  event.preventDefault();
  signIn($("token").value);
};
$("rename").onclick = () => attempt("rename", () => rename(current));
$("halt").onclick = () => attempt("halt", () => current.outbox.stop());
$("find").placeholder = word("find");
$("find").oninput = () => {
  clearTimeout(searching);
  searching = setTimeout(() => attempt("load", () => list.search($("find").value.trim(), draw)), 300);
};
$("viewer").onclick = ({ target }) => target === $("viewer") && $("viewer").close();
addEventListener("popstate", ({ state }) => state?.id && open(state.id));
reconnections.addEventListener("back", () => {
  robot.offerTheOthers();
  room.start(robot.refresh);
});
open(sessionStorage.session || "default");
const catchUp = () => Promise.all([robot.refresh(), checking("sync", syncAllInUse)]);
voice.start(openTheRoom, catchUp, (text) => current.outbox.add(text.replace(/^\/+/, "")));
repeat(2, () => checking("sync", syncAllInUse));
repeat(3, () => checking("list", syncList));
repeat(3, () => isResting() || robot.refresh()); // The function waits for the robot, which is dear.
