// A stored picture. It is drawn on a canvas, so the page's policy need allow no image by address.

import { call, withQuery } from "./api.js";
import { make } from "./dom.js";
import { word } from "./words.js";

export function pictureView(session, name) {
  const canvas = Object.assign(make("canvas"), { role: "img", ariaLabel: word("picture") });
  new IntersectionObserver(([{ isIntersecting }], observer) => {
    if (isIntersecting) paint(canvas, session, name).then(() => observer.disconnect(), () => {});
  }).observe(canvas);
  return canvas;
}

async function paint(canvas, session, name) {
  const { base64 } = await call("GET", withQuery("/console/picture", { session_id: session, name }));
  if (!base64) return canvas.replaceWith(make("span", `[${word("picture")}]`));
  await paintFrom(canvas, base64);
}

export async function paintFrom(canvas, base64) {
  const image = await createImageBitmap(new Blob([Uint8Array.from(atob(base64), (each) => each.charCodeAt(0))]));
  Object.assign(canvas, { width: image.width, height: image.height }).getContext("2d").drawImage(image, 0, 0);
}
