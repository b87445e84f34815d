"""Answers in Slack. Each post has its key as metadata, so a later attempt can find it.

Slack cannot mark a stream until it stops. So its beginning is recorded, and a later attempt at the
message deletes what a dead one has left.
"""

import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import PurePosixPath
from typing import Any

from lambda_function.channels.markup import PlainText, split
from lambda_function.channels.retries import BEST_EFFORT_SECONDS, with_retries
from lambda_function.channels.slack.contents import Fields
from lambda_function.channels.slack.events import buttons_block
from lambda_function.channels.slack.store import STREAMS
from lambda_function.channels.slack.web_api import WebApi, accepted
from lambda_function.core.channel import Messenger, Post, Profile
from lambda_function.core.clock import Deadline
from lambda_function.core.errors import BotError, StorageError, TryLaterError, UndeliverableError
from lambda_function.core.message import Message
from lambda_function.core.reply import Reply, SentFile
from lambda_function.core.text import digest
from lambda_function.core.turn import SHORT_ID, Sink
from lambda_function.language.detection import detect
from lambda_function.language.phrases import say
from lambda_function.services import http
from lambda_function.services.dynamodb import transact
from lambda_function.services.telemetry import log_failure
from lambda_function.storage.collection import Storage
from lambda_function.storage.idempotency import turn_id
from lambda_function.storage.media import Pictures

ASKS_FOR_A_COMMAND = re.compile("`/(approve|forget|stop|task|tools|link|unlink|persona)")
MESSAGE_CHARACTERS = 4_000
SECTION_CHARACTERS = 3_000  # Text that has buttons must be in a block.
NOT_A_MEMBER = ("not_in_channel", "channel_not_found")
MARK = "kubifuri_post"
KEY_CHARACTERS = 8
FILE = re.compile(r".*-([0-9a-f]+)(?:\.[^.]*)?")  # A file has no metadata, so its name has its key.
CLOCK_ERROR_SECONDS = 60

PAUSE_SECONDS = 0.7  # Slack allows a hundred appends a minute.
MAX_CHARACTERS = 11_000
STREAM_CLOCK_ERROR_SECONDS = 1
NOTIFYING = re.compile(r"<(?=[!@#])|@(?=channel|here|everyone)")
UNFINISHED = re.compile(r"(<|<?\u200b?@[a-z]{0,8})$")  # It may yet come to notify someone.

JOINER = "\u200b"  # Slack sees a mark only at the edge of a word, and Japanese has no spaces.
MARKS = {"strong": "*", "em": "_", "s": "~"}


class SlackMessenger(Messenger):
    def __init__(
        self, api: WebApi, storage: Storage, message: Message, address: dict[str, str]
    ) -> None:
        self._api, self._message, self._address = api, message, address
        self._channel, self._thread = address["channel"], address["thread_ts"]
        can_stream = self._thread and "ts" in address
        self._stream = Stream(api, storage, message, address) if can_stream else None
        self._pictures = Pictures(storage, message.chat.session_id)
        self._status = ""

    @contextmanager
    def working(self) -> Iterator[None]:
        reaction = {"channel": self._channel, "timestamp": self._address.get("ts"), "name": "eyes"}
        # It may not be for the bot, which should then give no sign of having listened.
        has_reaction = (
            not self._message.is_aside and not self._show_status("") and reaction["timestamp"]
        )
        if has_reaction:
            self._api.best_effort("reactions.add", data=reaction)
        try:
            yield
        except BotError:
            if self._stream:
                with suppress(BotError):
                    self._stream.delete(Deadline.after(BEST_EFFORT_SECONDS))
            raise
        finally:
            if has_reaction:
                self._api.best_effort("reactions.remove", data=reaction)

    def sink(self) -> Sink | None:
        def show(news: dict[str, Any]) -> None:
            if "text" not in news:
                self._show_status(news.get("tool", ""))
            elif self._stream:
                self._stream.show(news["text"])

        return show if self._stream else None

    def profile(self) -> Profile:
        user = self._message.person.account.removeprefix("slack:")
        return Profile.of(**self._api.user(user)) if user else Profile()

    def download(self, reference: str, deadline: Deadline) -> bytes:
        return self._api.download(reference, deadline)

    def parts(self, markdown: str, has_buttons: bool) -> list[list[str]]:
        limit = SECTION_CHARACTERS if has_buttons else MESSAGE_CHARACTERS
        return [[text] for text in split(Mrkdwn().render(_hinted(markdown, has_buttons)), limit)]

    def with_files(self, posts: list[Post], files: list[SentFile]) -> list[Post]:
        keys = {digest(posts[0].key, each.id)[:KEY_CHARACTERS]: each for each in files}
        return [*posts, *(Post([], key, files=[file]) for key, file in keys.items())]

    def finish(self, reply: Reply, key: str, deadline: Deadline) -> bool:
        ending: Fields = {"metadata": self._mark(key)}
        if reply.buttons:
            ending["blocks"] = [self._buttons(Post([], key, buttons=reply.buttons))]
        text = _hinted(reply.text, bool(reply.buttons))
        return bool(self._stream and self._stream.finish(text, ending, deadline))

    def sent_keys(self, deadline: Deadline) -> set[str]:
        if self._address.get("response_url"):
            return set()
        attempt = self._message.attempt
        since = self._address.get("ts") or f"{attempt.received_at - CLOCK_ERROR_SECONDS:.0f}"
        query = {"oldest": since, "include_all_metadata": "true"}
        half = deadline.share(0.5)
        # In the end, a reply that may be doubled is better than none.
        strict = not attempt.is_last_attempt
        found = list(self._api.messages(self._channel, self._thread, half, query, strict=strict))
        names = [str(file.get("name")) for each in found for file in each.get("files") or []]
        marks = [each.get("metadata") or {} for each in found]
        ours = [each.get("event_payload") for each in marks if each.get("event_type") == MARK]
        return {p[1] for p in map(FILE.fullmatch, names) if p} | {e["key"] for e in ours if e}

    def send(self, post: Post, deadline: Deadline) -> None:
        if post.files:
            self._send_file(post.files[0], post.key, deadline)
            return
        # No previews: Slack would fetch any address that a web page had talked the model into.
        body: Fields = {"text": post.texts[0], "unfurl_links": False, "unfurl_media": False}
        if post.buttons:
            text = {"type": "mrkdwn", "text": post.texts[0], "verbatim": True}
            section = {"type": "section", "text": text, "expand": True}
            body["blocks"] = [section, self._buttons(post)]
        if url := self._address.get("response_url"):
            self._api.respond(url, body, deadline)
            return
        body |= {"channel": self._channel, "metadata": self._mark(post.key)}
        body |= {"thread_ts": self._thread} if self._thread else {}
        is_in_doubt = False

        def post_once() -> http.HttpReply:
            nonlocal is_in_doubt
            if is_in_doubt and post.key in self.sent_keys(deadline):
                return http.HttpReply(200, {}, b'{"ok": true}')
            is_in_doubt = True
            reply = self._api.request("chat.postMessage", deadline, json=body)
            is_in_doubt = reply.status >= 500
            return reply

        reply = with_retries(post_once, deadline)
        user = self._message.person.account.removeprefix("slack:")
        # A slash command also works where the bot is no member, and cannot post what follows.
        if user and not self._thread and reply.json_object().get("error") in NOT_A_MEMBER:
            body["channel"] = user
            reply = with_retries(post_once, deadline)
        accepted(reply)

    def _send_file(self, file: SentFile, key: str, deadline: Deadline) -> None:
        if not (data := self._pictures.get(file.id)):  # It has been erased.
            return
        try:
            if self._address.get("response_url"):  # The others in that chat would see it.
                raise UndeliverableError("")
            path = PurePosixPath(file.name)
            file_id = self._api.upload(f"{path.stem}-{key}{path.suffix}", data, deadline)
            body = {"files": [{"id": file_id, "title": file.name}], "channel_id": self._channel}
            body |= {"thread_ts": self._thread} if self._thread else {}
            # Slack takes this call only once. After a fault, the next attempt looks in the chat.
            reply = self._api.request("files.completeUploadExternal", deadline, json=body)
            if reply.status >= 500 or reply.status == 429:
                raise TryLaterError("Slack could not share the file now.")
            accepted(reply)
        except UndeliverableError as error:
            log_failure("file refused", error)
            language = detect(self._message.text, self._message.person.language)
            self.send(Post([say("slack_no_file", language)], key), deadline)

    def _mark(self, key: str) -> Fields:
        session_id = self._message.chat.session_id
        turn = turn_id(session_id, self._message.id)[:SHORT_ID]
        return {
            "event_type": MARK,
            "event_payload": {"key": key, "session": session_id, "turn": turn},
        }

    def _buttons(self, post: Post) -> Fields:
        session_id = self._message.chat.session_id
        is_here = session_id.split(":")[:2] == ["slack", self._channel]
        return buttons_block(post, session_id if is_here else f"slack:{self._channel}")

    def _show_status(self, tool: str) -> bool:
        """Return whether Slack took it. Only a thread has one, and Slack is retiring them."""
        language = detect(self._message.text, self._message.person.language)
        status = say("slack_using" if tool else "slack_thinking", language, tool=tool)
        if self._thread and status != self._status and not self._address.get("response_url"):
            self._status, where = status, {"channel_id": self._channel, "thread_ts": self._thread}
            where["status"] = status
            return bool(self._api.best_effort("assistant.threads.setStatus", data=where))
        return False


def _hinted(markdown: str, has_buttons: bool) -> str:
    """Slack takes a bare command for one of its own, so say how to send ours."""
    if has_buttons or not ASKS_FOR_A_COMMAND.search(markdown):
        return markdown
    return f"{markdown}\n\n{say('slack_commands', detect(markdown[-150:]))}"


class Stream:
    def __init__(self, api: WebApi, storage: Storage, message: Message, address: Fields) -> None:
        self._api, self._address = api, address
        self._channel, self._thread = address["channel"], address["thread_ts"]
        self._streams = STREAMS.of(storage, message.chat.session_id)
        self._user = message.person.account.removeprefix("slack:")
        self._key = digest(message.id)
        self._is_last_attempt = message.attempt.is_last_attempt
        self._ts = self._shown = ""
        self._shown_at = 0.0
        self._is_open, self._lock = True, threading.Lock()  # A model's call has its own thread.

    def show(self, draft: str) -> None:
        """Pass on the checked text so far. After a refusal, or another draft, nothing more goes."""
        with self._lock:
            text = _defused(draft[:MAX_CHARACTERS])
            text = UNFINISHED.sub("", text.rstrip()).rstrip()
            is_due = time.monotonic() - self._shown_at > PAUSE_SECONDS
            if self._is_open and is_due and text.startswith(self._shown) and text != self._shown:
                more = text[len(self._shown) :]
                new = {"channel": self._channel, "markdown_text": more}
                if self._ts:
                    new["ts"] = self._ts
                    self._is_open = bool(self._api.best_effort("chat.appendStream", json=new))
                else:
                    self._is_open = self._start(new)
                self._shown, self._shown_at = text, time.monotonic()

    def finish(self, markdown: str, ending: Fields, deadline: Deadline) -> bool:
        """Add the rest and the `ending`, and return True. If that cannot be, delete it."""
        with self._lock:
            was_open, self._is_open = self._is_open, False
        text = _defused(markdown)
        if self._ts and was_open and text.startswith(self._shown) and len(text) <= MAX_CHARACTERS:
            body = {"channel": self._channel, "ts": self._ts, **ending}
            body |= {"markdown_text": rest} if (rest := text[len(self._shown) :]) else {}
            with suppress(UndeliverableError):
                self._api.call("chat.stopStream", deadline, json=body)
                return True
        self.delete(deadline)
        return False

    def delete(self, deadline: Deadline) -> None:
        """Take away this attempt's stream, or an earlier one's."""
        with self._lock:
            self._is_open = False
        if ts := self._ts or self._left_behind(deadline):
            where = {"channel": self._channel, "ts": ts}
            self._api.best_effort("chat.stopStream", json=where)
            with suppress(UndeliverableError):  # It has gone already.
                self._api.call("chat.delete", deadline, json=where)
            self._ts = ""

    def _start(self, body: Fields) -> bool:
        if self._record():  # The answer takes its place, once it is whole.
            return False
        body |= {"thread_ts": self._thread, "recipient_user_id": self._user}
        body |= {"recipient_team_id": team} if (team := self._address.get("team")) else {}
        begun = {"begun_at": time.time()}
        with suppress(StorageError):
            transact(self._streams.put(self._key, begun))
            self._ts = self._api.best_effort("chat.startStream", json=body).get("ts", "")
            if self._ts:
                transact(self._streams.put(self._key, begun | {"ts": self._ts}))
        return bool(self._ts)

    def _record(self) -> Fields:
        with suppress(StorageError):  # The apology for that must still be sent.
            return self._streams.get(self._key) or {}
        return {}

    def _left_behind(self, deadline: Deadline) -> str:
        """With no `ts` in the record, Slack may have begun it all the same."""
        if not (record := self._record()) or "ts" in record:
            return str(record.get("ts", ""))
        since = record["begun_at"] - STREAM_CLOCK_ERROR_SECONDS
        query = {"oldest": self._address["ts"]}
        strict = not self._is_last_attempt
        later = self._api.messages(self._channel, self._thread, deadline, query, strict=strict)
        ours = [each for each in later if each.get("user") == self._address.get("bot")]
        unmarked = [each["ts"] for each in ours if not each.get("metadata")]
        return next((ts for ts in reversed(unmarked) if float(ts) >= since), "")


def _defused(markdown: str) -> str:
    return NOTIFYING.sub(rf"\g<0>{JOINER}", markdown)


class Mrkdwn(PlainText):
    def text(self, text: str) -> str:
        return re.sub(r"@(?=channel|here|everyone)", f"@{JOINER}", _escape(text))

    def emphasis(self, kind: str, inner: str) -> str:
        mark = MARKS[kind]
        inner = inner.replace(f"{JOINER}{mark}", "").replace(f"{mark}{JOINER}", "")
        return "\n".join(f"{JOINER}{mark}{line}{mark}{JOINER}" for line in inner.splitlines())

    def code(self, text: str) -> str:
        return f"{JOINER}`{_escape(text)}`{JOINER}"

    def code_block(self, text: str) -> str:
        return "```\n" + _escape(text).replace("```", f"`{JOINER}``") + "\n```"

    def link(self, url: str, label: str) -> str:
        if not url.startswith(("https://", "http://", "mailto:")):
            return super().link(self.text(url), label)
        target, label = _escape(url).replace("|", "%7C"), re.sub(r"[<>\n]", " ", label)
        return f"<{target}>" if label in ("", target) else f"<{target}|{label}>"


def _escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
