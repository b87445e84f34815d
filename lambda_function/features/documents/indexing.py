"""Takes documents in, gives them their indexes, and finds the passages that bear on a question."""

import time
import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count

import numpy as np

from lambda_function.core.bot import Bot
from lambda_function.core.clock import JOB_SECONDS, Deadline
from lambda_function.core.errors import ErasedError, StorageError
from lambda_function.core.files import unread
from lambda_function.core.jobs import Job
from lambda_function.core.message import File, Message, Quote
from lambda_function.core.records import pick
from lambda_function.core.text import as_code, pieces
from lambda_function.core.turn import Turn
from lambda_function.features.documents.reading import DocumentError, read
from lambda_function.features.documents.store import Document, Documents, id_of, shelf_of
from lambda_function.language.templates import has_pattern
from lambda_function.models import ModelSettings
from lambda_function.models.meaning import embedded, query_for
from lambda_function.models.profiles import further_endpoint
from lambda_function.services.dynamodb import ConditionFailedError
from lambda_function.services.queue import Queue
from lambda_function.services.telemetry import best_effort
from lambda_function.storage import search_index
from lambda_function.storage.collection import Storage
from lambda_function.storage.search_index import PASSAGE_BYTES, Passage, Query, Segment, ranked
from lambda_function.storage.traces import note_quoted

MAX_DOCUMENTS = 500
SHARE_OF_THE_TIME = 0.7

AT_ONCE = 16
MOST_PASSAGES = 8
MOST_JOBS = 20  # That one search asks for.
REACH = (0.1,)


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
    document = replace(document, index=search_index.save(store.bucket, folder, segment).key)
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


def _with_new_index(store: Documents, document: Document, deadline: Deadline) -> Segment | None:
    """Make an index again from the file. Return None if that is lost or damaged too."""
    file = File(document.name, store.bucket.get(f"{document.folder}/file") or b"")
    if file.digest != document.digest:
        return None
    try:
        return _swap_index(store, document, segment_of(document.name, read(file, deadline)))
    except DocumentError:
        return None


def _swap_index(store: Documents, document: Document, segment: Segment) -> Segment:
    saved = search_index.save(store.bucket, document.folder, segment)
    is_set = store.set_index(document, saved.key)
    search_index.delete(store.bucket, [document.index if is_set else saved.key])
    return saved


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
    _swap_index(store, document, better)
    if not working.seconds_left:
        ask_for_vectors(storage, cause, document)


def search(
    turn: Turn, documents: list[Document], words: str, characters: int
) -> tuple[list[tuple[str, str]], list[str]]:
    """Return the best passages first, each with its place, and the names of damaged documents."""
    storage, store = turn.storage, Documents(turn.storage)

    def load(document: Document) -> Segment | None:
        if found := search_index.load(store.bucket, document.index):
            return found
        if (newer := store.get(document.id)) and newer.index != document.index:
            return load(newer)  # It has just been given its vectors.
        return _with_new_index(store, newer, turn.deadline) if newer else None

    with ThreadPoolExecutor(AT_ONCE) as pool:
        asked = pool.submit(query_for, words, storage, turn.deadline)
        every = list(zip(documents, pool.map(load, documents), strict=True))
    loaded = [(document, segment) for document, segment in every if segment]
    query, chosen = asked.result(), list[tuple[Document, Passage]]()
    for document in [d for d, s in loaded if query.model and s.unembedded(query.model)][:MOST_JOBS]:
        ask_for_vectors(storage, turn.message, document)
    for number, row in _ranked(query, [segment for _, segment in loaded])[:MOST_PASSAGES]:
        document, passage = loaded[number][0], loaded[number][1].passages[row]
        characters -= len(_quoted(passage.text)) + len(document.name) + len(passage.label) + 8
        if characters >= 0 or not chosen:
            chosen.append((document, passage))
    note_quoted(turn, (document.source for document, _ in chosen))
    found = [(", ".join(filter(None, [d.name, p.label])), _quoted(p.text)) for d, p in chosen]
    return found, [document.name for document, segment in every if not segment]


def excerpt(
    pages: list[tuple[str, str]], segment: Segment, question: str, max_bytes: int, *, is_kept: bool
) -> str:
    """Return a whole document if it fits. If not, its start, what has the question's words, and
    pieces from all through it."""
    whole = "\n".join(f"({place})\n{text}" if place else text for place, text in pages)
    if len(whole.encode()) <= max_bytes:
        return whole
    count, rows = len(segment.passages), list[int]()
    room = max(3, max_bytes // search_index.PASSAGE_BYTES)
    asked = [row for _, row in _ranked(Query(question), [segment])[: room // 3]]
    spread = np.linspace(0, count - 1, room // 2).astype(int).tolist()
    for row in dict.fromkeys([0, *asked, *spread, *range(count)]):
        if (max_bytes := max_bytes - len(segment.passages[row].text.encode()) - 30) < 0 and rows:
            break
        rows.append(row)
    shown = (segment.passages[row] for row in sorted(rows))
    rest = " search_documents finds the others." if is_kept else ""
    note = f"(Only {len(rows)} of its {count} parts follow.{rest})"
    return "\n".join([note, *(f"({each.label or '…'})\n{each.text}" for each in shown)])


def _ranked(query: Query, every: Sequence[Segment]) -> list[tuple[int, int]]:
    return ranked(query, every, [np.ones(len(each.passages), bool) for each in every], REACH)


def _quoted(text: str) -> str:
    """Mark each line, so that no text can pass for another file's name, or for an order."""
    return "\n".join(f"> {line}" for line in text.splitlines())


def opened(turn: Turn, room: int) -> tuple[list[Quote], list[str]]:
    """Return the excerpts, and the names of the documents. A refusal leaves none of them stored."""
    message, store, shelf = turn.message, Documents(turn.storage), shelf_of(turn.message)
    quotes, notes, new = list[Quote](), [turn.opening], dict[str, tuple[File, Segment]]()
    for file in message.files:
        name, is_new = " ".join(file.name.split())[-200:], not file.message_id
        if is_new:  # If not, it is in a message that this one quotes or follows.
            name, note = _place_for(store, turn, File(name, file.data), set(new))
            notes.append(note)
            check_room(store, shelf, name)
        try:
            pages = read(File(name, file.data), turn.deadline)
        except DocumentError:
            if not file.is_background:
                raise
            quote = unread(name)
        else:
            segment = segment_of(name, pages)
            text = excerpt(pages, segment, message.text, room, is_kept=is_new)
            quote = Quote.of_file(name, text)
            new |= {name: (File(name, file.data), segment)} if is_new else {}
        quotes.append(replace(quote, **pick(file, "author", "message_id", "is_background")))
    for file, segment in new.values():
        add(turn.storage, message, shelf, file, segment, in_chat=True)
    turn.opening = "\n\n".join(filter(None, notes))
    return quotes, list(new)


def _place_for(store: Documents, turn: Turn, file: File, taken: set[str]) -> tuple[str, str]:
    """Return a name for a file, and what to say if another file has its own.

    It takes the place only of its sender's, and only if it is the same or they ask for that.
    """
    wants_to_replace = has_pattern("replacing", turn.message.text)
    stem, _, ending = file.name.rpartition(".")
    for number in count(1):
        name = file.name if number == 1 else f"{stem} ({number}).{ending}"
        there = store.get(id_of(shelf_of(turn.message), name))
        is_theirs = there is not None and there.person in turn.person.ids
        if name in taken:
            continue
        if not there or (is_theirs and there.digest == file.digest):
            break
        if is_theirs and wants_to_replace:
            return name, turn.say("document_replaced", name=as_code(name))
    names = {"name": as_code(file.name), "new": as_code(name)}
    return name, "" if name == file.name else turn.say("document_kept_beside", **names)
