// The Markdown that models write, as elements. HTML in it is text, and pictures are only linked.

import { link, make } from "./dom.js";

export const ADDRESS = /https?:\/\/[\w\-.~:/?#@!$&+,;=%]*[\w/=#%-](?:\([\w%-]*\))?/g;
const INLINE = new RegExp(
  [
    /(?<ticks>`{1,9})(?!`)(?<code>.{1,2000}?)(?<!`)\k<ticks>(?!`)/,
    /!?\[(?<label>[^\]\n]{1,300})\]\((?<target>(?:[^\s()]|\([^\s()]*\)){1,2000})\)/,
    /(?<![A-Za-z0-9])\*\*(?<strong>[^\s*].{0,500}?)\*\*/,
    /(?<![\w*])\*(?<em>[^\s*](?:[^*\n]{0,300}[^\s*])?)\*(?![\w*])/,
    /~~(?<s>.{1,300}?)~~/,
    /\\(?<escaped>[\\`*_[\]#|<>~])/,
    ADDRESS,
  ]
    .map((pattern) => pattern.source)
    .join("|"),
  "g",
);
const FENCE = /^\s*(`{3,})[^`]*$/;
const ITEM = /^(\s*)(?:[-*+•]|(\d{1,9})[.)]) +(.*)/;
const HEADING = /^#{1,6} +(.*)/;
const MAX_DEPTH = 6;

export function render(text, depth = 0) {
  if (depth > MAX_DEPTH) return [make("p", text)];
  const lines = text.split("\n");
  const blocks = [];
  const take = (fits) => {
    const end = lines.findIndex((line) => !fits(line));
    return lines.splice(0, end < 0 ? lines.length : end);
  };
  while (lines.length) {
    const first = lines[0];
    if (!first.trim()) {
      lines.shift();
    } else if (FENCE.test(first)) {
      const fence = lines.shift().match(FENCE)[1];
      blocks.push(make("pre", take((line) => !line.trim().startsWith(fence)).join("\n")));
      lines.shift();
    } else if (HEADING.test(first)) {
      blocks.push(make("p", make("strong", inline(lines.shift().match(HEADING)[1]))));
    } else if (first.startsWith(">")) {
      const quoted = take((line) => line.startsWith(">")).map((line) => line.replace(/^> ?/, ""));
      blocks.push(make("blockquote", render(quoted.join("\n"), depth + 1)));
    } else if (ITEM.test(first)) {
      blocks.push(list(take((line) => ITEM.test(line) || /^ {2,}\S/.test(line)), depth));
    } else if (first.startsWith("|") && /^\|[\s:|-]+$/.test(lines[1] ?? "")) {
      blocks.push(table(take((line) => line.startsWith("|"))));
    } else {
      const starts = [FENCE, HEADING, ITEM, /^[>|]/, /^\s*$/];
      const more = (line) => !starts.some((start) => start.test(line));
      blocks.push(make("p", inline([lines.shift(), ...take(more)].join("\n"))));
    }
  }
  return blocks;
}

function list(lines, depth) {
  const [, indent, number] = lines[0].match(ITEM);
  const items = [];
  for (const line of lines) {
    const item = line.match(ITEM);
    if (item && item[1].length <= indent.length) items.push([item[3]]);
    else items.at(-1).push(line.replace(/^ {1,3}/, ""));
  }
  const rendered = items.map((item) => make("li", render(item.join("\n"), depth + 1)));
  return number ? Object.assign(make("ol", rendered), { start: number }) : make("ul", rendered);
}

function table([heading, , ...rows]) {
  const cells = (line) => line.trim().replace(/^\||\|$/g, "").split("|");
  const row = (line, tag) => make("tr", cells(line).map((cell) => make(tag, inline(cell.trim()))));
  return make("table", row(heading, "th"), rows.map((line) => row(line, "td")));
}

function inline(text) {
  const parts = [];
  let end = 0;
  for (const match of text.matchAll(INLINE)) {
    parts.push(text.slice(end, match.index), span(match[0], match.groups));
    end = match.index + match[0].length;
  }
  return [...parts, text.slice(end)];
}

function span(whole, { code, label, target, escaped, ...styles }) {
  if (code) return make("code", code.trim());
  if (label) return link(target, label) ?? whole;
  const tag = ["strong", "em", "s"].find((name) => styles[name]);
  return escaped ?? (tag ? make(tag, inline(styles[tag])) : link(whole, whole));
}
