"""A chat's recent messages by id, as LINE sends only a quoted one's id, and photos that wait.

A set is answered when it is whole, when the chat goes on, or when no more has come for a while.
"""

import contextlib
import time
from dataclasses import dataclass, field, replace

from lambda_function.core.bot import Bot
from lambda_function.core.errors import ErasedError, StorageError, UndeliverableError
from lambda_function.core.jobs import Job
from lambda_function.core.message import OWN_WORDS, Attachment, Attempt, Message, Quote
from lambda_function.services.dynamodb import ConditionFailedError
from lambda_function.services.queue import Queue
from lambda_function.services.telemetry import best_effort
from lambda_function.storage.collection import REDELIVERY_DAYS, Bookkeeping, Storage
from lambda_function.storage.people import Visits

DUE = "photos_due"
WAIT_SECONDS = 10  # For a photo that is known to be missing.
QUIET_SECONDS = 3  # Where the sender's app does not say how many there are.


@dataclass(frozen=True)
class Said:
    text: str
    files: list[Attachment] = field(default_factory=list)
    author: str = ""
    message_id: str = ""


@dataclass(frozen=True)
class WaitingPhoto:
    job: Job
    received_at: float
    due: float


SAID = Bookkeeping("said", Said, days=7)
SENT = Bookkeeping("sent", Said, erased="with_anything", days=7)  # By the bot.
TRIED = Bookkeeping("tried", dict, days=1, backup="no")  # Replies of which LINE said nothing.
WAITING_PHOTOS = Bookkeeping[WaitingPhoto]("photo", WaitingPhoto, days=REDELIVERY_DAYS)
SEEN = Bookkeeping(
    "seen", dict, erased="never", expires=False, days=REDELIVERY_DAYS, backup="notes"
)


class Quotable:
    def __init__(self, storage: Storage, session_id: str) -> None:
        self._storage, self._session_id = storage, session_id
        self._said, self._sent = SAID.of(storage, session_id), SENT.of(storage, session_id)

    def keep(self, job: Job, message: Message) -> None:
        text = "\n".join([message.text, *(f"(A sticker: {each.text})" for each in job.quotes)])
        said = Said(text.strip(), job.files, message.person.account, message.external_id)
        writes = self._said.put(message.external_id, said)
        self._storage.write(message, writes + Visits(self._storage).note(message))

    def keep_own(self, cause: Message, texts: dict[str, str]) -> None:
        """Keep what the bot has sent, by id."""
        writes = [write for id, text in texts.items() for write in self._sent.put(id, Said(text))]
        with contextlib.suppress(StorageError, ErasedError):  # It has been sent all the same.
            if writes:
                self._storage.write(cause, writes)

    def find(self, message_id: str, asker: str) -> list[Quote | Attachment]:
        if own := self._sent.get(message_id):
            return [Quote(OWN_WORDS, own.text)]
        if not (said := self._said.get(message_id) or self._stored(message_id)):
            return [Quote("The user quotes a message", "(You do not have it. Do not guess at it.)")]
        whose = "their own message" if said.author == asker else said.author.partition(":")[2][:11]
        quote = Quote(f"The user quotes {whose or 'someone'}", said.text or "(a file)")
        parts: list[Quote | Attachment] = [quote, *said.files]
        return [replace(each, author=said.author, message_id=message_id) for each in parts]

    def _stored(self, message_id: str) -> Said | None:
        from lambda_function.storage.sessions import Session  # The webhook does without it.

        log = Session(self._storage, self._session_id).log()
        found = next((each for each in log if each.metadata.message_id == message_id), None)
        return Said(found.own_text, author=found.metadata.author) if found else None


class PhotoSets:
    def __init__(self, bot: Bot, session_id: str) -> None:
        self._bot, self._storage = bot, bot.storage
        self._photos = WAITING_PHOTOS.of(bot.storage, session_id)
        self._seen = SEEN.of(bot.storage, session_id)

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

    def are_waiting(self, message: Message) -> bool:
        """Return whether photos are to be answered before this message."""
        return not message.chat.is_group and bool(self._waiting())

    def answer(self, attempt: Attempt) -> None:
        for photos in self._waiting().values():
            self._answer(photos, attempt)

    def _answer(self, photos: list[WaitingPhoto], attempt: Attempt) -> None:
        first, last = photos[0], max(photos, key=lambda each: each.due)
        ids = [each.job.message.message_id for each in photos]  # A photo is fetched by its id.
        files = [Attachment(id, is_picture=True, message_id=id) for id in ids]
        job = replace(first.job, payload=last.job.payload, files=files)
        own = replace(attempt, received_at=first.received_at)
        # It must not hold up the next message.
        with best_effort("photos not answered", ErasedError, UndeliverableError):
            self._bot.delivery(job, self._bot.channels[job.channel].message_of(job, own)).reply()
        self._storage.table.delete_all([self._photos.key(id) for id in ids])

    def _waiting(self) -> dict[str, list[WaitingPhoto]]:
        sets: dict[str, list[WaitingPhoto]] = {}
        for photo in sorted(self._photos.all(), key=_place):
            sets.setdefault(photo.job.payload["set"], []).append(photo)
        return sets


def _place(photo: WaitingPhoto) -> tuple[int, float]:
    return int(photo.job.payload.get("index", 0)), photo.due
