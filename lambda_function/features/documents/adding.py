"""Stores a document that has been read, and later gives it its vectors."""

import time
import uuid
from dataclasses import replace

from lambda_function.core.bot import Bot
from lambda_function.core.deadline import JOB_SECONDS
from lambda_function.core.errors import BotError, ErasedError, StorageError
from lambda_function.core.jobs import Envelope, Job
from lambda_function.core.message import Attempt, Message
from lambda_function.core.parts import File
from lambda_function.core.text import pieces
from lambda_function.features.documents.reading import DocumentError
from lambda_function.features.documents.store import Document, Documents, id_of
from lambda_function.models import ModelSettings
from lambda_function.models.meaning import embedded
from lambda_function.models.profiles import embedding_model
from lambda_function.services.dynamodb import ConditionFailedError
from lambda_function.services.queue import Queue
from lambda_function.services.telemetry import log_failure
from lambda_function.storage import segments
from lambda_function.storage.partitions import DAY_SECONDS
from lambda_function.storage.segments import PASSAGE_BYTES, Passage, Segment
from lambda_function.storage.tables import Storage

MAX_DOCUMENTS = 500
SHARE_OF_THE_TIME = 0.7


def segment_of(name: str, pages: list[tuple[str, str]]) -> Segment:
    found = [
        Passage(piece, place) for place, text in pages for piece in pieces(text, PASSAGE_BYTES)
    ]
    return Segment.of(found, (f"{name.rpartition('.')[0]} {each.label}" for each in found))


def check_room(store: Documents, shelf: str, name: str) -> None:
    if len({name, *(each.name for each in store.on([shelf]))}) > MAX_DOCUMENTS:
        raise DocumentError("too_many", name)


def add(
    storage: Storage, cause: Message, shelf: str, file: File, segment: Segment, *, in_chat: bool
) -> Document:
    """One that was sent `in_chat` is erased with its message."""
    store, folder, person = Documents(storage), f"documents/{uuid.uuid4().hex}", cause.person
    replaced, now = store.get(id_of(shelf, file.name)), time.time()
    schedule_expiry(storage, cause, folder, now)
    document = Document(
        shelf=shelf,
        name=file.name,
        digest=file.digest,
        bytes=len(file.data),
        at=now,
        folder=folder,
        index="",
        person=person.id if in_chat else person.account,
        session=cause.chat.session_id * in_chat,
        origin=[person.account, cause.external_id],
    )
    try:
        storage.write(cause, [store.loosening(document)], personal=True)
    except ErasedError:  # An earlier attempt may have filled a folder behind the erase.
        store.sweep(lambda e: (e.session, e.origin) == (document.session, document.origin))
        raise
    store.bucket.put(f"{folder}/file", file.data, "application/octet-stream")
    document = replace(document, index=segments.save(store.bucket, folder, segment).key)
    try:
        storage.write(cause, store.addition(document, replaced), personal=True)
    except (ConditionFailedError, ErasedError) as error:
        if (there := store.get(document.id)) is None or there.folder != folder:
            store.discard(document)
            raise error if isinstance(error, ErasedError) else StorageError(str(error)) from None
    if replaced:
        store.discard(replaced)
    ask_for_vectors(storage, cause, document)
    return document


def schedule_expiry(storage: Storage, cause: Message, folder: str, added_at: float) -> None:
    if days := storage.settings.retention_days:
        job = _job(cause, "documents_expire", "")
        job = replace(job, message=Envelope(id=f"{folder} {days}", session_id="documents"))
        Queue(storage.settings).send_at(added_at + days * DAY_SECONDS + 60, job, apart=True)


def ask_for_vectors(storage: Storage, cause: Message, document: Document) -> None:
    try:
        if embedding_model(storage.settings.of(ModelSettings)):
            Queue(storage.settings).send(_job(cause, "document_vectors", document.id), apart=True)
    except BotError as error:  # The next search asks again.
        log_failure("embedding put off", error)


def give_vectors(bot: Bot, storage: Storage, job: Job, attempt: Attempt) -> None:
    store, cause = Documents(storage), bot.channels[job.channel].message_of(job, attempt)
    document, deadline = store.get(job.address["document"]), bot.deadline(JOB_SECONDS)
    if not document or not (segment := segments.load(store.bucket, document.index)):
        return
    working = deadline.capped(SHARE_OF_THE_TIME * deadline.seconds_left)
    if (better := embedded(segment, cause.person, storage, working)) is segment:
        return
    key = segments.save(store.bucket, document.folder, better).key
    segments.delete(store.bucket, [document.index if store.set_index(document, key) else key])
    if not working.seconds_left:
        ask_for_vectors(storage, cause, document)


def _job(cause: Message, kind: str, document_id: str) -> Job:
    bare = Envelope(
        id=uuid.uuid4().hex, session_id=cause.chat.session_id, account=cause.person.account
    )
    return Job(
        channel=cause.chat.channel, kind=kind, message=bare, address={"document": document_id}
    )
