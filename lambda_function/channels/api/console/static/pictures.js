// A stored picture. It is drawn on a canvas, so the page's policy need allow no image by address.

import { call, withQuery } from "./api.js";
import { $, button, make, save } from "./dom.js";
import { attempt } from "./problems.js";
import { word } from "./words.js";

/** A press shows it at its full size, where it can be saved as `title`. */
export function pictureView(session, name, title = "photo.jpg") {
  const canvas = Object.assign(make("canvas"), { role: "img", ariaLabel: word("picture") });
  new IntersectionObserver(([{ isIntersecting }], observer) => {
    if (isIntersecting) paint(canvas, session, name).then(() => observer.disconnect(), () => {});
  }).observe(canvas);
  return Object.assign(button(canvas, () => attempt("load", () => show(session, name, title)), ".picture"), { title: word("enlarge") });
}

async function show(session, name, title) {
  const [base64, canvas] = [await fetched(session, name), make("canvas")];
  await paintFrom(Object.assign(canvas, { role: "img", ariaLabel: word("picture") }), base64);
  const buttons = [button(word("save"), () => save(title, blobOf(base64))), button(word("dismiss"), () => $("viewer").close())];
  $("viewer").replaceChildren(canvas, make("div.actions", buttons));
  $("viewer").showModal();
}

/** What a tool has made: a button that saves it, under the picture if it is one. */
export function fileView(session, { id, name }) {
  const download = async () => {
    const base64 = await fetched(session, id);
    if (!base64) throw new Error();
    save(name, blobOf(base64));
  };
  const saver = button(`↓ ${name}`, () => attempt("save", download));
  return make("div.made", /\.(png|jpe?g|gif|webp)$/i.test(name) && pictureView(session, id, name), saver);
}

const blobOf = (base64) => new Blob([Uint8Array.from(atob(base64), (each) => each.charCodeAt(0))]);

const fetched = async (session, name) =>
  (await call("GET", withQuery("/console/picture", { session_id: session, name }))).base64;

async function paint(canvas, session, name) {
  const base64 = await fetched(session, name);
  if (!base64) return canvas.parentElement.replaceWith(make("span", `[${word("picture")}]`));
  await paintFrom(canvas, base64);
}

export async function paintFrom(canvas, base64) {
  const image = await createImageBitmap(blobOf(base64));
  Object.assign(canvas, { width: image.width, height: image.height }).getContext("2d").drawImage(image, 0, 0);
}
