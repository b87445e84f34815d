// The input, with the files that are to go with the next message.

import { $, button, make, reconcile } from "./dom.js";
import { added, discard } from "./files.js";
import { toTheEnd } from "./log.js";
import { clear, report } from "./problems.js";
import { word } from "./words.js";

const COMPOSING = 229; // Safari ends a conversion before it sends the Enter that confirmed it.

let current;
let reading = Promise.resolve();

export function open(conversation) {
  current = conversation;
  const placeholder = word(current.isReadOnly ? "readOnly" : "message");
  Object.assign($("prompt"), { value: current.draft, placeholder });
  for (const id of ["prompt", "send", "attach"]) $(id).disabled = current.isReadOnly;
  clear("attach");
  drawFiles();
  if (matchMedia("(hover: hover)").matches) $("prompt").focus();
}

/** Puts a message back into the input. */
export function edit(text, files = [], redo = "") {
  current.draft = $("prompt").value = [text, $("prompt").value].filter(Boolean).join("\n");
  Object.assign(current, { files: [...files, ...current.files], redo });
  $("prompt").focus();
  drawFiles();
  current.changed();
}

function drawFiles() {
  const chip = (file) => {
    const remove = () => {
      current.files = current.files.filter(({ id }) => id !== file.id);
      discard([file]);
      clear("attach");
      drawFiles();
    };
    const cross = Object.assign(button("×", remove, ".icon"), { ariaLabel: word("detach", file.name) });
    return make("li", make("span", file.name), cross);
  };
  reconcile($("files"), current.files.map((file) => [file.id, 0, () => chip(file)]));
}

function attach(files) {
  const conversation = current;
  if (conversation.isReadOnly) return;
  clear("attach");
  for (const file of files) {
    reading = reading.then(async () => {
      try {
        conversation.files = await added(conversation.files, file);
        drawFiles();
      } catch (error) {
        report("attach", error.message, { dismissible: true });
      }
    });
  }
}

async function submit(event) {
  event.preventDefault();
  const conversation = current;
  await reading;
  const [text, files] = [conversation.draft.trim(), conversation.files];
  if (!text && !files.length) return;
  conversation.outbox.add(text, files, conversation.redo);
  Object.assign(conversation, { draft: "", files: [] });
  if (conversation === current) $("prompt").value = "";
  clear("attach");
  drawFiles();
  toTheEnd();
}

export function start() {
  $("composer").onsubmit = submit;
  $("prompt").oninput = () => (current.draft = $("prompt").value);
  $("prompt").onkeydown = (event) => {
    const converting = event.isComposing || event.keyCode === COMPOSING;
    // A phone has no Shift for a new line, and its Send button is near the thumb.
    const sends = matchMedia("(pointer: coarse)").matches ? event.ctrlKey || event.metaKey : !event.shiftKey;
    if (event.key === "Enter" && sends && !converting) submit(event);
  };
  $("attach").onclick = () => $("picker").click();
  $("picker").onchange = () => {
    attach([...$("picker").files]);
    $("picker").value = "";
  };
  $("prompt").onpaste = (event) => {
    // Cells from a spreadsheet come as text and as a picture.
    if (!event.clipboardData.getData("text/plain")) attach([...event.clipboardData.files]);
  };
  document.ondragover = (event) => {
    if (event.dataTransfer.types.includes("Files")) event.preventDefault();
  };
  document.ondrop = (event) => {
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    attach([...event.dataTransfer.files]);
  };
}
