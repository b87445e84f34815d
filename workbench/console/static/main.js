// Wires the page together, and keeps track of which conversation is open.

import { about, allPages, call } from "./api.js";
import { Chat } from "./chat.js";
import { $, complain, make, repeat, reporting } from "./dom.js";
import * as panels from "./panels.js";
import * as robot from "./robot.js";
import { translatePage, word } from "./words.js";

const COMPOSING = 229; // Safari ends a conversion before it sends the Enter that confirmed it.

let chat;
let newestOverview = 0;

async function refreshOverview() {
  const mine = ++newestOverview;
  const overview = await call("GET", about(chat.session, "/overview"));
  if (mine === newestOverview) panels.show(overview, !chat.readOnly && ((command) => chat.send(command)));
}

const refresh = () => Promise.all([robot.refresh(), refreshOverview()]);

async function open(session) {
  sessionStorage.session = session;
  chat = new Chat(session, reporting(refresh));
  complain("");
  $("prompt").placeholder = word(chat.readOnly ? "readOnly" : "message");
  $("prompt").disabled = $("send").disabled = true;
  await chat.load();
  $("prompt").disabled = $("send").disabled = chat.readOnly;
  if (matchMedia("(hover: hover)").matches && document.activeElement !== $("sessions")) $("prompt").focus();
  await Promise.all([refresh(), listSessions()]);
}

async function listSessions() {
  const ids = new Set([chat.session, ...(await allPages("/sessions?", "sessions"))]);
  const option = (id) => new Option(id, id, false, id === chat.session);
  $("sessions").replaceChildren(...[...ids].sort().map(option));
}

async function submit(event) {
  event.preventDefault();
  const text = $("prompt").value.trim();
  if (!text || $("send").disabled) return;
  $("prompt").value = "";
  $("send").disabled = true;
  complain("");
  const answered = await chat.send(text);
  $("send").disabled = chat.readOnly;
  if (!answered) $("prompt").value ||= text;
}

async function download() {
  const messages = await allPages(about(chat.session, "/messages"), "messages");
  const file = new Blob([JSON.stringify(messages, null, 2)], { type: "application/json" });
  const href = URL.createObjectURL(file);
  Object.assign(make("a"), { href, download: `${chat.session}.json` }).click();
  URL.revokeObjectURL(href);
}

async function erase() {
  if (!confirm(word("confirmErase", chat.session))) return;
  await call("DELETE", about(chat.session));
  await open(chat.session);
}

translatePage();
robot.start();
$("composer").onsubmit = submit;
$("prompt").onkeydown = (event) => {
  const converting = event.isComposing || event.keyCode === COMPOSING;
  if (event.key === "Enter" && !event.shiftKey && !converting) submit(event);
};
$("sessions").onchange = reporting(() => open($("sessions").value));
$("new").onclick = reporting(() => open(`chat-${Date.now().toString(36)}`));
$("export").onclick = reporting(download);
$("erase").onclick = reporting(erase);
$("more").onclick = () => ($("more").ariaPressed = document.body.classList.toggle("showing-more"));
reporting(() => open(sessionStorage.session || "default"))();
repeat(2, () => chat.listen());
repeat(3, robot.refresh);
repeat(15, refreshOverview);
