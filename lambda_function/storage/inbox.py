"""What the bot said unasked, where it could not be pushed. The same key replaces a message."""

import time
from dataclasses import dataclass
from typing import Any

from lambda_function.core.message import Message
from lambda_function.services.dynamodb import Write
from lambda_function.storage.collection import Bookkeeping, Storage
from lambda_function.storage.people import Visits
from lambda_function.storage.sessions import touch


@dataclass(frozen=True)
class Postponed:
    key: str
    text: str


INBOX = Bookkeeping("inbox", dict, erased="as_a_copy", days=1, is_large=True)
POSTPONED = Bookkeeping("postponed", Postponed, erased="as_a_copy", days=30)


class Inbox:
    def __init__(self, storage: Storage, session_id: str) -> None:
        self._storage, self._session_id = storage, session_id
        self._inbox, self._postponed = (
            INBOX.of(storage, session_id),
            POSTPONED.of(storage, session_id),
        )

    def add(self, cause: Message, key: str, text: str) -> None:
        """Keep a message for an API session's client to collect."""
        writes = self._inbox.put(key, {"id": key, "time": time.time(), "text": text}, cause)
        self._write(cause, writes + touch(self._storage, self._session_id))

    def after(self, moment: float) -> list[dict[str, Any]]:
        found = (each for each in self._inbox.all() if each["time"] > moment)
        return sorted(found, key=lambda each: each["time"])

    def postpone(self, cause: Message, key: str, text: str) -> None:
        """Keep a message to go with the next reply, which costs no push."""
        self._write(cause, self._postponed.put(key, Postponed(key, text), cause))

    def postponed(self) -> list[tuple[str, Write]]:
        """Return the text of each, with the write that removes it."""
        return [(each.text, self._postponed.delete(each.key)) for each in self._postponed.all()]

    def _write(self, cause: Message, writes: list[Write]) -> None:
        self._storage.write(cause, writes + Visits(self._storage).note(cause), personal=True)
