"""What has been done about one message, so that none of it is done twice."""

import threading
import time
import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import copy_context
from dataclasses import replace
from typing import Any

from lambda_function.core.change import Effect, ToolResult
from lambda_function.core.clock import STOP, Deadline
from lambda_function.core.errors import BotError, ErasedError, StorageError
from lambda_function.core.message import Message
from lambda_function.core.records import encode
from lambda_function.core.reply import Reply
from lambda_function.core.text import cut, digest, to_json
from lambda_function.core.turn import MAX_RESULT_CHARACTERS, SHORT_ID
from lambda_function.services.dynamodb import ConditionFailedError, Item, Table, Write, transact
from lambda_function.services.telemetry import best_effort
from lambda_function.storage.collection import PART_BYTES, REDELIVERY_DAYS, Bookkeeping, Storage
from lambda_function.storage.people import Visits

POLL_SECONDS = 0.25
FIRST_BEAT_SECONDS = 1  # A quicker turn costs no beat.
BEAT_SECONDS = 2
ALIVE_SECONDS = 8  # With no beat for so long, a turn counts as dead.
TIDY_SECONDS = 0.3
SHOWN_CHARACTERS = 2_000
IS_FREE = "attribute_not_exists(#pk) OR #attempt = :attempt OR #expires_at < :now"


class _Answers(Bookkeeping[Reply]):
    def erase_around(self, storage: Storage, item: Item) -> None:
        """Any reply may quote what is erased. One that is yet to be sent loses only its steps."""
        origin, key = self.origin(item), item["sk"].split("#")[1]
        answers = self.of(storage, origin.session)
        if (TURNS.of(storage, origin.session).get(key) or {"sent": 1}).get("sent"):
            self.remove(storage, [item])
        elif item["sk"].endswith("#000") and (reply := answers.get(key)) and reply.steps:
            self.remove(storage, answers.stored(key)[1:])
            bare = to_json(encode(replace(reply, steps=[])))
            if len(bare.encode()) <= PART_BYTES:
                storage.table.put(item | {"json": bare, "parts": 1}).apply()


class _Effects(Bookkeeping[Item]):
    def erase_around(self, storage: Storage, item: Item) -> None:
        """The record stays, so that the change is not made again."""
        if item.get("outcome"):
            storage.table.put(item | {"outcome": "", "user_text": ""}).apply()


# It holds no text, and stays so that an erased message cannot come back.
TURNS = Bookkeeping(
    "turn", dict, erased="never", expires=False, days=REDELIVERY_DAYS, backup="notes"
)
ANSWERS = _Answers("answer", Reply, erased="as_a_copy", days=REDELIVERY_DAYS, is_large=True)
EFFECTS = _Effects("effect", dict, erased="with_owner", days=REDELIVERY_DAYS, backup="notes")
RUNNING = Bookkeeping("running", dict, erased="with_anything", days=1, backup="no")
STOPS = Bookkeeping("stop", dict, erased="never", expires=False, days=1, backup="no")


def turn_id(session_id: str, message_id: str) -> str:
    return digest(session_id, message_id)


def once(storage: Storage, session_id: str) -> list[Write]:
    """Return a write that fails if botocore sends its transaction a second time."""
    turns = TURNS.of(storage, session_id)
    return turns.put(uuid.uuid4().hex, {"done": True}, when="attribute_not_exists(#done)")


def ask_to_stop(storage: Storage, session_id: str, message_id: str) -> None:
    """It holds for the attempts that were received until now, and so not for "Try again"."""
    transact(
        STOPS.of(storage, session_id).put(turn_id(session_id, message_id), {"time": time.time()})
    )


def running_turns(storage: Storage, session_id: str) -> list[dict[str, Any]]:
    found = [each["shown"] for each in RUNNING.of(storage, session_id).all()]
    return sorted(found, key=lambda each: each["time"])


class TurnRecord:
    def __init__(self, storage: Storage, message: Message) -> None:
        session_id = message.chat.session_id
        self.id = turn_id(session_id, message.id)
        self._storage, self._message = storage, message
        self._turns, self._answers = TURNS.of(storage, session_id), ANSWERS.of(storage, session_id)
        self._effects = EFFECTS.of(storage, session_id)
        self._running = RUNNING.of(storage, session_id)
        self._attempt = message.attempt.id  # Tells a retry of our write from another run's.
        self._begun: Counter[str] = Counter()
        self._started_at = time.time()

    def claim(self, deadline: Deadline) -> Reply | None:
        """Take the message for this run, or return the answer that another run gave it."""
        fingerprint = self._message.fingerprint
        when = "attribute_not_exists(#done) AND (attribute_not_exists(#pk) OR #fingerprint = :same)"
        when = f"({when}) OR #expires_at < :now"
        while True:
            values: Item = {"when": when, "same": fingerprint, "now": time.time()}
            marker = self._turns.put(self.id, {"fingerprint": fingerprint}, **values)
            with suppress(ConditionFailedError):
                self._storage.write(self._message, [*marker, *self._beat()])
                return None
            if earlier := self.earlier_reply():
                return earlier
            if deadline.seconds_left < POLL_SECONDS:
                message = "A request with this Idempotency-Key is still running. Try again."
                raise BotError(message, code="in_progress", status=409)
            time.sleep(POLL_SECONDS)

    def earlier_reply(self) -> Reply | None:
        """Return the answer that the message has had, or raise if its key was another's."""
        marker, fingerprint = self._turns.get(self.id) or {}, self._message.fingerprint
        if marker.get("fingerprint", fingerprint) != fingerprint:
            message = "This Idempotency-Key was already used with another prompt."
            raise BotError(message, code="key_reused", status=422)
        return self.stored_reply() if marker.get("done") else None

    @contextmanager
    def running(self) -> Iterator[None]:
        """Keep the record of a running turn alive while the block runs, and then remove it."""
        ended = threading.Event()

        def beat() -> None:
            has_beaten = False
            while not ended.wait(BEAT_SECONDS if has_beaten else FIRST_BEAT_SECONDS):
                has_beaten = True
                with suppress(BotError):  # The work itself will meet the fault.
                    self._storage.write(self._message, self._beat())
            if has_beaten:
                self.release()

        thread = threading.Thread(target=copy_context().run, args=[beat], daemon=True)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join(TIDY_SECONDS)  # Lambda freezes a thread that outlasts the invocation.

    @contextmanager
    def stoppable(self) -> Iterator[None]:
        """End the block's waits and calls as soon as the person asks for that."""
        stop, ended = threading.Event(), threading.Event()
        stops = STOPS.of(self._storage, self._message.chat.session_id)

        def look() -> None:
            with suppress(BotError):
                if (stops.get(self.id) or {}).get("time", 0) >= self._message.attempt.received_at:
                    stop.set()

        def watch() -> None:
            while not ended.wait(2 * POLL_SECONDS):
                look()

        if self._message.attempt.begun_at > self._message.attempt.received_at + POLL_SECONDS:
            look()  # It has waited in the queue.
        threading.Thread(target=copy_context().run, args=[watch], daemon=True).start()
        token = STOP.set(stop)
        try:
            yield
        except BotError as error:
            raise (
                BotError("", code="stopped_turn", status=409) if stop.is_set() else error
            ) from error.__cause__
        finally:
            STOP.reset(token)
            ended.set()

    def release(self) -> None:
        """Let the sender try again at once."""
        mine = self._running.delete(self.id, when="#attempt = :attempt", attempt=self._attempt)
        with suppress(StorageError):  # Then it runs out by itself.
            mine.apply()

    def commit(self, reply: Reply) -> list[Write]:
        """Return the writes that go with the turn. They fail if it was answered, or erased."""
        message = self._message
        marker = {"done": True, "fingerprint": message.fingerprint}
        writes = self._turns.put(self.id, marker, when="attribute_not_exists(#done)")
        if message.redeliverable:
            writes += [*self._answers.put(self.id, reply, message), self._running.delete(self.id)]
        return [*writes, *Visits(self._storage).note(message), *self._storage.fence.checks(message)]

    def commit_alone(self, reply: Reply, together_with: Sequence[Write] = ()) -> None:
        """Record a reply that does not go into the history."""
        if self._message.redeliverable:
            with suppress(ConditionFailedError):
                transact([*self.commit(reply), *together_with])

    def close(self) -> None:
        """Record that the message is finished with no reply, because it has been erased."""
        self._turns.upsert(self.id, "#done = :done", done=True).apply()

    def is_done(self) -> bool:
        return bool((self._turns.get(self.id) or {}).get("done"))

    @property
    def place(self) -> tuple[Table, Item]:
        return self._turns.place(self.id)

    def progress(self) -> tuple[Reply | None, int]:
        """Return an earlier attempt's reply, and how many of its parts were sent.

        Parts without a reply mean that nothing is left to do: it has been erased.
        """
        marker = self._turns.get(self.id) or {}
        if not marker.get("done"):
            return None, 0
        reply = self._answers.get(self.id)
        return (reply, marker.get("sent", 0)) if reply else (None, 1)

    def record_sent(self, parts: int) -> None:
        write = self._turns.upsert(self.id, "#sent = :sent, #done = :done", sent=parts, done=True)
        with best_effort("delivery not recorded", StorageError):  # A retry would send it again.
            write.apply()

    def stored_reply(self) -> Reply:
        if not (reply := self._answers.get(self.id)):
            raise ErasedError("This message, or its answer, has since been erased.")
        return reply

    def begin_effect(self, kind: str, request: str) -> Effect:
        """Record the message's next effect of a kind, before it runs."""
        self._begun[kind] += 1
        key = f"{self.id}#{kind}#{self._begun[kind]}"
        fingerprint, now = digest(request), time.time()
        name, mine = f"effect#{key}", uuid.uuid4().hex
        begun = {"attempt": mine, "fingerprint": fingerprint, "begun_at": now}
        try:
            writes = self._effects.put(key, begun, when=IS_FREE, attempt=mine, now=now)
            self._storage.write(self._message, writes)
        except ConditionFailedError:
            earlier = self._effects.get(key) or {}
            if earlier.get("is_cancelled"):
                return self._in_place_of_a_cancelled(kind, request)
            outcome = earlier.get("outcome")
            return Effect(
                name,
                is_new=False,
                is_same=earlier.get("fingerprint") == fingerprint,
                outcome=ToolResult(outcome, earlier.get("user_text", "")) if outcome else None,
                seconds_ago=now - earlier.get("begun_at", now),
            )
        return Effect(name, is_new=True)

    def _in_place_of_a_cancelled(self, kind: str, request: str) -> Effect:
        """The earlier attempt may have made this change at its next try. If not, it is new."""
        number, start = self._begun[kind], f"{self.id}#{kind}#"
        found = {int(key.removeprefix(start)): each for key, each in self._effects.items(start)}
        later = [n for n in sorted(found) if n > number and not found[n].get("is_cancelled")]
        if later and found[later[0]].get("fingerprint") == digest(request):
            number = later[0]
        else:
            self._effects.delete(f"{start}{number}").apply()
        self._begun[kind] = number - 1
        return self.begin_effect(kind, request)

    def finish_effect(self, effect: Effect, outcome: ToolResult) -> None:
        write = self._effects.update(
            effect.key.removeprefix("effect#"),
            "SET #outcome = :outcome, #user_text = :user_text",
            when="attribute_exists(#pk)",
            outcome=cut(outcome.text, MAX_RESULT_CHARACTERS),
            user_text=cut(outcome.user_text, MAX_RESULT_CHARACTERS),
        )
        with suppress(BotError):  # Then a later attempt says that it does not know.
            self._storage.write(self._message, [write])

    def cancel_effect(self, effect: Effect) -> None:
        """Note that a change certainly did not begin, so that it can be retried."""
        key, change = effect.key.removeprefix("effect#"), "SET #is_cancelled = :yes"
        with suppress(StorageError):
            self._effects.update(key, change, when="attribute_exists(#pk)", yes=True).try_to_apply()

    def _beat(self) -> list[Write]:
        """Return the write that is both this run's claim and what the console shows of it."""
        message, now = self._message, time.time()
        shown = {
            "turn": self.id[:SHORT_ID],
            "time": self._started_at,
            "prompt": cut(message.text, SHOWN_CHARACTERS),
            "speaker": message.speaker,
            "scheduled": message.scheduled,
        }
        record = {"shown": shown, "attempt": self._attempt, "expires_at": int(now + ALIVE_SECONDS)}
        return self._running.put(self.id, record, when=IS_FREE, attempt=self._attempt, now=now)
