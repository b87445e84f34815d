"""OpenAI's Chat Completions, so that any chat app can talk to the bot.

A client sends its whole conversation each time, and names no session. So each answer leaves a
pointer to its session. A history that no pointer leads to, as after an edit, begins a new session.
"""

import base64
import re
import time
import uuid
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from lambda_function.channels.api.answering import answer
from lambda_function.channels.api.chat import MAX_PROMPT_CHARACTERS
from lambda_function.channels.api.ids import sender_for
from lambda_function.channels.api.store import POINTERS, Pointer
from lambda_function.coldstart.imports import ONE_IMPORTER
from lambda_function.conversation.turn import new_turn
from lambda_function.core import files
from lambda_function.core.clock import REQUEST_SECONDS
from lambda_function.core.component import Component, route
from lambda_function.core.entries import OURS, PICTURE, WINDOW_MESSAGES, Entry
from lambda_function.core.errors import MALFORMED, BadRequestError, BotError, TooLargeError
from lambda_function.core.gateway import LAMBDAS_BYTES, Request, Response, identifier, respond
from lambda_function.core.message import MAX_PICTURES, Message, Picture, Sender
from lambda_function.core.reply import Reply
from lambda_function.core.text import as_code, cut_middle, digest, to_json, well_formed
from lambda_function.core.turn import Turn
from lambda_function.services.dynamodb import transact
from lambda_function.storage.idempotency import once
from lambda_function.storage.media import Pictures
from lambda_function.storage.sessions import Session

MODEL = "kubifuri"
RETRY_SECONDS = 120  # The same request within this time is a retry, unless its client denies that.
INSTRUCTION_BYTES = 16_000
HONOURED = {"model", "messages", "stream", "stream_options", "user"}
# These change only how an answer is drawn, which is the owner's to set.
HARMLESS = {
    *("temperature", "top_p", "top_k", "min_p", "seed", "frequency_penalty", "presence_penalty"),
    *("max_tokens", "max_completion_tokens", "reasoning_effort", "verbosity", "service_tier"),
    *("metadata", "store", "safety_identifier", "prompt_cache_key", "prompt_cache_retention"),
    "parallel_tool_calls",
}
AS_IF_UNSET: dict[str, list[Any]] = {
    "n": [1],
    "tool_choice": ["auto"],
    "response_format": [{"type": "text"}],
}
AS_IF_UNSET |= {"modalities": [["text"]]}
# How chat apps begin what they ask behind the person's back: a title, tags, questions or an emoji.
BACKGROUND = re.compile(
    r"(?i)### Task:\s*\n|Query: History:\n|Analyze this conversation and provide:"
    r"|Your task is to reflect the speaker's likely facial expression"
    r"|(?:please )?(?:generate|provide|create|write|suggest)\b.{0,80}\b(?:title|tags)\b.{0,40}"
    r"\b(?:for|of|summari[sz]ing) (?:the|this|our) (?:\w+ )?(?:conversation|chat|prompt|query)\b"
)
# Others ask for it in the system message.
BACKGROUND_INSTRUCTIONS = re.compile(
    r"(?i)\b(?:generate|write|create)\b[^.\n]{0,40}\btitle\b[^.\n]{0,60}\b(?:conversation|chat)\b"
    r"|\bsummari[sz]e\b[^.\n]{0,40}\b(?:conversation|chat)\b[^.\n]{0,60}\btitle\b"
    r"|(?:会话|对话)总结为.{0,20}标题"
)
SHOWN_PICTURE = re.compile(r"!\[\]\(data:[\w/+.-]+;base64,[\w+/=]*\)")
NAMING_MESSAGES = 4  # Some apps send no more of a conversation than this.


@dataclass
class Said:
    role: str
    text: str
    pictures: list[str] = field(default_factory=list)  # As data URLs.


class OpenAiRoutes(Component):
    @route("GET /v1/models", for_any_token=True)
    def _models(self, _: Request) -> Response:
        """List the one model, as OpenAI's API does."""
        model = {"id": MODEL, "object": "model", "created": 0, "owned_by": MODEL}
        return respond({"object": "list", "data": [model]})

    @route("POST /v1/chat/completions", for_any_token=True, takes="model messages stream? user?")
    def _complete(self, request: Request) -> Response:
        """Answer the last message, as OpenAI's API does."""
        _check(fields := request.json_object(LAMBDAS_BYTES))
        every = _messages(fields.get("messages"))
        *earlier, last = [each for each in every if each.role != "system"]
        instructions = "\n\n".join(each.text for each in every if each.role == "system")
        # Some apps always send their own id for the person, which a fixed token overrules.
        user_id = None if request.caller.user_id else fields.get("user") or None
        sender = sender_for(request.caller, "openai", user_id, as_the_console=True)
        stream = Stream(self.bot.watch if fields.get("stream") else None)
        if BACKGROUND.match(last.text) or BACKGROUND_INSTRUCTIONS.search(instructions[:300]):
            reply = self._only_words(sender, every)
            text = reply.text
        else:
            message = self._message(request, sender, earlier, last, instructions)
            turn = new_turn(self.bot, message, self.bot.deadline(REQUEST_SECONDS))
            turn.sink, turn.has_foreign_words = stream.sink, bool(instructions)
            reply = answer(turn)
            text = stream.whole(self._with_files(turn, reply))
            entries = Session(self.storage, turn.chat.session_id).window().entries
            pointer = Pointer(turn.chat.session_id, _last_turn(entries), time.time())
            transact(self._pointers(sender).put(_after([*earlier, last, Said("", text)]), pointer))
        if not fields.get("stream"):
            return respond(stream.completion(text, reply))
        options = fields.get("stream_options")
        wants_usage = isinstance(options, dict) and bool(options.get("include_usage"))
        ending = stream.ending(text, reply, wants_usage)
        return respond({}, headers={"Content-Type": "text/event-stream"}) | {"body": ending}

    def _pointers(self, sender: Sender) -> Any:
        return POINTERS.of(self.storage, sender.account)

    def _message(
        self, request: Request, sender: Sender, earlier: list[Said], last: Said, instructions: str
    ) -> Message:
        pictures = [_picture(each) for each in last.pictures]
        key = request.headers.get("idempotency-key")
        whole = repr([instructions, earlier, last])
        same = digest(identifier(key, "Idempotency-Key") if key else whole)
        pointer = self._pointers(sender).get(same)
        is_denied = request.headers.get("x-stainless-retry-count") == "0"  # OpenAI's SDKs count.
        if not pointer or not (key or (not is_denied and time.time() < pointer.at + RETRY_SECONDS)):
            pointer = Pointer(
                self._session(request, sender, earlier), uuid.uuid4().hex, time.time()
            )
            transact(self._pointers(sender).put(same, pointer))
        # An app may put a page or a file there, so it counts as other people's words.
        premises = {"The chat app's instructions": cut_middle(instructions, INSTRUCTION_BYTES)}
        message = self.bot.api.message(
            replace(sender, session_id=pointer.chat),
            last.text,
            self.bot.attempt,
            id=pointer.message,
            premises=premises if instructions else {},
        )
        return replace(message, parts=(*message.parts, *pictures))

    def _session(self, request: Request, sender: Sender, earlier: list[Said]) -> str:
        """Return a session whose history is the client's."""
        if earlier and (pointer := self._pointers(sender).get(_after(earlier))):
            entries = Session(self.storage, pointer.chat).window().entries
            stored = _openings(each.own_text for each in entries if each.type == "human")
            asked = _openings(self._redacted(e.text) for e in earlier if e.role == "user")
            is_next = _last_turn(entries) == pointer.message
            if is_next and all(a == b for a, b in zip(stored, asked, strict=False)):
                return str(pointer.chat)
        session_id = request.caller.session(f"openai-{uuid.uuid4().hex[:12]}")
        if earlier:
            session = Session(self.storage, session_id)
            entries = [self._entry(sender, each) for each in earlier[-WINDOW_MESSAGES:]]
            session.append(entries, session.window(), once(self.storage, session_id))
        return session_id

    def _redacted(self, text: str) -> str:
        return self.bot.settings.redact(text)

    def _entry(self, sender: Sender, said: Said) -> Entry:
        """Nothing tells what an earlier answer had read, so it counts as foreign."""
        text = self._redacted(said.text) + f" {PICTURE}" * len(said.pictures)
        if said.role == "user":
            return Entry.new(
                "human", content=text, additional_kwargs={OURS: {"author": sender.account}}
            )
        return Entry.new("ai", content=text, additional_kwargs={OURS: {"foreign": True}})

    def _only_words(self, sender: Sender, every: list[Said]) -> Reply:
        """Ask the model with no tools and no memory, and store nothing."""
        with ONE_IMPORTER:
            from langchain_core.messages import convert_to_messages

            from lambda_function.models.calls import Models

        message = self.bot.api.message(sender, "", self.bot.attempt)
        turn = self.bot.new_turn(message, self.bot.deadline(REQUEST_SECONDS))
        prompt = convert_to_messages([(each.role, self._redacted(each.text)) for each in every])
        return Reply(self._redacted(Models(turn).complete(prompt)), "model", usage=turn.usage)

    def _with_files(self, turn: Turn, reply: Reply) -> str:
        """The protocol has no files, but most apps show a picture that is written in Markdown."""
        lines, pictures = [reply.text], Pictures(self.storage, turn.chat.session_id)
        for file in reply.attachments:
            if file.picture_type and (data := pictures.get(file.id)):
                lines.append(
                    f"![](data:{file.picture_type};base64,{base64.b64encode(data).decode()})"
                )
            else:
                lines.append(turn.say("file_in_console", name=as_code(file.name)))
        return "\n\n".join(lines)


class Stream:
    """Writes an answer as chunks. With a `watch`, they go out while it is being written."""

    def __init__(self, watch: Any) -> None:
        self._watch, self._sent = watch, ""
        self._about = {
            "id": f"chatcmpl-{uuid.uuid4().hex}",
            "created": int(time.time()),
            "model": MODEL,
        }
        self.sink = self._show if watch else None

    def _show(self, news: dict[str, Any]) -> None:
        draft = news.get("text", "").rstrip()
        if draft.startswith(self._sent) and draft != self._sent:
            self._watch({"events": self._chunk({"content": draft.removeprefix(self._sent)})})
            self._sent = draft

    def whole(self, text: str) -> str:
        """What has been sent cannot be taken back, so another answer follows it."""
        return text if text.startswith(self._sent) else f"{self._sent}\n\n{text}"

    def completion(self, text: str, reply: Reply) -> dict[str, Any]:
        choice = {
            "index": 0,
            "message": {"role": "assistant", "content": text},
            "finish_reason": "stop",
        }
        return self._about | {
            "object": "chat.completion",
            "choices": [choice],
            "usage": _usage(reply),
        }

    def ending(self, text: str, reply: Reply, wants_usage: bool) -> str:
        events = [self._chunk({"content": text.removeprefix(self._sent)}), self._chunk({}, "stop")]
        events += [self._event(choices=[], usage=_usage(reply))] if wants_usage else []
        return "".join([*events, "data: [DONE]\n\n"])

    def _chunk(self, delta: dict[str, str], reason: str | None = None) -> str:
        delta |= {"role": "assistant"} if delta and not self._sent else {}
        return self._event(choices=[{"index": 0, "delta": delta, "finish_reason": reason}])

    def _event(self, **fields: Any) -> str:
        return f"data: {to_json(self._about | {'object': 'chat.completion.chunk'} | fields)}\n\n"


def _usage(reply: Reply) -> dict[str, int]:
    used = reply.usage
    counts = used.input_tokens, used.output_tokens, used.total_tokens
    return dict(zip(("prompt_tokens", "completion_tokens", "total_tokens"), counts, strict=True))


def _check(fields: dict[str, Any]) -> None:
    if fields.get("model") != MODEL:
        raise BotError(f'The only model is "{MODEL}".', code="model_not_found", status=404)
    for name, value in fields.items():
        is_unset = not value or value in AS_IF_UNSET.get(name, [])
        if name not in HONOURED | HARMLESS and not is_unset:
            hint = (
                " The bot has tools of its own, so switch the app's off." if "tool" in name else ""
            )
            raise BadRequestError(
                f"{name[:60]} is not supported.{hint}", code="unsupported_parameter"
            )


def _messages(given: Any) -> list[Said]:
    try:
        found = [_said(each) for each in given]
    except MALFORMED:
        raise BadRequestError('messages must be a list of {"role": …, "content": …}.') from None
    last = next((each for each in reversed(found) if each.role != "system"), None)
    if not last or last.role != "user" or not (last.text or last.pictures):
        raise BadRequestError("The last message must be the user's, and not empty.")
    if len(last.text) > MAX_PROMPT_CHARACTERS or len(last.pictures) > MAX_PICTURES:
        raise TooLargeError(
            f"A message may have {MAX_PROMPT_CHARACTERS:,} characters and {MAX_PICTURES} pictures."
        )
    return [each for each in found if each.text or each.pictures]


def _said(message: dict[str, Any]) -> Said:
    role = "system" if message["role"] == "developer" else message["role"]
    if role not in ("system", "user", "assistant"):
        raise BadRequestError("A message's role must be system, developer, user or assistant.")
    content = message.get("content") or ""
    parts: Any = [{"type": "text", "text": content}] if isinstance(content, str) else content
    if {part["type"] for part in parts} - {"text", "image_url"}:
        raise BadRequestError("A message may have text and image_url parts, and no others.")
    text = well_formed("\n".join(part["text"] for part in parts if part["type"] == "text"))
    pictures = [str(part["image_url"]["url"]) for part in parts if part["type"] == "image_url"]
    return Said(role, SHOWN_PICTURE.sub("", text).strip(), pictures)


def _picture(url: str) -> Picture:
    if not (found := re.fullmatch(r"data:[\w/+.-]+;base64,(.*)", url, re.DOTALL)):
        raise BadRequestError("A picture must be a data: URL. The bot fetches no address.")
    try:
        return files.picture(base64.b64decode(found[1]))
    except (ValueError, BadRequestError):
        raise BadRequestError("The image_url is not a picture that the bot can open.") from None


def _words(text: str) -> str:
    return " ".join(SHOWN_PICTURE.sub("", text).replace(PICTURE, "").split())


def _openings(texts: Iterable[str]) -> list[str]:
    """Return how each message begins, the last first. Most commands are not stored."""
    return [_words(text)[:200] for text in texts if not text.startswith("/")][::-1]


def _last_turn(entries: list[Entry]) -> str:
    return entries[-1].metadata.turn if entries else ""


def _after(history: list[Said]) -> str:
    """Name a conversation by its last exchanges, as an app may drop the oldest ones."""
    return digest("after", *(_words(each.text) for each in history[-NAMING_MESSAGES:]))
