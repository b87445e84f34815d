"""What has been done about one message, so that none of it is done twice."""

import contextlib
import time
import uuid
from collections import Counter
from dataclasses import dataclass

from lambda_function.core.deadline import Deadline
from lambda_function.core.errors import BotError, StorageError
from lambda_function.core.messages import Answer, Incoming
from lambda_function.core.settings import Settings
from lambda_function.core.text import digest
from lambda_function.services.dynamodb import ConditionFailedError, Item, Write, transact
from lambda_function.storage.state import FORMAT, Partition, days_from_now

KEPT_DAYS = 15  # A dead-letter queue can hand a message back for 14.
LEASE_MARGIN_SECONDS = 5
POLL_SECONDS = 0.25


@dataclass(frozen=True)
class Effect:
    """If not new, an earlier run began it: report that, and do not repeat it."""

    sk: str
    is_new: bool
    is_same: bool = True  # A model that is run again may ask for something else.
    outcome: str = ""
    seconds_ago: float = 0  # When it was begun; 0 if the item does not say.

    @property
    def id(self) -> str:
        return digest(self.sk)


class Receipt:
    def __init__(self, settings: Settings, message: Incoming) -> None:
        self.id = digest(message.session_id, message.id)
        self._message = message
        self._text_days = min(KEPT_DAYS, settings.retention_days or KEPT_DAYS)
        self._state = Partition.of_session(settings, message.session_id)
        self._attempt = uuid.uuid4().hex  # Tells boto3's retry of our write from another run's.
        self._effects: Counter[str] = Counter()

    def claim(self, deadline: Deadline) -> Answer | None:
        """Take the message for this run, or return the answer that another run gave it."""
        fingerprint = digest(self._message.text)
        while True:
            lease = time.time() + deadline.seconds_left + LEASE_MARGIN_SECONDS
            try:
                self._state.put(
                    f"turn#{self.id}",
                    self._marker(lease_until=lease, fingerprint=fingerprint),
                    when="attribute_not_exists(#pk) OR #attempt = :attempt OR #expires_at < :now"
                    " OR (#lease_until < :now AND #fingerprint = :fingerprint)",
                    attempt=self._attempt,
                    fingerprint=fingerprint,
                    now=time.time(),
                ).apply()
            except ConditionFailedError:
                marker = self._state.get(f"turn#{self.id}") or {}
            else:
                return None
            if marker.get("fingerprint", fingerprint) != fingerprint:
                message = "This Idempotency-Key was already used with another prompt."
                raise BotError(message, code="key_reused", status=422)
            if marker.get("done"):
                return self.stored_answer()
            if deadline.seconds_left < POLL_SECONDS:
                message = "A request with this Idempotency-Key is still running. Try again."
                raise BotError(message, code="in_progress", status=409)
            time.sleep(POLL_SECONDS)

    def release(self) -> None:
        """Let the sender try again at once, after a turn that failed."""
        self._state.table.update(
            self._state.key(f"turn#{self.id}"),
            "SET #lease_until = :zero",
            when="#attempt = :attempt AND attribute_not_exists(#done)",
            zero=0,
            attempt=self._attempt,
        ).apply()

    def commit(self, answer: Answer) -> list[Write]:
        """The writes that go with the turn. They fail if the message was already answered."""
        marker = self._marker(done=True, fingerprint=digest(self._message.text))
        writes = [
            self._state.put(f"turn#{self.id}", marker, when="attribute_not_exists(#done)"),
        ]
        if self._message.redeliverable:
            writes += self._state.put_document(
                f"answer#{self.id}", answer.to_dict(), expires_at=days_from_now(self._text_days)
            )
        return writes

    def commit_alone(self, answer: Answer) -> None:
        """For an answer that does not go into the history."""
        if self._message.redeliverable:
            with contextlib.suppress(ConditionFailedError):
                transact(self.commit(answer))

    def progress(self) -> tuple[Answer | None, int]:
        """An earlier run's answer, and how many of its parts were sent.

        Parts without an answer mean that nothing is left to do: it has been erased.
        """
        marker = self._state.get(f"turn#{self.id}") or {}
        if not marker.get("done"):
            return None, 0
        stored = self._state.document(f"answer#{self.id}")
        return (Answer.from_dict(stored), marker.get("sent", 0)) if stored else (None, 1)

    def record_sent(self, parts: int) -> None:
        self._state.table.update(
            self._state.key(f"turn#{self.id}"),
            "SET #sent = :parts, #done = :done, #format = :format, #expires_at = :expiry",
            parts=parts,
            done=True,
            format=FORMAT,
            expiry=days_from_now(KEPT_DAYS),
        ).apply()

    def stored_answer(self) -> Answer:
        stored = self._state.document(f"answer#{self.id}")
        if stored is None:
            message = "This message was answered, and the answer has since been erased."
            raise BotError(message, code="erased", status=410)
        return Answer.from_dict(stored)

    def begin_effect(self, kind: str, request: str) -> Effect:
        """Record the message's next effect of a kind, before it runs."""
        self._effects[kind] += 1
        sk, fingerprint = f"effect#{self.id}#{kind}#{self._effects[kind]}", digest(request)
        now = time.time()
        try:
            self._state.put(
                sk,
                self._marker(fingerprint=fingerprint, begun_at=now),
                when="attribute_not_exists(#pk) OR #attempt = :attempt OR #expires_at < :now",
                attempt=self._attempt,
                now=now,
            ).apply()
        except ConditionFailedError:
            earlier = self._state.get(sk) or {}
            return Effect(
                sk,
                is_new=False,
                is_same=earlier.get("fingerprint") == fingerprint,
                outcome=earlier.get("outcome", ""),
                seconds_ago=now - earlier.get("begun_at", now),
            )
        return Effect(sk, is_new=True)

    def finish_effect(self, effect: Effect, outcome: str) -> None:
        with contextlib.suppress(StorageError):  # Then a later run says that it does not know.
            self._state.table.update(
                self._state.key(effect.sk),
                "SET #outcome = :outcome, #expires_at = :expiry",
                when="attribute_exists(#pk)",
                outcome=outcome,
                expiry=days_from_now(self._text_days),
            ).apply()

    def cancel_effect(self, effect: Effect) -> None:
        """It certainly did not run, so a later run may try."""
        with contextlib.suppress(StorageError):
            self._state.table.delete(self._state.key(effect.sk)).apply()

    def _marker(self, **attributes: object) -> Item:
        return {"attempt": self._attempt, "expires_at": days_from_now(KEPT_DAYS), **attributes}
