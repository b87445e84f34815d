"""Stops a turn's writes once an erase, or its own time-out, has overtaken it.

An erase leaves a marker with its time. Each write that a message causes is a transaction that also
checks the markers which could concern it, so the check costs no call and cannot come too early.
"""

import time

from lambda_function.core.errors import ErasedError
from lambda_function.core.message import Attempt, Erasure, Message
from lambda_function.core.records import FORMAT
from lambda_function.core.text import digest
from lambda_function.services.dynamodb import ConditionFailedError, Item, Table, Write

CLOCK_ERROR_SECONDS = 60
# Both times count, because a message that is queued behind `/forget yes` comes before the erase has
# run. A marker from the future is ignored: a clock has been set back.
NOT_ERASED = (
    "(attribute_not_exists(#erased_at) OR #erased_at > :future"
    " OR (#asked_at <= :received AND #erased_at <= :begun))"
    " AND NOT contains(#abandoned, :attempt)"
)


class Fence:
    def __init__(self, table: Table, markers_expire_at: int) -> None:
        self._table, self._expiry = table, markers_expire_at

    def checks(self, message: Message, *, personal: bool = False) -> list[Write]:
        """Return the conditions to put into a transaction. One that fails is an `ErasedError`."""
        attempt, chat = message.attempt, message.chat
        markers = [self._marker(Erasure(chat.session_id))]
        if chat.is_group:
            markers.append(self._marker(Erasure(chat.room, account=message.person.account)))
        if personal:
            markers.append(self._persons_marker(message.person.id))
        values = {"received": attempt.received_at, "begun": attempt.begun_at, "attempt": attempt.id}
        erased = ErasedError("Nothing was kept: this was erased meanwhile.")
        conditions = [(marker, NOT_ERASED, erased) for marker in markers]
        if message.external_id:  # An unsend holds for good, even if it came first.
            unsent = self._marker(Erasure(chat.session_id, message_id=message.external_id))
            refusal = ErasedError("Nothing was kept: the message was unsent.", code="unsent")
            conditions.insert(0, (unsent, "attribute_not_exists(#pk)", refusal))
        future = time.time() + CLOCK_ERROR_SECONDS
        return [
            self._table.check(marker, when, refusal, future=future, **values)
            for marker, when, refusal in conditions
        ]

    def mark(self, erasure: Erasure, attempt: Attempt) -> None:
        """Stop all that has begun among the erased messages, but for the attempt that erases."""
        self._mark(self._marker(erasure), attempt)

    def erased_at(self, session_id: str) -> float:
        """Return when the whole session was last erased, or 0."""
        marker = self._table.get(self._marker(Erasure(session_id))) or {}
        return float(marker.get("erased_at", 0))

    def mark_person(self, person_id: str, attempt: Attempt) -> None:
        self._mark(self._persons_marker(person_id), attempt)

    def abandon(self, message: Message) -> None:
        """Stop those of an attempt's writes that are already on their way to DynamoDB."""
        change = "#abandoned = list_append(if_not_exists(#abandoned, :none), :one)"
        marker = self._marker(Erasure(message.chat.session_id))
        self._update(marker, change, none=[], one=[message.attempt.id])

    def _marker(self, erasure: Erasure) -> Item:
        scope = digest(ascii(erasure.account), ascii(erasure.message_id))
        sk = "erased" if erasure.is_whole else f"erased#{scope}"
        return {"pk": f"session#{erasure.session_id}", "sk": sk}

    def _persons_marker(self, person_id: str) -> Item:
        return {"pk": f"person#{person_id}", "sk": "erased"}

    def _mark(self, marker: Item, attempt: Attempt) -> None:
        attempt.begun_at = time.time()
        asked, now = attempt.received_at, attempt.begun_at
        try:
            self._update(
                marker,
                "#asked_at = :asked, #erased_at = :now",
                "attribute_not_exists(#asked_at) OR #asked_at <= :asked OR #asked_at > :future",
                asked=asked,
                now=now,
                future=now + CLOCK_ERROR_SECONDS,
            )
        except ConditionFailedError:  # An erase that was asked for later has run first.
            self._update(marker, "#erased_at = :now", now=now)

    def _update(self, marker: Item, change: str, when: str = "", **values: object) -> None:
        self._table.update(
            marker,
            f"SET {change}, #format = :format, #expires_at = :expiry",
            when=when,
            format=FORMAT,
            expiry=self._expiry,
            **values,
        ).apply()
