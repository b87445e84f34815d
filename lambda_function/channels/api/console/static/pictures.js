// A stored picture. It is drawn on a canvas, so the page's policy need allow no image by address.

import { call, withQuery } from "./api.js";
import { button, make, save } from "./dom.js";
import { attempt } from "./problems.js";
import { word } from "./words.js";

export function pictureView(session, name) {
  const canvas = Object.assign(make("canvas"), { role: "img", ariaLabel: word("picture") });
  new IntersectionObserver(([{ isIntersecting }], observer) => {
    if (isIntersecting) paint(canvas, session, name).then(() => observer.disconnect(), () => {});
  }).observe(canvas);
  return canvas;
}

/** What a tool has made: a button that saves it, under the picture if it is one. */
export function fileView(session, { id, name }) {
  const download = async () => {
    const base64 = await fetched(session, id);
    if (!base64) throw new Error();
    save(name, blobOf(base64));
  };
  const saver = button(`↓ ${name}`, () => attempt("save", download));
  return make("div.made", /\.(png|jpe?g|gif|webp)$/i.test(name) && pictureView(session, id), saver);
}

const blobOf = (base64) => new Blob([Uint8Array.from(atob(base64), (each) => each.charCodeAt(0))]);

const fetched = async (session, name) =>
  (await call("GET", withQuery("/console/picture", { session_id: session, name }))).base64;

async function paint(canvas, session, name) {
  const base64 = await fetched(session, name);
  if (!base64) return canvas.replaceWith(make("span", `[${word("picture")}]`));
  await paintFrom(canvas, base64);
}

export async function paintFrom(canvas, base64) {
  const image = await createImageBitmap(blobOf(base64));
  Object.assign(canvas, { width: image.width, height: image.height }).getContext("2d").drawImage(image, 0, 0);
}
