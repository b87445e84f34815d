"""What waits in a chat: calls that need a yes, and messages that could not be pushed."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from lambda_function.core.change import Approval
from lambda_function.core.message import Message
from lambda_function.services.dynamodb import ConditionFailedError, Write
from lambda_function.storage.collection import Bookkeeping, Storage
from lambda_function.storage.people import Visits
from lambda_function.storage.sessions import touch

APPROVALS = Bookkeeping("pending", Approval, days=1)
# Leads from the code of a call that was passed on to an owner, to its chat.
PASSED_ON = Bookkeeping("", dict, "owners", "approvals", "never", days=1, backup="notes")


class Approvals:
    def __init__(self, storage: Storage, session_id: str) -> None:
        self._storage, self._records = storage, APPROVALS.of(storage, session_id)
        self.session_id = session_id

    @classmethod
    def passed_on(cls, storage: Storage, code: str) -> Self | None:
        """Return those of the chat from which a call was passed on to an owner."""
        pointer = PASSED_ON.of(storage).get(code)
        return cls(storage, pointer["session"]) if pointer else None

    def add(self, message: Message, approval: Approval) -> None:
        when = "attribute_not_exists(#pk) OR #decided_by = :nobody"
        writes = self._records.put(approval.code, approval, message, when=when, nobody="")
        if approval.is_passed_on:
            writes += PASSED_ON.of(self._storage).put(approval.code, {"session": self.session_id})
        with suppress(ConditionFailedError):  # An earlier attempt's, already decided.
            self._storage.write(message, writes)

    def withdraw(self, code: str) -> None:
        self._records.delete(code).apply()

    def get(self, code: str) -> Approval | None:
        return self._records.get(code)

    def waiting(self) -> list[Approval]:
        found = (each for each in self._records.all() if each.is_waiting)
        return sorted(found, key=lambda each: each.valid_until)

    def decide(self, code: str, by: str) -> Approval | None:
        """Give the call to one message, for good. Return None if it is not waiting."""
        when = "#decided_by = :by OR (#decided_by = :nobody AND #valid_until > :now)"
        write = self._records.update(
            code, "SET #decided_by = :by", when=when, by=by, nobody="", now=time.time()
        )
        return self.get(code) if write.try_to_apply() else None

    def finish(self, code: str, outcome: str, *, ok: bool) -> None:
        change, when = "SET #outcome = :text, #ok = :ok", "attribute_exists(#pk)"
        self._records.update(code, change, when=when, text=outcome, ok=ok).try_to_apply()


@dataclass(frozen=True)
class Postponed:
    key: str
    text: str


INBOX = Bookkeeping("inbox", dict, erased="as_a_copy", days=1, is_large=True)
POSTPONED_AT_ONCE = 20  # Their removal must fit into the reply's transaction.
POSTPONED = Bookkeeping("postponed", Postponed, erased="as_a_copy", days=30)


class Inbox:
    def __init__(self, storage: Storage, session_id: str) -> None:
        self._storage, self._session_id = storage, session_id
        self._inbox = INBOX.of(storage, session_id)
        self._postponed = POSTPONED.of(storage, session_id)

    def add(
        self, cause: Message, key: str, text: str, files: Sequence[dict[str, str]] = ()
    ) -> None:
        """Keep a message for an API session's client to collect."""
        message: dict[str, Any] = {"id": key, "time": time.time(), "text": text}
        writes = self._inbox.put(key, message | {"files": files} if files else message, cause)
        self._write(cause, writes + touch(self._storage, self._session_id))

    def after(self, moment: float) -> list[dict[str, Any]]:
        found = (each for each in self._inbox.all() if each["time"] > moment)
        return sorted(found, key=lambda each: each["time"])

    def postpone(self, cause: Message, key: str, text: str) -> None:
        """Keep a message to go with the next reply, which costs no push."""
        self._write(cause, self._postponed.put(key, Postponed(key, text), cause))

    def postponed(self) -> list[tuple[str, Write]]:
        """Return the text of each, with the write that removes it."""
        return [
            (each.text, self._postponed.delete(each.key))
            for each in self._postponed.all()[:POSTPONED_AT_ONCE]
        ]

    def _write(self, cause: Message, writes: list[Write]) -> None:
        self._storage.write(cause, writes + Visits(self._storage).note(cause), personal=True)
