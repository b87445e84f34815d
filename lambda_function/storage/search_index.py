"""A search index: segments of passages in the bucket, ranked by words and meaning together.

An object is never changed. A new one takes its place, so a copy in memory cannot go stale.
"""

import io
import json
import re
import threading
import uuid
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import compress, zip_longest
from typing import Any, Self
from zipfile import BadZipFile, ZipFile

import numpy as np

from lambda_function.core.records import FORMAT, check_format
from lambda_function.core.text import to_json
from lambda_function.language.ranking import K1, B, query_terms, rarity, terms
from lambda_function.services.s3 import Bucket
from lambda_function.services.telemetry import log_failure

Array = np.ndarray[Any, Any]

PASSAGE_BYTES = 900
KEPT_PASSAGES = 300_000  # In memory, where each takes up to 2 KB.
AT_ONCE = 8
ARRAYS = ("terms", "rows", "counts", "signs", "has_signs")

_kept: dict[str, "Segment"] = {}
_lock = threading.Lock()

FIRSTS = 3  # So many of each ranking lead: another language shares no word, and a code no meaning.
MOST_FOUND = 300
SIGNS_OF_A_BYTE = 2.0 * np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1) - 1


@dataclass(frozen=True, slots=True)
class Passage:
    text: str
    label: str = ""  # Who said it, or which page it is on.
    position: int = 0  # In a session's log.
    at: int = 0  # When it was stored.
    said_at: int = 0
    # The author and id of its message, then of one that it quotes.
    origins: Sequence[Sequence[str]] = ()
    turn: str = ""


@dataclass(frozen=True)
class Segment:
    """`terms` is sorted, and says that passage `rows[n]` has that term `counts[n]` times.

    Of a vector only the sign of each number is kept, which is a thirty-second of its size.
    """

    passages: list[Passage]
    terms: Array
    rows: Array
    counts: Array
    signs: Array
    has_signs: Array
    model: str = ""  # The embedder that the signs are from.
    key: str = field(default="", compare=False)

    @classmethod
    def of(cls, passages: list[Passage], labels: Iterable[str]) -> Self:
        """`labels` are further words by which each passage can be found."""
        postings = [
            (code_of(term), row, min(count, 255))
            for row, (passage, label) in enumerate(zip(passages, labels, strict=True))
            for term, count in Counter(terms(f"{passage.text} {label}")).items()
        ]
        table = np.array(postings, np.uint32).reshape(-1, 3)
        no_signs = np.zeros((len(passages), 0), np.uint8), np.zeros(len(passages), bool)
        return cls(passages, *_sorted(*table.T), *no_signs)

    @cached_property
    def lengths(self) -> Array:
        return np.array([len(each.text) for each in self.passages], np.float32)

    @cached_property
    def stored_at(self) -> Array:
        return np.array([each.at for each in self.passages], np.int64)

    @cached_property
    def authors(self) -> Array:
        return np.array([each.origins[0][0] if each.origins else "" for each in self.passages], str)

    @cached_property
    def sum_of_signs(self) -> Array:
        ones = np.unpackbits(self.signs[self.has_signs], axis=1).sum(axis=0, dtype=float)
        return np.asarray(2 * ones - self.has_signs.sum())

    def unembedded(self, model: str) -> list[int]:
        return [int(n) for n in np.flatnonzero(~self.has_signs | (model != self.model))]

    def with_signs(self, model: str, rows: list[int], signs: Array) -> "Segment":
        is_same = model == self.model and signs.shape[1] == self.signs.shape[1]
        table = (
            self.signs.copy() if is_same else np.zeros((len(self.passages), signs.shape[1]), "B")
        )
        has_signs = self.has_signs & is_same
        table[rows], has_signs[rows] = signs, True
        return replace(self, signs=table, has_signs=has_signs, model=model, key="")

    def only(self, kept: Sequence[bool]) -> "Segment":
        if all(kept):
            return self
        is_kept = np.array(kept)
        stays, new_row = is_kept[self.rows], np.cumsum(is_kept) - 1
        return Segment(
            [each for each, keep in zip(self.passages, kept, strict=True) if keep],
            *_sorted(self.terms[stays], new_row[self.rows[stays]], self.counts[stays]),
            self.signs[is_kept],
            self.has_signs[is_kept],
            self.model,
        )

    def followed_by(self, new: "Segment") -> "Segment":
        """Return the two as one. `new` must have no vectors yet."""
        postings = zip(
            (self.terms, self.rows, self.counts),
            (new.terms, new.rows + len(self.passages), new.counts),
            strict=True,
        )
        return Segment(
            self.passages + new.passages,
            *_sorted(*map(np.concatenate, postings)),
            np.pad(self.signs, ((0, len(new.passages)), (0, 0))),
            np.concatenate([self.has_signs, new.has_signs]),
            self.model,
        )


def code_of(term: str) -> int:
    return zlib.crc32(term.encode())


def save(bucket: Bucket, folder: str, segment: Segment) -> Segment:
    """Store it under a new key, unless it has one."""
    if segment.key:
        return segment
    rows = [
        [p.text, p.label, p.position, p.at, p.said_at, p.origins, p.turn] for p in segment.passages
    ]
    about = to_json({"format": FORMAT, "model": segment.model, "passages": rows}).encode()
    arrays = {name: getattr(segment, name) for name in ARRAYS}
    np.savez(file := io.BytesIO(), about=np.frombuffer(about, np.uint8), **arrays)
    bucket.put(key := f"{folder}/{uuid.uuid4().hex}.npz", file.getvalue(), "application/zip")
    return _keep(replace(segment, key=key))


def load(bucket: Bucket, key: str) -> Segment | None:
    """Return a segment, or None if it is damaged or another has just taken its place."""
    if found := _kept.get(key):
        return found
    return _read(key, data) if (data := bucket.get(key)) else None


def not_in_memory(keys: list[str]) -> list[str]:
    return [key for key in keys if key not in _kept]


def save_pack(bucket: Bucket, name: str, keys: set[str]) -> None:
    """Keep a copy of these segments in one object, unless it has just these."""
    old = _open_pack(bucket, name)
    if (packed := {*old.namelist()}) == keys:
        return
    wanted = sorted(keys - packed)
    with ThreadPoolExecutor(AT_ONCE) as pool, ZipFile(file := io.BytesIO(), "w") as new:
        for key in keys & packed:
            new.writestr(key, old.read(key))
        for key, data in zip(wanted, pool.map(bucket.get, wanted), strict=True):
            if data:
                new.writestr(key, data)
    bucket.put(name, file.getvalue(), "application/zip")


def load_pack(bucket: Bucket, name: str, keys: list[str]) -> set[str]:
    """Take those of the segments into memory that a pack has, and return their keys."""
    pack = _open_pack(bucket, name)
    packed = {*keys} & {*pack.namelist()}
    for key in not_in_memory([*packed]):
        _read(key, pack.read(key))
    return packed


def _open_pack(bucket: Bucket, name: str) -> ZipFile:
    """One that is missing or damaged is empty."""
    with suppress(BadZipFile):
        if not (pack := ZipFile(io.BytesIO(bucket.get(name) or b""))).testzip():
            return pack
    return ZipFile(io.BytesIO(), "w")


def _read(key: str, data: bytes) -> Segment | None:
    try:
        with np.load(io.BytesIO(data)) as file:
            about = json.loads(file["about"].tobytes())
            arrays = {name: file[name] for name in ARRAYS}
    except Exception as error:  # A damaged archive fails in a dozen ways.
        log_failure("index damaged", error)
        return None
    check_format(about["format"])
    passages = [Passage(*row[:7]) for row in about["passages"]]
    return _keep(Segment(passages, **arrays, model=about["model"], key=key))


def load_all(bucket: Bucket, keys: list[str]) -> list[Segment | None]:
    if len(not_in_memory(keys)) < 2:
        return [load(bucket, key) for key in keys]
    with ThreadPoolExecutor(AT_ONCE) as pool:
        return list(pool.map(partial(load, bucket), keys))


def delete(bucket: Bucket, keys: Iterable[str]) -> None:
    bucket.delete(gone := list(keys))
    with _lock:
        for key in gone:
            _kept.pop(key, None)


def _keep(segment: Segment) -> Segment:
    with _lock:
        _kept[segment.key] = segment
        while sum(len(each.passages) for each in _kept.values()) > KEPT_PASSAGES:
            del _kept[next(iter(_kept))]
    return segment


def _sorted(codes: Array, rows: Array, counts: Array) -> tuple[Array, Array, Array]:
    order = np.argsort(codes, kind="stable")
    return codes[order], rows[order].astype(np.int32), counts[order].astype(np.uint8)


@dataclass(frozen=True)
class Query:
    text: str
    model: str = ""
    vector: Sequence[float] = ()  # Empty with no embedder, or with it down.


def ranked(
    query: Query, segments: Sequence[Segment], allowed: Sequence[Array], reach: Sequence[float] = ()
) -> list[tuple[int, int]]:
    """Return the best of the `allowed` passages, each as its segment's number and its row.

    A match also counts, by the weights in `reach`, for the passages 1, 2, … places away.
    """
    starts = np.cumsum([0, *(len(each.passages) for each in segments)])
    if not starts[-1] or not (is_allowed := np.concatenate(allowed)).any():
        return []
    by_words = _by_words(query.text, segments, starts, is_allowed, reach)
    by_meaning, has_meaning = _by_meaning(query, segments)
    has_meaning &= is_allowed
    has_words = is_allowed & (by_words > 0)
    around = _spread(_standard(by_meaning, has_meaning), reach)
    totals = _standard(by_words, is_allowed) + _standard(around, has_meaning)
    found = _best(totals, has_words | has_meaning)
    of_words, nearest = _best(by_words, has_words), _best(by_meaning, has_meaning)
    firsts = zip_longest(*(each[:FIRSTS] for each in (found, of_words, nearest)))
    leading = [row for rows in firsts for row in rows if row is not None]
    order = np.array(list(dict.fromkeys([*leading, *found])), int)
    numbers = np.searchsorted(starts, order, side="right") - 1
    return list(zip(numbers.tolist(), (order - starts[numbers]).tolist(), strict=True))


def without_common_names(text: str, segments: Sequence[Segment]) -> str:
    """An embedder finds each "Thanks, Maria!" nearer to a question on Maria than its answer."""
    count = sum(len(each.passages) for each in segments)

    def if_rare(name: re.Match[str]) -> str:
        codes = np.array([code_of(term) for term in terms(name[1])[:1]], np.uint32)
        uses = (
            e.terms.searchsorted(codes, "right") - e.terms.searchsorted(codes) for e in segments
        )
        return "" if _is_common(int(sum(each.sum() for each in uses)), count) else name[0]

    return re.sub(r"(?<= )([A-Z][a-z]+)\b(?:'s)?", if_rare, text)


def _is_common(uses: int, passages: int) -> bool:
    return uses > max(50, passages / 10)


def _by_words(
    text: str, segments: Sequence[Segment], starts: Array, is_allowed: Array, reach: Sequence[float]
) -> Array:
    """BM25."""
    codes = np.array([code_of(term) for term in query_terms(text)], np.uint32)
    lengths, size = np.concatenate([each.lengths for each in segments]), len(is_allowed)
    count, mean_length = int(is_allowed.sum()), lengths[is_allowed].mean()
    spans = [
        list(map(slice, each.terms.searchsorted(codes), each.terms.searchsorted(codes, "right")))
        for each in segments
    ]
    offsets, shares = np.arange(-len(reach), len(reach) + 1), np.array([*reach[::-1], 1, *reach])
    totals = np.zeros(size)
    for of_term in zip(*spans, strict=True):
        places = list(zip(segments, of_term, starts, strict=False))
        rows = np.concatenate([each.rows[span] + start for each, span, start in places])
        counts = np.concatenate([each.counts[span] for each, span, _ in places])[is_allowed[rows]]
        rows = rows[is_allowed[rows]]
        weights = counts / (1 - B + B * lengths[rows] / mean_length)
        worth = rarity(len(rows), count)
        if not _is_common(len(rows), count):  # A common word tells little about its neighbours.
            near, spread = (rows[:, None] + offsets).ravel(), np.outer(weights, shares).ravel()
            is_inside = (near >= 0) & (near < size)
            weights = np.bincount(near[is_inside], spread[is_inside], size)
            weights = weights[rows := np.flatnonzero(weights)]
        totals[rows] += worth * weights * (K1 + 1) / (weights + K1)
    return totals


def _by_meaning(query: Query, segments: Sequence[Segment]) -> tuple[Array, Array]:
    """Return the product of the query's vector with each passage's signs, and which have any."""
    vector = np.pad(np.array(query.vector, float), (0, -len(query.vector) % 8))
    matches = [e.model == query.model and 8 * e.signs.shape[1] == len(vector) > 0 for e in segments]
    # What all the passages have in common tells none from another.
    common = sum(each.sum_of_signs for each in compress(segments, matches)) + np.zeros(len(vector))
    vector = (vector - common * (vector @ common) / (common @ common or 1)).reshape(-1, 8)
    of_bytes = (vector @ SIGNS_OF_A_BYTE.T).astype(np.float32).ravel()
    places = 256 * np.arange(len(vector), dtype=np.uint16)
    products, has_signs = [], []
    for each, fits in zip(segments, matches, strict=True):
        products.append(
            of_bytes.take(each.signs + places) @ np.ones(len(vector), np.float32)
            if fits
            else np.zeros(len(each.passages), np.float32)
        )
        has_signs.append(each.has_signs & fits)
    return np.concatenate(products), np.concatenate(has_signs)


def _standard(scores: Array, counted: Array) -> Array:
    """Put the scores on a common scale. Those that are not counted get the mean."""
    if not counted.any():
        return np.zeros(len(scores))
    some = scores[counted]
    return np.where(counted, (scores - some.mean()) / (some.std() or 1), 0)


def _spread(scores: Array, reach: Sequence[float]) -> Array:
    return np.convolve(scores, [*reach[::-1], 1, *reach])[len(reach) :][: len(scores)]


def _best(scores: Array, counted: Array) -> list[int]:
    """Of two that are as good, the later comes first."""
    rows = np.flatnonzero(counted)
    if len(rows) > MOST_FOUND:
        rows = rows[scores[rows] >= np.partition(scores[rows], -MOST_FOUND)[-MOST_FOUND]]
    return [int(each) for each in rows[np.argsort(scores[rows], kind="stable")[::-1][:MOST_FOUND]]]
