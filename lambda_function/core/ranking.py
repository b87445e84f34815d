"""Ranks texts against a query: BM25, with stems for English and character pairs for CJK."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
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


def scores(query: str, texts: Sequence[str], reach: Sequence[float] = ()) -> list[float]:
    """Score each text. A word also counts, by the weights in `reach`, 1, 2, … places away."""
    plain = [_fold(text) for text in texts]
    mean_length = sum(map(len, plain)) / max(1, len(plain)) or 1
    spread = [(0, 1.0), *((side * n, w) for n, w in enumerate(reach, 1) for side in (-1, 1))]
    totals = [0.0] * len(plain)
    for counts in _postings(_fold(query), plain):
        rarity = math.log(1 + (len(plain) - len(counts) + 0.5) / (len(counts) + 0.5))
        # A very common word tells little about its neighbours, and is slow to spread.
        offsets = spread if len(counts) <= max(50, len(plain) / 10) else spread[:1]
        weights: defaultdict[int, float] = defaultdict(float)
        for index, count in counts.items():
            weight = count / (1 - B + B * len(plain[index]) / mean_length)
            for offset, share in offsets:
                weights[index + offset] += weight * share
        for index, weight in weights.items():
            if 0 <= index < len(plain):
                totals[index] += rarity * weight * (K1 + 1) / (weight + K1)
    return totals


def _postings(query: str, texts: list[str]) -> list[dict[int, int]]:
    """Count how often each text has each term of the query."""
    words = re.findall(WORD, query)
    stems = dict.fromkeys(map(_stem, [word for word in words if word not in FILLER] or words))
    pieces: dict[str, None] = {}
    for run in re.findall(CJK, query):
        pairs = [run[n : n + 2] for n in range(max(1, len(run) - 1))]
        pieces |= dict.fromkeys([*pairs, *re.findall(HAN, run)])
    postings = [_count_stem(stem, texts) for stem in list(stems)[:MAX_TERMS]]
    for piece in list(pieces)[:MAX_TERMS]:
        postings.append({n: text.count(piece) for n, text in enumerate(texts) if piece in text})
    return postings


def _count_stem(stem: str, texts: list[str]) -> dict[int, int]:
    # Stemming changes only the end of a word, so most texts need no closer look.
    start = stem[: max(1, len(stem) - 2)] if len(stem) > 3 else stem[:2]
    candidates = re.compile(rf"(?<![a-z0-9]){re.escape(start)}[^\W_぀-ヿ㐀-鿿]*")
    counts = (
        (index, sum(_stem(word) == stem for word in candidates.findall(text)))
        for index, text in enumerate(texts)
        if start in text
    )
    return {index: count for index, count in counts if count}


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower()


@lru_cache(maxsize=20_000)
def _stem(word: str) -> str:
    from snowballstemmer.english_stemmer import EnglishStemmer

    return str(EnglishStemmer().stemWord(word[:40]))  # A new one each time: they hold state.
