"""Ranks the passages of some segments by their words and their meaning together."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, zip_longest

import numpy as np

from lambda_function.language.ranking import K1, B, query_terms, rarity, terms
from lambda_function.storage.segments import Array, Segment, code_of

FIRSTS = 3  # So many of each ranking lead: another language shares no word, and a code no meaning.
MOST_FOUND = 300
SIGNS_OF_A_BYTE = 2.0 * np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1) - 1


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
    codes = np.array([code_of(term) for some in query_terms(text) for term in some], np.uint32)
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
    fitting = [e.model == query.model and 8 * e.signs.shape[1] == len(vector) > 0 for e in segments]
    # What all the passages have in common tells none from another.
    common = sum(each.sum_of_signs for each in compress(segments, fitting)) + np.zeros(len(vector))
    vector = (vector - common * (vector @ common) / (common @ common or 1)).reshape(-1, 8)
    of_bytes = (vector @ SIGNS_OF_A_BYTE.T).astype(np.float32).ravel()
    places = 256 * np.arange(len(vector), dtype=np.uint16)
    products, has_signs = [], []
    for each, fits in zip(segments, fitting, strict=True):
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
