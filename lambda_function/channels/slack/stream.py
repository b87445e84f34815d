"""An answer that grows in its thread. It stays only if the stored reply begins with it.

Slack cannot mark a stream until it stops. So its beginning is recorded, and a later attempt at the
message deletes what a dead one has left.
"""

import contextlib
import re
import threading
import time

from lambda_function.channels.slack.mrkdwn import JOINER
from lambda_function.channels.slack.store import STREAMS
from lambda_function.channels.slack.web_api import Fields, WebApi
from lambda_function.core.deadline import Deadline
from lambda_function.core.errors import StorageError, UndeliverableError
from lambda_function.core.message import Message
from lambda_function.core.text import digest
from lambda_function.services.dynamodb import transact
from lambda_function.storage.collection import Storage

PAUSE_SECONDS = 0.7  # Slack allows a hundred appends a minute.
MAX_CHARACTERS = 11_000
CLOCK_ERROR_SECONDS = 1
NOTIFYING = re.compile(r"<(?=[!@#])|@(?=channel|here|everyone)")
UNFINISHED = re.compile(
    r"(<|<?\u200b?@[a-z]{0,8})$"
)  # It may yet turn into something that notifies.


class Stream:
    def __init__(self, api: WebApi, storage: Storage, message: Message, address: Fields) -> None:
        self._api, self._address = api, address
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
                new = {
                    "channel": self._address["channel"],
                    "markdown_text": text[len(self._shown) :],
                }
                if self._ts:
                    self._is_open = bool(
                        self._api.best_effort("chat.appendStream", json=new | {"ts": self._ts})
                    )
                else:
                    self._is_open = self._start(new)
                self._shown, self._shown_at = text, time.monotonic()

    def finish(self, markdown: str, ending: Fields, deadline: Deadline) -> bool:
        """Add the rest and the `ending`, and return True. If that cannot be, delete it."""
        with self._lock:
            was_open, self._is_open = self._is_open, False
        text = _defused(markdown)
        if self._ts and was_open and text.startswith(self._shown) and len(text) <= MAX_CHARACTERS:
            body = {"channel": self._address["channel"], "ts": self._ts, **ending}
            body |= {"markdown_text": rest} if (rest := text[len(self._shown) :]) else {}
            with contextlib.suppress(UndeliverableError):
                self._api.call("chat.stopStream", deadline, json=body)
                return True
        self.delete(deadline)
        return False

    def delete(self, deadline: Deadline) -> None:
        """Take away this attempt's stream, or an earlier one's."""
        with self._lock:
            self._is_open = False
        if ts := self._ts or self._left_behind(deadline):
            where = {"channel": self._address["channel"], "ts": ts}
            self._api.best_effort("chat.stopStream", json=where)
            with contextlib.suppress(UndeliverableError):  # It has gone already.
                self._api.call("chat.delete", deadline, json=where)
            self._ts = ""

    def _start(self, body: Fields) -> bool:
        if self._record():  # The answer takes its place, once it is whole.
            return False
        body |= {"thread_ts": self._address["thread_ts"], "recipient_user_id": self._user}
        body |= {"recipient_team_id": team} if (team := self._address.get("team")) else {}
        begun = {"begun_at": time.time()}
        with contextlib.suppress(StorageError):
            transact(self._streams.put(self._key, begun))
            self._ts = self._api.best_effort("chat.startStream", json=body).get("ts", "")
            if self._ts:
                transact(self._streams.put(self._key, begun | {"ts": self._ts}))
        return bool(self._ts)

    def _record(self) -> Fields:
        with contextlib.suppress(StorageError):  # The apology for that must still be sent.
            return self._streams.get(self._key) or {}
        return {}

    def _left_behind(self, deadline: Deadline) -> str:
        """With no `ts` in the record, Slack may have begun it all the same."""
        if not (record := self._record()) or "ts" in record:
            return str(record.get("ts", ""))
        address, since = self._address, record["begun_at"] - CLOCK_ERROR_SECONDS
        read = self._api.messages if self._is_last_attempt else self._api.all_messages
        later = read(address["channel"], address["thread_ts"], deadline, oldest=address["ts"])
        ours = [each for each in later if each.get("user") == address.get("bot")]
        unmarked = [each["ts"] for each in ours if not each.get("metadata")]
        return next((ts for ts in reversed(unmarked) if float(ts) >= since), "")


def _defused(markdown: str) -> str:
    return NOTIFYING.sub(rf"\g<0>{JOINER}", markdown)
