"""Ranks texts against a query: BM25, with stems for English and character pairs for CJK."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache

# Left as text, since compiling ranges of this size would slow each cold start.
CJK = "[぀-ヿ㐀-鿿]+"
WORD = r"[^\W_぀-ヿ㐀-鿿]+"
HAN = "[㐀-鿿]"
K1, B = 1.2, 0.75  # BM25's usual constants.
MAX_TERMS = 40
FILLER = frozenset(
    re.findall(
        r"\w+",
        "a about an and are as at be been by could did do does for from had has have he her him "
        "his how i in is it its me my of on or s she should that the their them they this to was "
        "we were what when where which who whom why will with would you your",
    )
)


def scores(query: str, texts: Sequence[str]) -> list[float]:
    """Score each of a few texts. `storage.search_index` does the same for an index."""
    counts, totals = [Counter(terms(text)) for text in texts], [0.0] * len(texts)
    mean_length = sum(map(len, texts)) / max(1, len(texts)) or 1
    for term in query_terms(query):
        found = [(index, each[term]) for index, each in enumerate(counts) if term in each]
        for index, count in found:
            weight = count / (1 - B + B * len(texts[index]) / mean_length)
            totals[index] += rarity(len(found), len(texts)) * weight * (K1 + 1) / (weight + K1)
    return totals


def rarity(with_the_term: int, texts: int) -> float:
    """Return BM25's inverse document frequency."""
    return math.log(1 + (texts - with_the_term + 0.5) / (with_the_term + 0.5))


def terms(text: str) -> list[str]:
    """Return what an index keeps of a text: each word's stem, and each CJK character and pair."""
    plain = _fold(text)
    return [*map(_stem, re.findall(WORD, plain)), *_pieces(plain)]


def query_terms(query: str) -> list[str]:
    """Return a query's stems, and its CJK pieces."""
    words = re.findall(WORD, plain := _fold(query))
    stems = dict.fromkeys(map(_stem, [word for word in words if word not in FILLER] or words))
    return list(stems)[:MAX_TERMS] + list(dict.fromkeys(_pieces(plain)))[:MAX_TERMS]


def keywords(text: str) -> set[str]:
    """Return what a text is about: its stems, and the pairs of its kanji and its katakana."""
    plain = _fold(text)
    stems = {_stem(word) for word in re.findall(WORD, plain) if word not in FILLER}
    runs = [] if plain.isascii() else re.findall(f"{HAN}+|[ァ-ヺー]+", plain)
    return stems | {run[n : n + 2] for run in runs for n in range(max(1, len(run) - 1))}


def shared_keywords(text: str, other: str) -> set[str]:
    """Return those keywords of the text that the other has too."""
    theirs, plain = keywords(other), _fold(other)
    return {w for w in keywords(text) if w in theirs or (not w.isascii() and w in plain)}


def _pieces(text: str) -> Iterator[str]:
    for run in re.findall(CJK, text):
        yield from (run[n : n + 2] for n in range(len(run) - 1))
        yield from [run] if len(run) == 1 else re.findall(HAN, run)


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower()


@lru_cache(maxsize=20_000)
def _stem(word: str) -> str:
    from snowballstemmer.english_stemmer import EnglishStemmer

    return str(EnglishStemmer().stemWord(word[:40]))  # A new one each time: they hold state.
