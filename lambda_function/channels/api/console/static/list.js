// The list of conversations, newest first, with a mark where something has arrived unseen.

import { call, pages, withQuery } from "./api.js";
import { sessionsWithDrafts } from "./conversation.js";
import { $, button, make, reconcile } from "./dom.js";
import { keep, recall } from "./kept.js";
import { sessionsWithUnsent } from "./outbox.js";
import { attempt } from "./problems.js";
import { brief } from "./times.js";
import { word } from "./words.js";

const SHOWN_AT_FIRST = 100;
const FEW = 20; // The rest of the newest page has been erased.
const MARGIN_SECONDS = 10; // A change may land later than the time that it bears.
const RELOAD_MS = 3_600_000; // The server keeps its list of changes for days.
const CHANNELS = ["slack", "line"];

let rows = new Map();
let hasOlder = false; // Than those in `rows`.
let after = 0;
let syncedAt = 0;
let shownCount = SHOWN_AT_FIRST;
let found = null; // During a search: by session, the place that has the words.

/** `changed` is called as each page of results comes. */
export async function search(words, changed) {
  const own = (found = words ? new Map() : null);
  if (own && hasOlder) await loadAll();
  for (const [id, { title }] of own ? rows : []) if (title.toLowerCase().includes(words.toLowerCase())) own.set(id, "");
  changed();
  for await (const page of own ? pages(withQuery("/console/search", { words })) : []) {
    if (found !== own) return;
    for (const row of page.conversations) own.set(row.session_id, row.found);
    for (const row of page.conversations) rows.set(row.session_id, { ...row, ...rows.get(row.session_id) });
    changed();
  }
}

/** `current` is the open conversation, which may be older than the newest page. */
export async function sync(current) {
  if (Date.now() - syncedAt > RELOAD_MS) await loadNewest();
  const isOld = current?.lastId && current.time < Date.now() / 1000 - 60;
  if (hasOlder && isOld && !rows.has(current.id)) await loadAll();
  const changes = await call("GET", withQuery("/console/changes", { after }));
  for (const row of changes.conversations) rows.set(row.session_id, row);
  for (const id of changes.gone) rows.delete(id);
  [after, syncedAt] = [changes.after, Date.now()];
}

async function loadNewest() {
  const { conversations, has_older: isAPart, now } = await call("GET", "/console/newest");
  if (!recall("firstVisit")) keep(now, "firstVisit"); // Nothing older is news.
  if (!isAPart || conversations.length < FEW) return loadAll();
  [rows, after, hasOlder] = [new Map(conversations.map((row) => [row.session_id, row])), now - MARGIN_SECONDS, true];
}

async function loadAll() {
  const loaded = new Map();
  for await (const { conversations } of pages("/console/conversations?")) {
    for (const row of conversations) loaded.set(row.session_id, row);
  }
  [rows, after, hasOlder] = [loaded, 0, false];
}

export const timeOf = (id) => rows.get(id)?.time ?? 0;

export const titleOf = (id) => rows.get(id)?.title || (rows.has(id) ? id : word("new"));

/** `open` is called with the id of the one that is chosen. */
export function draw(current, open) {
  if (!document.hidden && current.time > recall("seen", current.id)) keep(current.time, "seen", current.id);
  const isUnread = ({ session_id: id, time }) =>
    time > (recall("seen", id) ?? recall("firstVisit")) && (id !== current.id || document.hidden);
  const all = [...rows.values()].sort((a, b) => b.time - a.time);
  const begun = new Set([current.id, ...sessionsWithDrafts(), ...sessionsWithUnsent()]);
  all.unshift(...[...begun].filter((id) => !rows.has(id)).sort().map((id) => ({ session_id: id, time: 0 })));
  const listed = found ? all.filter((row) => found.has(row.session_id)) : all;
  const items = listed.slice(0, shownCount).map((row) => {
    const id = row.session_id;
    const data = { id, title: titleOf(id), date: row.time && brief(row.time), isUnread: isUnread(row), place: found?.get(id) };
    return [id, [data, id === current.id], () => rowView(data, id === current.id, open)];
  });
  const showMore = async () => {
    if (hasOlder) await attempt("load", loadAll);
    else shownCount *= 4;
    draw(current, open);
  };
  if (!listed.length) items.push(["none", 0, () => make("li.faint", word("nothingFound"))]);
  if (hasOlder || listed.length > shownCount) items.push(["", current.id, () => make("li", button(word("older"), showMore))]);
  const focused = document.activeElement.dataset.session;
  if (reconcile($("conversations"), items) && focused) {
    [...$("conversations").querySelectorAll("button")].find((each) => each.dataset.session === focused)?.focus();
  }
  announce(all.filter(isUnread).length);
  const isOwn = ({ session_id: id }) => id !== current.id && !CHANNELS.some((name) => id.startsWith(`${name}:`));
  const news = all.filter((row) => row.news && isUnread(row) && isOwn(row)).slice(0, 3);
  reconcile($("news"), news.map((row) => [row.session_id, row.news, () => button(row.news, () => open(row.session_id))]));
}

function rowView({ id, title, date, isUnread, place }, isCurrent, open) {
  const channel = CHANNELS.find((name) => id.startsWith(`${name}:`));
  const mark = isUnread && Object.assign(make("span.unread"), { role: "img", ariaLabel: word("unread") });
  const about = make("span.faint", [channel && word(channel), date, place].filter(Boolean).join(" · "));
  const row = button([make("span.title", title), mark, about], () => open(id));
  row.dataset.session = id;
  return make("li", Object.assign(row, { title: id, ariaCurrent: isCurrent }));
}

/** For a tab in the background, and for a phone, where the list is out of sight. */
function announce(count) {
  const title = count ? `(${count}) Kubifuri` : "Kubifuri";
  if (document.title === title) return;
  document.title = title;
  $("icon").href = new URL(`icon${count ? "-unread" : ""}.svg`, import.meta.url);
  $("list").classList.toggle("has-unread", count > 0);
}
