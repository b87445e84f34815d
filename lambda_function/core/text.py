"""Small operations on text that every layer needs."""

import hashlib
import json
import re
import unicodedata
from typing import Any

from lambda_function.core.errors import BadRequestError

MAX_JSON_DEPTH = 64
MAX_DIGITS = 4_300  # Python's own limit, whose error advises changing it.
LONE_SURROGATE = re.compile("[\ud800-\udfff]")


def well_formed(text: str) -> str:
    """Replace halves of emoji, which JSON can carry but UTF-8 cannot."""
    return LONE_SURROGATE.sub("\ufffd", text)


def folded(text: str) -> str:
    """Undo differences of case and width, so that two spellings can be compared."""
    return unicodedata.normalize("NFKC", text).casefold().strip()


def to_json(value: Any) -> str:
    return well_formed(json.dumps(value, ensure_ascii=False, separators=(",", ":")))


def json_bytes(value: Any) -> int:
    return len(to_json(value).encode())


def from_json(raw: bytes | str, what: str) -> Any:
    """Parse JSON from outside: no NaN, and no nesting deep enough to hurt later code."""
    try:
        value = json.loads(raw, parse_constant=_finite, parse_float=_finite, parse_int=_whole)
    except ValueError as error:
        raise BadRequestError(f"{what} is not valid JSON: {error}.") from None
    except RecursionError:
        raise BadRequestError(f"{what} is nested too deeply.") from None
    if depth(value) > MAX_JSON_DEPTH:
        raise BadRequestError(f"{what} is nested too deeply.")
    return value


def depth(value: Any) -> int:
    levels, layer = 0, [value]
    while layer := [item for item in layer if isinstance(item, dict | list)]:
        levels += 1
        layer = [v for item in layer for v in (item.values() if isinstance(item, dict) else item)]
    return levels


def _finite(literal: str) -> float:
    number = float(literal)
    if not abs(number) < float("inf"):
        raise ValueError(f"{literal[:20]} is not a finite number")
    return number


def _whole(literal: str) -> int:
    if len(literal) > MAX_DIGITS:
        raise ValueError(f"a number has more than {MAX_DIGITS:,} digits")
    return int(literal)


def digest(*texts: str) -> str:
    """Return a short name that is the same for the same texts, and does not give them away."""
    return hashlib.sha256(ascii(texts).encode()).hexdigest()[:32]


def cut(text: str, characters: int) -> str:
    """Shorten a text to so many characters, including the mark that says so."""
    if len(text) <= characters:
        return text
    mark = f"… [cut: {len(text):,} characters in all]"
    return text[: max(0, characters - len(mark))] + mark


def fenced(text: str, language: str = "") -> str:
    """Put text into a Markdown code block that nothing in the text can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def as_code(text: str) -> str:
    """Put text into a Markdown code span that nothing in the text can close."""
    line = " ".join(text.split()) or "…"
    ticks = "`" * max([1, *(len(run) + 1 for run in re.findall("`+", line))])
    return f"`{line}`" if ticks == "`" else f"{ticks} {line} {ticks}"


def as_text(text: str) -> str:
    """Keep someone else's line from being read as Markdown. Plain words stay as they are."""
    return as_code(text) if re.search(r"[`*_\[\]<>~|\\]|^[-+#>]|^\d+[.)] |&#?\w+;", text) else text


def pieces(text: str, max_bytes: int) -> list[str]:
    """Cut a text into pieces that overlap a little, at a line's or a sentence's end if it can."""
    found, start = list[str](), 0
    while True:
        piece = text[start : start + max_bytes].encode()[:max_bytes].decode(errors="ignore")
        if start + len(piece) >= len(text):
            return [each for each in (*found, piece.strip()) if each]
        ends = [
            m.end() for m in re.finditer(r"\n|[.!?] |[。！？]", piece) if m.end() > len(piece) / 2
        ]
        length = ends[-1] if ends else _outside_a_number(text, start, len(piece))
        found.append(piece[:length].strip())
        line = piece.find("\n", length - length // 10 - 1, length) + 1  # A line may be a record.
        start += line or _outside_a_number(text, start, length - length // 10)


def _outside_a_number(text: str, start: int, length: int) -> int:
    """Return the length, or a shorter one if the text would be cut inside a number there."""
    before = text[start : start + length].rstrip("0123456789０１２３４５６７８９.,:/-¥$€£")
    return len(before) if len(before) > length / 2 else length


def cut_middle(text: str, max_bytes: int) -> str:
    """Shorten a text in its middle, since a long paste has its question at one end."""
    raw = well_formed(text).encode()
    if len(raw) <= max_bytes:
        return text
    half = max(1, max_bytes // 2)
    start, end = (part.decode(errors="ignore") for part in (raw[:half], raw[-half:]))
    return excerpt(text, start, end)


def excerpt(text: str, start: str, end: str) -> str:
    """Join the two ends of a text with a mark that says how long it was."""
    return f"{start}… [excerpt: {len(text):,} characters in all] …{end}"
