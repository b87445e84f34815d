"""Answers aloud, and records how far an answer was heard."""

import contextlib
from dataclasses import replace
from typing import Any

from device.protocol import Status, Then
from lambda_function.core.channel import Messenger, Post
from lambda_function.core.clock import JOB_SECONDS, Deadline
from lambda_function.core.entries import Entry
from lambda_function.core.errors import TryLaterError, UndeliverableError
from lambda_function.core.message import Message
from lambda_function.core.text import digest
from lambda_function.core.turn import SHORT_ID, Sink
from lambda_function.robot.client import Robot, RobotError
from lambda_function.robot.settings import RobotSettings
from lambda_function.robot.speech import Utterance
from lambda_function.storage.collection import Storage
from lambda_function.storage.idempotency import TurnRecord
from lambda_function.storage.sessions import Session

REFUSALS = (Status.REJECTED, Status.EARLY, Status.EXPIRED, Status.FAILED)

CUT_OFF = "\n\n(Cut off"
UNCONFIRMED = f"{CUT_OFF}: the robot did not take this, so it may not have been spoken.)"
QUOTED_CHARACTERS = 80


class Voice(Messenger):
    def __init__(self, name: str, storage: Storage, message: Message, *, was_asked: bool) -> None:
        self._storage, self._message, self._was_asked = storage, message, was_asked
        self._turn = TurnRecord(storage, message).id[:SHORT_ID]
        deadline = Deadline.after(storage.settings.turn_seconds or JOB_SECONDS)
        self._robot = Robot(storage.settings.of(RobotSettings), name, deadline)
        self._answer = Utterance(
            self._robot, self._turn, message.person.language, can_wait=not was_asked
        )

    def sink(self) -> Sink | None:
        return self._show if self._was_asked else None

    def send(self, post: Post, deadline: Deadline) -> None:
        """An answer that the robot misses is given up. A reminder is tried again."""
        robot, language = replace(self._robot, deadline=deadline), self._message.person.language
        utterance = self._answer if post.is_answer else Utterance(robot, digest(post.key), language)
        utterance.robot, is_awaited = robot, self._was_asked and post.is_answer
        try:
            if not is_awaited:
                robot.need_online()
            last = utterance.finish(post.texts[0], Then.LISTEN if is_awaited else Then.REST)
            report = utterance.outcome(last, until_spoken=not is_awaited)
        except RobotError as error:
            raise TryLaterError(f"The robot could not be reached ({error.code}).") from error
        if not report and not is_awaited:
            raise TryLaterError("The robot did not answer.")
        if post.is_answer and (not report or report.status in (Status.REJECTED, Status.EARLY)):
            mark_as_cut_off(self._storage, self._message.chat.session_id, self._turn, None)
        if report and report.status in REFUSALS and not is_awaited:
            raise UndeliverableError(f"The robot refused: {report.detail or report.status}.")

    def _show(self, news: dict[str, Any]) -> None:
        if "text" in news:
            with contextlib.suppress(RobotError):  # It goes with the rest.
                self._answer.begin(news["text"])


def mark_as_cut_off(storage: Storage, session_id: str, turn: str, said: str | None) -> None:
    """Add to a turn's answer how far it was spoken, or with None that this is not known."""
    how_far = f"after “{said[-QUOTED_CHARACTERS:]}”. The rest" if said else "at once. It"
    note = UNCONFIRMED if said is None else f"{CUT_OFF} {how_far} was not spoken.)"

    def marked(entry: Entry) -> Entry:
        is_it = entry.type == "ai" and entry.metadata.turn == turn and CUT_OFF not in entry.text
        return entry.with_content(entry.text + note) if is_it else entry

    Session(storage, session_id).rewrite_window(lambda batch: [e and marked(e) for e in batch])
