"""Finds the passages of documents that bear on a question."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from lambda_function.core.clock import Deadline
from lambda_function.core.jobs import Job
from lambda_function.core.turn import Turn
from lambda_function.features.documents.contents import Contents
from lambda_function.features.documents.indexing import (
    WORTH_A_PACK,
    ask_for_vectors,
    read_again,
    segment_of,
    swap,
)
from lambda_function.features.documents.store import Document, Documents, pack_of
from lambda_function.features.documents.wording import quoted
from lambda_function.models.search_vectors import query_for
from lambda_function.services.queue import Queue
from lambda_function.services.telemetry import best_effort
from lambda_function.storage import search_index
from lambda_function.storage.search_index import Passage, Query, Segment, ranked
from lambda_function.storage.traces import note_quoted

SHARE_FOR_READING_AGAIN = 0.4
MAY_HIDE_TEXT = (".docx", ".xlsx", ".xlsm", ".html", ".htm")
AT_ONCE = 16
MOST_PASSAGES = 8
MOST_JOBS = 20  # That one search asks for.
REACH = (0.1,)


def search(
    turn: Turn, documents: list[Document], words: str, characters: int
) -> tuple[list[tuple[Document, Passage]], list[str]]:
    """Return the best passages first, and the names of the documents that were not searched."""
    storage, store = turn.storage, Documents(turn.storage)
    documents = _up_to_date(store, documents, turn.deadline.share(SHARE_FOR_READING_AGAIN))
    _unpack(turn, documents)

    def load(document: Document) -> Segment | None:
        if not document.contents and document.name.lower().endswith(MAY_HIDE_TEXT):
            return None  # Its index has the hidden text too.
        if found := search_index.load(store.bucket, document.index):
            return found
        if (newer := store.get(document.id)) and newer.index != document.index:
            return load(newer)  # It has just been given its vectors.
        if newer and (contents := store.contents_of(newer)):
            swap(store, newer, newer, segment := segment_of(newer.name, contents))
            return segment
        contents = read_again(store, newer, turn.deadline) if newer else None
        return segment_of(document.name, contents) if contents else None

    with ThreadPoolExecutor(AT_ONCE) as pool:
        asked = pool.submit(query_for, words, storage, turn.deadline)
        every = list(zip(documents, pool.map(load, documents), strict=True))
    loaded = [(document, segment) for document, segment in every if segment]
    query, chosen = asked.result(), list[tuple[Document, Passage]]()
    for document in [d for d, s in loaded if query.model and s.unembedded(query.model)][:MOST_JOBS]:
        ask_for_vectors(storage, turn.message, document)
    for number, row in _ranked(query, [segment for _, segment in loaded])[:MOST_PASSAGES]:
        document, passage = loaded[number][0], loaded[number][1].passages[row]
        characters -= len(quoted(passage.text)) + len(document.name) + len(passage.label) + 8
        if characters >= 0 or not chosen:
            chosen.append((document, passage))
    note_quoted(turn, (document.source for document, _ in chosen))
    return chosen, [document.name for document, segment in every if not segment]


def _unpack(turn: Turn, documents: list[Document]) -> None:
    """Fetch a large shelf's indexes in one call. If its pack lacks many, ask for a new one."""
    for shelf in {each.shelf for each in documents}:
        keys = [each.index for each in documents if each.shelf == shelf]
        if len(search_index.not_in_memory(keys)) < WORTH_A_PACK:
            continue
        packed = search_index.load_pack(turn.storage.bucket, pack_of(shelf), keys)
        if len({*keys} - packed) >= WORTH_A_PACK:
            with best_effort("packing put off"):
                job = Job.later("document_pack", turn.message, shelf=shelf)
                Queue(turn.settings).send(job, own_group=True)


def _up_to_date(store: Documents, documents: list[Document], deadline: Deadline) -> list[Document]:
    """Read again, for as long as there is time, those that have only an index."""
    found = []
    for each in documents:
        is_due = not each.contents and not each.name.lower().endswith((".md", ".txt"))
        is_read = is_due and deadline.seconds_left and read_again(store, each, deadline)
        found.append((is_read and store.get(each.id)) or each)
    return found


def excerpt(name: str, contents: Contents, question: str, max_bytes: int) -> tuple[str, bool]:
    """Return a whole document if it fits, and whether it does. If not, give its start, what has
    the question's words, and pieces from all through it."""
    whole = "\n".join(f"({p.place})\n{p.whole}" if p.place else p.whole for p in contents.parts)
    if len(whole.encode()) <= max_bytes:
        return whole, True
    segment = segment_of(name, contents)
    count, rows = len(segment.passages), list[int]()
    room = max(3, max_bytes // search_index.PASSAGE_BYTES)
    asked = [row for _, row in _ranked(Query(question), [segment])[: room // 3]]
    spread = np.linspace(0, count - 1, room // 2).astype(int).tolist()
    for row in dict.fromkeys([0, *asked, *spread, *range(count)]):
        if (max_bytes := max_bytes - len(segment.passages[row].text.encode()) - 30) < 0 and rows:
            break
        rows.append(row)
    shown = (segment.passages[row] for row in sorted(rows))
    note = f"(Only {len(rows)} of its {count} parts follow. read_document gives it in order.)"
    return "\n".join([note, *(f"({each.label or '…'})\n{each.text}" for each in shown)]), False


def _ranked(query: Query, every: Sequence[Segment]) -> list[tuple[int, int]]:
    return ranked(query, every, [np.ones(len(each.passages), bool) for each in every], REACH)
