"""Takes documents in, and gives them their indexes."""

import time
import uuid
from collections.abc import Iterator
from dataclasses import replace

from lambda_function.core.bot import Bot
from lambda_function.core.clock import JOB_SECONDS, Deadline
from lambda_function.core.errors import ErasedError, StorageError
from lambda_function.core.jobs import Job
from lambda_function.core.message import File, Message
from lambda_function.core.records import pick
from lambda_function.core.text import pieces
from lambda_function.core.turn import Turn
from lambda_function.features.documents import scans
from lambda_function.features.documents.contents import Contents
from lambda_function.features.documents.reading import DocumentError, read
from lambda_function.features.documents.store import PACKS, Document, Documents, id_of, pack_of
from lambda_function.models import ModelSettings
from lambda_function.models.profiles import further_endpoint
from lambda_function.models.search_vectors import embedded
from lambda_function.services.dynamodb import ConditionFailedError
from lambda_function.services.queue import Queue
from lambda_function.services.telemetry import best_effort
from lambda_function.storage import search_index
from lambda_function.storage.collection import Storage
from lambda_function.storage.search_index import PASSAGE_BYTES, Passage, Segment

MAX_DOCUMENTS = 500
RECORD_BYTES = 6_000  # Only a longer row of a table is cut.
SHARE_OF_THE_TIME = 0.7

WORTH_A_PACK = 8  # Indexes of one shelf that an instance would have to fetch one by one.


def passages_of(contents: Contents) -> Iterator[Passage]:
    for part in contents.parts:
        size = RECORD_BYTES if part.is_rows else PASSAGE_BYTES
        for piece in [part.text] if len(part.text.encode()) <= size else pieces(part.text, size):
            yield from [Passage(replace(part, text=piece).whole, part.place)] if piece else []


def segment_of(name: str, contents: Contents) -> Segment:
    found = list(passages_of(contents))
    return Segment.of(found, (f"{name.rpartition('.')[0]} {each.label}" for each in found))


def check_room(store: Documents, shelf: str, name: str) -> None:
    if len({name, *(each.name for each in store.on([shelf]))}) > MAX_DOCUMENTS:
        raise DocumentError("too_many", name)


def add(
    storage: Storage, cause: Message, shelf: str, file: File, contents: Contents, *, in_chat: bool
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
    if in_chat and replaced and replaced.session and replaced.digest == file.digest:
        # It stays the first message's, so that unsending this one keeps it.
        also_in = sorted({*replaced.also_in, session_id} - {replaced.session})
        document = replace(document, also_in=also_in, **pick(replaced, "session", "origin"))
    try:
        storage.write(cause, store.mark_pending(document), personal=True)
    except ErasedError:  # An earlier attempt may have filled a folder behind the erase.
        store.empty_folders_like(document)
        raise
    store.bucket.put(f"{folder}/file", file.data, "application/octet-stream")
    index = search_index.save(store.bucket, folder, segment_of(file.name, contents)).key
    document = replace(store.with_contents(document, contents), index=index)
    try:
        storage.write(cause, store.addition(document, replaced), personal=True)
    except (ConditionFailedError, ErasedError) as error:
        if (there := store.get(document.id)) is None or there.folder != folder:
            store.discard(document)
            raise error if isinstance(error, ErasedError) else StorageError(str(error)) from None
    if replaced:
        store.discard(replaced)
    _ask_for_the_rest(storage, cause, document, contents)
    return document


def resume(storage: Storage, cause: Message, document_id: str) -> None:
    """Go on transcribing one that has moved, which its job no longer finds."""
    document = Documents(storage).get(document_id)
    if document and any(each.kind == "scans_to_come" for each in document.gaps):
        _ask_for_scans(storage, cause, document)


def _ask_for_the_rest(storage: Storage, cause: Message, new: Document, contents: Contents) -> None:
    if contents.has_scans_to_come:
        _ask_for_scans(storage, cause, new)
    else:
        ask_for_vectors(storage, cause, new)


def _ask_for_scans(storage: Storage, cause: Message, new: Document) -> None:
    with best_effort("transcribing put off"):  # Until then, the pages are named as unread.
        job = Job.later("document_scans", cause, document=new.id)
        Queue(storage.settings).send(job, own_group=True)


def transcribe_more(turn: Turn, document_id: str) -> None:
    store = Documents(turn.storage)
    if not (document := store.get(document_id)) or not (file := _file_of(store, document)):
        return
    if contents := store.contents_of(document):
        unread = contents.unread_scans
        scans.transcribe(turn, file, contents)
        contents.has_scans_to_come &= contents.unread_scans != unread  # Or it would never end.
        _renew(store, document, contents)
        _ask_for_the_rest(turn.storage, turn.message, document, contents)


def _file_of(store: Documents, document: Document) -> File | None:
    file = File(document.name, store.bucket.get(f"{document.folder}/file") or b"")
    return file if file.digest == document.digest else None


def read_again(store: Documents, document: Document, deadline: Deadline) -> Contents | None:
    """Read a stored file anew. Return None if it is lost or damaged."""
    try:
        contents = read(file, deadline) if (file := _file_of(store, document)) else None
    except DocumentError:
        return None
    if contents:
        _renew(store, document, contents)
    return contents


def _renew(store: Documents, document: Document, contents: Contents) -> None:
    new = store.with_contents(document, contents)
    swap(store, document, new, segment_of(document.name, contents))


def swap(store: Documents, old: Document, new: Document, segment: Segment) -> None:
    new = replace(new, index=search_index.save(store.bucket, old.folder, segment).key)
    loser = old if store.update(old, new) else new
    unused = [loser.index]
    if loser.contents and old.contents != new.contents:
        unused += [loser.contents, f"{loser.contents}.sqlite"]
    search_index.delete(store.bucket, unused)


def ask_for_vectors(storage: Storage, cause: Message, document: Document) -> None:
    if further_endpoint(storage.settings.of(ModelSettings), "embedding"):
        with best_effort("embedding put off"):  # The next search asks again.
            job = Job.later("document_vectors", cause, document=document.id)
            Queue(storage.settings).send(job, own_group=True)


def give_vectors(bot: Bot, document_id: str, cause: Message) -> None:
    storage, store = bot.storage, Documents(bot.storage)
    document, working = store.get(document_id), bot.deadline(JOB_SECONDS).share(SHARE_OF_THE_TIME)
    if not document or not (segment := search_index.load(store.bucket, document.index)):
        return
    if (better := embedded(segment, cause.person, storage, working)) is segment:
        return
    swap(store, document, document, better)
    if not working.seconds_left:
        ask_for_vectors(storage, cause, document)


def pack(store: Documents, shelf: str) -> None:
    """Removing a document deletes every pack. One that goes meanwhile must not stay in this."""
    keys, name = {each.index for each in store.on([shelf])}, pack_of(shelf)
    if len(keys) >= WORTH_A_PACK:
        search_index.save_pack(store.bucket, name, keys)
    if len(keys) < WORTH_A_PACK or not keys <= {each.index for each in store.on([shelf])}:
        store.bucket.delete([name])


def pack_all(store: Documents) -> None:
    """Renew the packs that there are, which also mends one whose job has died."""
    shelves = {pack_of(each.shelf): each.shelf for each in store.all()}
    for name in store.bucket.times(PACKS):
        if name in shelves:
            pack(store, shelves[name])
        else:
            store.bucket.delete([name])
