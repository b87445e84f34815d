// Attachments. Their bytes wait in IndexedDB, which has the room; a draft holds `{id, name}` of each.

import { call } from "./api.js";
import { word } from "./words.js";

const MOST = 20;
const MAX_BYTES = 25_000_000; // Together.
const PART_CHARACTERS = 5_000_000; // Of Base64: what one request can carry.
const LONGEST_SIDE = 1568;
const SHRUNK_ABOVE_BYTES = 200_000;

const settled = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

const opening = indexedDB.open("attachments");
opening.onupgradeneeded = () => opening.result.createObjectStore("files");
const database = settled(opening);
const store = async () => (await database).transaction("files", "readwrite").objectStore("files");

/** Resolves to the list with one more file, or rejects with words for the person. */
export async function added(files, file) {
  const { name, blob } = await shrunk(file);
  const size = files.reduce((sum, each) => sum + each.size, blob.size);
  if (files.length >= MOST || size > MAX_BYTES) throw new Error(word("tooManyFiles", file.name));
  const id = crypto.getRandomValues(new Uint32Array(2)).join("-");
  const base64 = await base64Of(blob);
  await settled((await store()).put(base64, id));
  return [...files, { id, name, size: blob.size }];
}

/** Those that the request has no room for go before it, in parts. */
export async function asAttachments(files) {
  const attachments = [];
  let room = PART_CHARACTERS;
  for (const { id, name } of files) {
    const base64 = await settled((await store()).get(id));
    const fits = base64.length <= room;
    if (fits) room -= base64.length;
    attachments.push(fits ? { name, base64 } : { name, parts: await uploaded(base64) });
  }
  return attachments;
}

async function uploaded(base64) {
  const ids = [];
  for (let start = 0; start < base64.length; start += PART_CHARACTERS) {
    const part = { base64: base64.slice(start, start + PART_CHARACTERS) };
    // With no time limit, for a slow line.
    ids.push((await call("POST", "/uploads", part, { signal: new AbortController().signal })).id);
  }
  return ids;
}

export async function discard(files = []) {
  for (const { id } of files) (await store()).delete(id);
}

/** A picture that the browser cannot read, such as HEIC, goes as it is. */
async function shrunk(file) {
  const isLarge = file.type.startsWith("image/") && file.size > SHRUNK_ABOVE_BYTES;
  const image = isLarge && (await createImageBitmap(file).catch(() => null));
  if (!image) return { name: file.name, blob: file };
  const scale = Math.min(1, LONGEST_SIDE / Math.max(image.width, image.height));
  const canvas = new OffscreenCanvas(Math.ceil(image.width * scale), Math.ceil(image.height * scale));
  const pen = Object.assign(canvas.getContext("2d"), { fillStyle: "white", imageSmoothingQuality: "high" });
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.drawImage(image, 0, 0, canvas.width, canvas.height);
  const blob = await canvas.convertToBlob({ type: "image/jpeg", quality: 0.85 });
  return { name: file.name.replace(/(\.\w+)?$/, ".jpg"), blob };
}

function base64Of(blob) {
  const reader = new FileReader();
  reader.readAsDataURL(blob);
  return new Promise((resolve, reject) => {
    reader.onload = () => resolve(reader.result.split(",")[1] ?? "");
    reader.onerror = () => reject(reader.error);
  });
}
