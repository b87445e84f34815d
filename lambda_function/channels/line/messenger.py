"""Answers in LINE: texts, buttons, pictures, and links to files."""

import base64
import hmac
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import quote, urlencode

from lambda_function.channels.line import LineSettings
from lambda_function.channels.line.events import OWN_POSTBACK
from lambda_function.channels.line.store import TRIED, Quotable
from lambda_function.channels.markup import PlainText, split
from lambda_function.channels.retries import BEST_EFFORT_SECONDS, with_retries
from lambda_function.core.channel import Messenger, Post, Profile
from lambda_function.core.clock import Deadline
from lambda_function.core.errors import (
    BotError,
    NotFoundError,
    QuotaSpentError,
    TryLaterError,
    UndeliverableError,
)
from lambda_function.core.gateway import Request, Response, respond
from lambda_function.core.message import MAX_FILE_BYTES, Message
from lambda_function.core.reply import SentFile
from lambda_function.core.text import digest, to_json, well_formed
from lambda_function.language.detection import detect
from lambda_function.language.phrases import say
from lambda_function.services.dynamodb import transact
from lambda_function.services.http import HttpReply, fetch
from lambda_function.storage.collection import Storage, days_from_now
from lambda_function.storage.media import Pictures

MESSAGE_UNITS = 5_000
MESSAGES_PER_CALL = 5
TOKEN_SECONDS = 55  # LINE promises a minute.
MOST_BUTTONS = 13
LABEL_CHARACTERS = 20
PREPARING_SECONDS, PREPARING_PAUSE_SECONDS = 30, 0.5  # LINE answers 202 until a sound is ready.

PICTURE_DAYS, FILE_DAYS = 30, 7  # For so long, an address works for whoever has it.
PREVIEW_BYTES = 1_000_000
FIELDS = ("session", "name", "until", "file")


def call(
    settings: LineSettings, path: str, deadline: Deadline, body: Any = None, key: str = ""
) -> HttpReply:
    base = settings.line_api_url
    if "/content" in path:
        base = base.replace("//api.line.me", "//api-data.line.me")
    headers = {"Authorization": f"Bearer {settings.line_channel_access_token}"}
    if key:
        headers["X-Line-Retry-Key"] = str(uuid.UUID(key, version=4))
    method, url = "POST" if body else "GET", f"{base}/v2/bot/{path}"
    options: dict[str, Any] = {"headers": headers, "json": body, "max_bytes": MAX_FILE_BYTES}
    return fetch(method, url, service="LINE", deadline=deadline, **options)


def try_to_call(settings: LineSettings, path: str, body: Any = None) -> dict[str, Any]:
    """Make a call that a turn can do without. If it fails, the result is empty."""
    with suppress(BotError):
        reply = call(settings, path, Deadline.after(BEST_EFFORT_SECONDS), body)
        if reply.status == 200:
            return reply.json_object()
    return {}


class LineMessenger(Messenger):
    def __init__(
        self, settings: LineSettings, storage: Storage, message: Message, address: dict[str, str]
    ) -> None:
        self._settings, self._message, self._address = settings, message, address
        self._to, self._public_url = address["to"], storage.settings.public_url
        self._quotable = Quotable(storage, f"line:{self._to}")
        self._tried = TRIED.of(storage, f"line:{self._to}")

    @contextmanager
    def working(self) -> Iterator[None]:
        if not self._message.chat.is_group:  # LINE has the animation only in one-to-one chats.
            body = {"chatId": self._to, "loadingSeconds": 60}
            try_to_call(self._settings, "chat/loading/start", body)
        yield

    def profile(self) -> Profile:
        user = quote(self._message.person.account.removeprefix("line:"), safe="")
        if not user:
            return Profile()
        path = f"profile/{user}"
        if self._message.chat.is_group:
            kind = "room" if self._to.startswith("R") else "group"
            path = f"{kind}/{quote(self._to, safe='')}/member/{user}"
        found = try_to_call(self._settings, path)
        return Profile.of(found.get("displayName"), found.get("language"))

    def download(self, reference: str, deadline: Deadline) -> bytes:
        path = f"message/{quote(reference, safe='')}/content"
        with suppress(BotError):
            patience = deadline.capped(PREPARING_SECONDS)
            fetch_it = partial(call, self._settings, path, patience)
            while (reply := with_retries(fetch_it, patience)).status == 202:
                time.sleep(PREPARING_PAUSE_SECONDS)
            if reply.status == 200:
                return reply.body
        if (reply := call(self._settings, f"{path}/preview", deadline)).status != 200:  # Smaller.
            raise BotError(f"LINE did not give the file (HTTP {reply.status}).")
        return reply.body

    def parts(self, markdown: str, has_buttons: bool) -> list[list[str]]:
        texts = split(PlainText().render(markdown), MESSAGE_UNITS)
        return [texts[n : n + MESSAGES_PER_CALL] for n in range(0, len(texts), MESSAGES_PER_CALL)]

    def with_files(self, posts: list[Post], files: list[SentFile]) -> list[Post]:
        """They go in the last call if it has room, since one more would be a push."""
        *before, last = posts
        language = detect(last.texts[-1], self._message.person.language)
        shown = [each for each in files if each.picture_type and each.bytes <= PREVIEW_BYTES]
        shown = shown[: MESSAGES_PER_CALL - 1]
        links = [f"{each.name}\n{self._address_of(each)}" for each in files if each not in shown]
        texts = split([*links, say("line_links", language, days=FILE_DAYS)], MESSAGE_UNITS)
        texts = texts if links else []
        if not self._public_url:
            texts, shown = [say("line_no_file", language)], []
        items: list[str | SentFile] = [*last.texts, *texts, *shown]
        for start in range(0, len(items), MESSAGES_PER_CALL):
            own = items[start : start + MESSAGES_PER_CALL]
            post = Post([], digest(last.key, str(start))) if start else replace(last, buttons=())
            texts = [each for each in own if isinstance(each, str)]
            before.append(replace(post, texts=texts, files=[e for e in shown if e in own]))
        return [*before[:-1], replace(before[-1], buttons=last.buttons)]

    def _address_of(self, file: SentFile) -> str:
        until = days_from_now(PICTURE_DAYS if file.picture_type else FILE_DAYS)
        values = [self._message.chat.session_id, file.id, str(until), file.name]
        query = dict(zip(FIELDS, values, strict=True))
        # LINE's own browser saves no file.
        query |= {"key": _key(self._settings, query), "openExternalBrowser": "1"}
        return f"{self._public_url}/line/photo?{urlencode(query)}"

    def send(self, post: Post, deadline: Deadline) -> None:
        messages: list[dict[str, Any]] = [{"type": "text", "text": text} for text in post.texts]
        for url in map(self._address_of, post.files):
            messages.append({"type": "image", "originalContentUrl": url, "previewImageUrl": url})
        messages[-1] |= {"quickReply": _quick_reply(post)} if post.buttons else {}

        def send(path: str, target: dict[str, str], key: str = "") -> HttpReply:
            body = {**target, "messages": messages}
            return call(self._settings, path, deadline, body, key)

        tries = 0

        def reply_once() -> HttpReply:
            nonlocal tries
            tries += 1
            return send("message/reply", {"replyToken": token})

        # A reply is free, and pushes are rationed.
        token, reply = self._address.get("reply_token", "") if post.is_answer else "", None
        try:
            reply = with_retries(reply_once, deadline) if token else None
        except TryLaterError:
            with suppress(BotError):
                transact(self._tried.put(post.key, {}))
            raise
        is_refused = reply is not None and b"Invalid reply token" in reply.body
        # A token works once. If it is spent while still fresh, our earlier try has arrived.
        # The event's own time counts, as one that is delivered late may bring a dead token.
        is_fresh = time.time() < int(self._address.get("happened_ms", 0)) / 1000 + TOKEN_SECONDS
        if is_refused and is_fresh and (tries > 1 or self._tried.get(post.key) is not None):
            return
        if reply is None or is_refused:
            reply = with_retries(
                partial(send, "message/push", {"to": self._to}, post.key), deadline
            )
        if reply.status == 429:
            raise QuotaSpentError("LINE refused the message: the month's quota is used up.")
        if reply.status not in (200, 409):  # 409: this push was accepted before.
            raise UndeliverableError(f"LINE refused the message: HTTP {reply.status}.")
        ids = [each["id"] for each in reply.json_object().get("sentMessages") or []]
        self._quotable.keep_own(self._message, dict(zip(ids, post.texts, strict=False)))


def _quick_reply(post: Post) -> dict[str, Any]:
    actions = [
        {
            "type": "postback",
            "label": button.label[:LABEL_CHARACTERS],
            "displayText": button.says,
            "data": f"{OWN_POSTBACK}{post.key} {button.says}",
        }
        for button in post.buttons[:MOST_BUTTONS]
    ]
    return {"items": [{"type": "action", "action": action} for action in actions]}


def serve(settings: LineSettings, storage: Storage, request: Request) -> Response:
    query = {name: well_formed(request.query.get(name, "")) for name in (*FIELDS, "key")}
    is_signed = hmac.compare_digest(query["key"].encode(), _key(settings, query).encode())
    is_valid = settings.line_channel_secret and is_signed and int(query["until"]) > time.time()
    if not is_valid or not (data := Pictures(storage, query["session"]).get(query["name"])):
        raise NotFoundError("There is no such file. Its link may have expired.")
    file = SentFile(query["name"], query["file"])
    headers = {"Content-Type": file.picture_type or "application/octet-stream"}
    if not file.picture_type:
        headers["Content-Disposition"] = f"attachment; filename*=UTF-8''{quote(file.name, safe='')}"
    body = {"body": base64.b64encode(data).decode(), "isBase64Encoded": True}
    return respond({}, headers=headers) | body


def _key(settings: LineSettings, query: dict[str, str]) -> str:
    signed = to_json(["photo", *(query[name] for name in FIELDS)])
    return hmac.digest(settings.line_channel_secret.encode(), signed.encode(), "sha256").hex()
