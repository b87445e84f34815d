// Markdown as elements. The server parses it with markdown-it, HTML off, and sends a tree.

import { call } from "./api.js";
import { copier, link, make, scrolling } from "./dom.js";
import { word } from "./words.js";

const CHARACTERS_AT_ONCE = 100_000;
const TAGS = "p br hr em strong s code blockquote ul ol li thead tbody tr th td".split(" ");

const trees = new Map();

export async function parse(texts) {
  const { trees: found } = await call("POST", "/console/markdown", { texts });
  return found;
}

/** Has these texts ready for `treeOf`. */
export async function prepare(texts) {
  const wanted = [...new Set(texts)].filter((text) => !trees.has(text) && text.length <= CHARACTERS_AT_ONCE);
  while (wanted.length) {
    let size = 0;
    const end = wanted.findIndex((text) => (size += text.length) > CHARACTERS_AT_ONCE);
    const batch = wanted.splice(0, end < 0 ? wanted.length : end);
    (await parse(batch)).forEach((tree, index) => trees.set(batch[index], tree));
  }
}

/** A text that was not prepared, or is too long for that, stays as it is. */
export const treeOf = (text) => trees.get(text) ?? [["p", {}, text]];

export const render = (tree) => tree.map((node) => (typeof node === "string" ? node : element(...node)));

function element(tag, { href, start, style }, ...tree) {
  const children = render(tree);
  if (tag === "a") return link(href, children) ?? [children, ` (${href})`];
  if (tag === "pre") return make("div.code", scrolling("pre", children), copier(word("copyCode"), children.join("")));
  if (tag === "table") return scrolling("div.table", make("table", children));
  if (/^h\d$/.test(tag)) return make(tag < "h3" ? "h2" : "h3", children);
  const made = make(TAGS.includes(tag) ? tag : "span", children);
  if (start !== undefined) made.start = start;
  if (style) made.style.textAlign = style.split(":")[1];
  return made;
}
