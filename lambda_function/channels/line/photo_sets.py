"""Photos that were sent together come as separate events, in any order. They get one turn.

A set is answered when it is whole, when the chat goes on, or when no more has come for a while.
"""

import contextlib
import time
from dataclasses import replace

from lambda_function.channels.line.store import SEEN, WAITING_PHOTOS, WaitingPhoto
from lambda_function.core.bot import Bot
from lambda_function.core.errors import ErasedError, UndeliverableError
from lambda_function.core.jobs import Job
from lambda_function.core.message import Attempt, Message
from lambda_function.core.parts import Attachment
from lambda_function.services.dynamodb import ConditionFailedError
from lambda_function.services.queue import Queue
from lambda_function.services.telemetry import log_failure
from lambda_function.storage.collection import Storage

DUE = "photos_due"
WAIT_SECONDS = 10  # For a photo that is known to be missing.
QUIET_SECONDS = 3  # Where the sender's app does not say how many there are.


class PhotoSets:
    def __init__(self, bot: Bot, storage: Storage, session_id: str) -> None:
        self._bot, self._storage = bot, storage
        self._photos, self._seen = (
            WAITING_PHOTOS.of(storage, session_id),
            SEEN.of(storage, session_id),
        )

    def add(self, job: Job, message: Message) -> None:
        name, total = job.payload["set"], int(job.payload.get("total", 0))
        due = time.time() + (WAIT_SECONDS if total else QUIET_SECONDS)
        photo = WaitingPhoto(job, message.attempt.received_at, due)
        writes = self._seen.put(message.id, {}, when="attribute_not_exists(#pk)")
        writes += self._photos.put(message.external_id, photo, message)
        with contextlib.suppress(ConditionFailedError):  # LINE has sent it again.
            self._storage.write(message, writes)
        waiting = self._waiting().get(name, [])
        if total and len(waiting) >= total:
            self._answer(waiting, message.attempt)
        elif waiting:
            timer = self._bot.channels[job.channel].job(DUE, message.chat.session_id, message.id)
            Queue(self._bot.settings).send_after_a_delay(due, timer)

    def answer_if_due(self, job: Job, attempt: Attempt) -> None:
        """Each photo sets a timer, and only that of a set's last photo counts."""
        for photos in self._waiting().values():
            if max(photos, key=lambda each: each.due).job.message.id == job.message.id:
                self._answer(photos, attempt)

    def answer(self, attempt: Attempt) -> None:
        for photos in self._waiting().values():
            self._answer(photos, attempt)

    def _answer(self, photos: list[WaitingPhoto], attempt: Attempt) -> None:
        first, last = photos[0], max(photos, key=lambda each: each.due)
        ids = [each.job.message.message_id for each in photos]  # A photo is fetched by its id.
        files = [Attachment(id, is_picture=True, message_id=id) for id in ids]
        job = replace(first.job, payload=last.job.payload, files=files)
        own = replace(attempt, received_at=first.received_at)
        try:
            self._bot.reply(job, self._bot.channels[job.channel].message_of(job, own))
        except (ErasedError, UndeliverableError) as error:  # It must not hold up the next message.
            log_failure("photos not answered", error)
        self._storage.table.delete_all([self._photos.key(id) for id in ids])

    def _waiting(self) -> dict[str, list[WaitingPhoto]]:
        sets: dict[str, list[WaitingPhoto]] = {}
        for photo in sorted(self._photos.all(), key=_place):
            sets.setdefault(photo.job.payload["set"], []).append(photo)
        return sets


def _place(photo: WaitingPhoto) -> tuple[int, float]:
    return int(photo.job.payload.get("index", 0)), photo.due
