// Draws the turns of the open conversation.

import { answerView } from "./answers.js";
import { call } from "./api.js";
import { $, button, copier, make, reconcile, scrolling, tool } from "./dom.js";
import { treeOf } from "./markdown.js";
import { fileView, pictureView } from "./pictures.js";
import { attempt, detailView, report } from "./problems.js";
import { dayOf, moment } from "./times.js";
import { word } from "./words.js";

const NEAR_THE_END_PX = 60;
let shown;
let isFollowing = true;
let lastTop = 0;

// Only scrolling back leaves the end. A picture that grows as it loads does not.
$("log").addEventListener("scroll", ({ target: log }) => {
  const isAtTheEnd = log.scrollHeight - log.scrollTop - log.clientHeight < NEAR_THE_END_PX;
  isFollowing = isAtTheEnd || (isFollowing && log.scrollTop >= lastTop);
  lastTop = log.scrollTop;
});
const growth = new ResizeObserver(() => isFollowing && toTheEnd());

/** `edit` puts a message back into the input. */
export function draw(conversation, edit) {
  const { id, turns, isLoaded, hasEarlier } = conversation;
  const items = [];
  if (hasEarlier) items.push(["earlier", 0, () => earlier(conversation)]);
  if (isLoaded && !turns.length) items.push(["welcome", 0, () => welcome(conversation)]);
  if (!isLoaded) items.push(["loading", 0, () => make("p.day", word("loading"))]);
  let day;
  for (const turn of turns) {
    const name = turn.key ?? turn.id;
    if (turn.time && day !== (day = dayOf(turn.time))) {
      const label = day;
      items.push([`day ${label}`, 0, () => make("p.day", label)]);
    }
    const said = [turn.kind, turn.prompt, turn.speaker, turn.pictures?.join() || "", turn.quotes?.join() || ""];
    if (turn.prompt !== undefined) items.push([`asked ${name}`, said, () => asked(turn, id)]);
    const answer = answerOf(turn);
    if (answer && turn === turns.at(-1) && turn.id === conversation.lastId) answer.isLast = true;
    if (answer) items.push([`answer ${name}`, answer, () => answered(answer, turn, conversation, edit)]);
  }
  following(() => reconcile($("log"), items.map(([name, ...rest]) => [`${id} ${name}`, ...rest])));
  growth.disconnect();
  for (const each of [$("log"), ...$("log").querySelectorAll(".pictures")]) growth.observe(each);
  if (shown !== conversation) toTheEnd();
  shown = conversation;
}

export function toTheEnd() {
  isFollowing = true;
  $("log").scrollTop = $("log").scrollHeight;
  lastTop = $("log").scrollTop;
}

/** Keeps the newest in view, unless the reader has scrolled away. */
export function following(change) {
  if (change() && isFollowing) toTheEnd();
}

function answerOf({ answer, status, failure, draft }) {
  if (answer) return { ...answer, tree: treeOf(answer.reply) };
  if (failure) return { status, ...failure, tree: treeOf(failure.text) };
  return status && { status, tree: [], ...draft };
}

function asked({ kind, prompt, speaker, time, files = [], pictures = [], quotes = [] }, session) {
  if (kind === "said") {
    const attached = [
      pictures.length && make("div.pictures", pictures.map((name) => pictureView(session, name))),
      files.map(({ name }) => make("div.file", name)),
      quotes.map(quoteView),
    ];
    const bubble = make("div.said.user", speaker && make("span.speaker", speaker), attached, prompt);
    return Object.assign(bubble, { title: time ? moment(time) : "" });
  }
  const what = kind !== "reminder" && prompt.replace(/^\/task /, "");
  return make("p.event", [word(kind), what, time && moment(time)].filter(Boolean).join(" · "));
}

function quoteView(quote) {
  const [source, ...lines] = quote.split("\n");
  const text = lines.map((line) => line.slice(2)).join("\n");
  return make("details.file", make("summary", source.slice(1, -1).replace(/^Attached file /, "")), scrolling("pre", text));
}

function answered(answer, turn, conversation, edit) {
  const { key, prompt, files, kind } = turn;
  const { id: session, outbox } = conversation;
  const takeBack = button(word("edit"), () => {
    outbox.takeBack(key);
    edit(prompt, files);
  });
  if (answer.status === "queued") return make("div.queued", word("queued"), takeBack);
  if (answer.status === "unknown") return make("div.queued", word("mayHaveArrived"));
  const isTraced = answer.via === "model" || /^model_/.test(answer.code);
  const trace = isTraced && (answer.turn ? { session, turn: answer.turn } : key && { session, key });
  const view = answerView(kind === "reminder" ? { tree: answer.tree } : answer, trace);
  const photos = (answer.photos ?? []).map((name) => pictureView(session, name));
  photos.push(...(answer.files ?? []).map((file) => fileView(session, file)));
  if (photos.length) view.firstChild.after(make("div.pictures", photos));
  if (answer.status === "failed") {
    const retry = button(word("retry"), () => outbox.retry(key), ".primary");
    const discard = button(word("discard"), () => {
      outbox.drop(key);
      conversation.changed();
    });
    view.append(make("div.actions", retry, takeBack, discard, detailView(answer.detail)));
  } else if (answer.reply && kind !== "reminder") {
    view.append(make("div.tools", toolsFor(answer, turn, conversation, edit)));
  }
  view.classList.add(answer.status ?? `of-${kind}`);
  return view;
}

function toolsFor({ reply, isLast, turn }, { kind, prompt }, { id, outbox, isReadOnly }, edit) {
  const dislike = () =>
    attempt("dislike", async () => {
      await call("POST", "/feedback", { session_id: id, turn });
      report("disliked", word("disliked"), { dismissible: true, isNews: true });
    });
  const canRedo = isLast && kind === "said" && prompt && !isReadOnly;
  return [
    copier(word("copy"), reply),
    turn && tool("dislike", word("dislike"), dislike),
    canRedo && tool("again", word("again"), () => outbox.add(prompt, [], "again")),
    canRedo && tool("amend", word("amend"), () => edit(prompt, [], "edit")),
  ];
}

/** The message that was first keeps its place on the screen. */
function earlier(conversation) {
  const load = async () => {
    const first = $("log").querySelector(".said");
    const top = first.getBoundingClientRect().top;
    isFollowing = false;
    await conversation.showEarlier();
    if (first.isConnected) $("log").scrollTop += first.getBoundingClientRect().top - top;
  };
  return make("p.day", button(word("earlier"), () => attempt("load", load)));
}

function welcome({ isReadOnly, outbox }) {
  const ideas = word("ideas").split("|").map((idea) => button(idea, () => outbox.add(idea)));
  if (isReadOnly) return make("p.day", word("none"));
  return make("div.welcome", make("h2", word("hello")), make("p.faint", word("welcome")), ideas);
}
