"""A chat's recent messages by id, as LINE sends only a quoted one's id, and photos that wait."""

import contextlib
from dataclasses import dataclass, field, replace

from lambda_function.core.errors import ErasedError, StorageError
from lambda_function.core.jobs import Job
from lambda_function.core.message import Message
from lambda_function.core.parts import OWN_WORDS, Attachment, Quote
from lambda_function.storage.collection import REDELIVERY_DAYS, Bookkeeping, Storage
from lambda_function.storage.people import Visits
from lambda_function.storage.sessions import Session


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
WAITING_PHOTOS = Bookkeeping[WaitingPhoto]("photo", WaitingPhoto, days=REDELIVERY_DAYS)
SEEN = Bookkeeping("seen", dict, erased="never", days=REDELIVERY_DAYS, backup="notes")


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
        log = Session(self._storage, self._session_id).log()
        found = next((each for each in log if each.metadata.message_id == message_id), None)
        return Said(found.own_text, author=found.metadata.author) if found else None
