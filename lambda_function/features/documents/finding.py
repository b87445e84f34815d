"""Finds the passages of documents that bear on a question."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from lambda_function.core.turn import Turn
from lambda_function.features.documents.adding import ask_for_vectors, with_new_index
from lambda_function.features.documents.store import Document, Documents
from lambda_function.models.meaning import query_for
from lambda_function.storage import segments
from lambda_function.storage.collection import Storage
from lambda_function.storage.searching import Query, ranked
from lambda_function.storage.segments import Passage, Segment
from lambda_function.storage.traces import note_quoted

AT_ONCE = 16
MOST_PASSAGES = 8
MOST_JOBS = 20  # That one search asks for.
REACH = (0.1,)


def search(
    storage: Storage, turn: Turn, documents: list[Document], words: str, characters: int
) -> tuple[list[tuple[str, str]], list[str]]:
    """Return the best passages first, each with its place, and the names of damaged documents."""
    store = Documents(storage)

    def load(document: Document) -> Segment | None:
        if found := segments.load(store.bucket, document.index):
            return found
        if (newer := store.get(document.id)) and newer.index != document.index:
            return load(newer)  # It has just been given its vectors.
        return with_new_index(storage, newer, turn.deadline) if newer else None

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
    note_quoted(turn, (document.source for document, _ in chosen), storage)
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
    room = max(3, max_bytes // segments.PASSAGE_BYTES)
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
