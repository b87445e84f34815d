"""Stores a document that has been read, and later gives it its vectors."""

import time
import uuid
from dataclasses import replace

from lambda_function.core.bot import Bot
from lambda_function.core.deadline import JOB_SECONDS, Deadline
from lambda_function.core.errors import BotError, ErasedError, StorageError
from lambda_function.core.jobs import Job
from lambda_function.core.message import Attempt, Message
from lambda_function.core.parts import File
from lambda_function.core.text import pieces
from lambda_function.features.documents.reading import DocumentError, read
from lambda_function.features.documents.store import Document, Documents, id_of
from lambda_function.models import ModelSettings
from lambda_function.models.meaning import embedded
from lambda_function.models.profiles import embedding_model
from lambda_function.services.dynamodb import ConditionFailedError
from lambda_function.services.queue import Queue
from lambda_function.services.telemetry import log_failure
from lambda_function.storage import segments
from lambda_function.storage.collection import Storage
from lambda_function.storage.segments import PASSAGE_BYTES, Passage, Segment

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
    replaced, session_id = store.in_the_place(id_of(shelf, file.name)), cause.chat.session_id
    earlier = {replaced.session, *replaced.also_in} if replaced else set()
    document = Document(
        shelf=shelf,
        name=file.name,
        digest=file.digest,
        bytes=len(file.data),
        at=time.time(),
        folder=folder,
        index="",
        person=person.id if in_chat else person.account,
        session=session_id if in_chat else "",
        also_in=sorted(earlier - {"", session_id}),
        origin=[person.account, cause.external_id],
    )
    try:
        storage.write(cause, store.mark_pending(document), personal=True)
    except ErasedError:  # An earlier attempt may have filled a folder behind the erase.
        store.empty_folders_like(document)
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


def with_new_index(storage: Storage, document: Document, deadline: Deadline) -> Segment | None:
    """Make an index again from the file. Return None if that is lost or damaged too."""
    store = Documents(storage)
    try:
        file = File(document.name, store.bucket.get(f"{document.folder}/file") or b"")
        if file.digest != document.digest:
            return None
        segment = segment_of(document.name, read(file, deadline))
    except DocumentError:
        return None
    segment = segments.save(store.bucket, document.folder, segment)
    is_set = store.set_index(document, segment.key)
    segments.delete(store.bucket, [document.index if is_set else segment.key])
    return segment


def ask_for_vectors(storage: Storage, cause: Message, document: Document) -> None:
    try:
        if embedding_model(storage.settings.of(ModelSettings)):
            job = Job.later("document_vectors", cause, document=document.id)
            Queue(storage.settings).send(job, own_group=True)
    except BotError as error:  # The next search asks again.
        log_failure("embedding put off", error)


def give_vectors(bot: Bot, storage: Storage, job: Job, attempt: Attempt) -> None:
    store, cause = Documents(storage), bot.channels[job.channel].message_of(job, attempt)
    document, deadline = store.get(job.payload["document"]), bot.deadline(JOB_SECONDS)
    if not document or not (segment := segments.load(store.bucket, document.index)):
        return
    working = deadline.capped(SHARE_OF_THE_TIME * deadline.seconds_left)
    if (better := embedded(segment, cause.person, storage, working)) is segment:
        return
    key = segments.save(store.bucket, document.folder, better).key
    segments.delete(store.bucket, [document.index if store.set_index(document, key) else key])
    if not working.seconds_left:
        ask_for_vectors(storage, cause, document)
