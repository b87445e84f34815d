"""Words as they are spoken: dates, times and lengths, and a reply as sentences for a voice."""

import re
import unicodedata
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from functools import cache
from typing import TYPE_CHECKING

from lambda_function.language.detection import Language, gap
from lambda_function.language.phrases import say

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

LONGEST_BYTES = 240  # A longer sentence is cut at a comma, so that its sound comes sooner.
URL = r"<?(?:https?://|www\.)[!-~]*[\w/]>?"
MARKS = r"(?<![A-Za-z])#|[*`\[\]\ufe0f\u200b-\u200d\u20e3\U0001f3fb-\U0001f3ff]|~~|\(\s*\)|（\s*）"
SPOKEN_SIGNS = "°℃℉"
ABBREVIATION = r"(?<!\b[A-Za-z])(?<!\b(?:Mr|Ms|Dr|St|vs|No))(?<!\bMrs)"
END = re.compile(rf"(?:{ABBREVIATION}\.|[!?])[\"”')]*(?=\s)|[。！？][。！？」』）]*")
PAUSE = re.compile(r"[,;:](?=\s)|[、，；：]")
SPACE = re.compile(r"\s")


def calendar_day(day: date, language: Language) -> str:
    return say(
        "spoken_date",
        language,
        weekday=weekday(day.weekday(), language),
        day=day.day,
        month=say("spoken_months", language).split()[day.month - 1],
    )


def weekday(number: int, language: Language) -> str:
    return say("spoken_weekdays", language).split()[number]


def ordinal(number: int, language: Language) -> str:
    """Return a number as it stands in a date. Only English adds to it."""
    ending = (
        "th" if 11 <= number % 100 <= 13 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    )
    return f"{number}{ending}" if language == "en" else f"{number}"


def day(meant: date, today: date, language: Language) -> str:
    near = say("spoken_near_days", language).split()
    if 0 <= (days := (meant - today).days) < len(near):
        return near[days]
    named = calendar_day(meant, language)
    return named if days < 360 else say("spoken_year", language, date=named, year=meant.year)


def moment(meant: datetime, now: datetime, language: Language) -> str:
    named = day(meant.date(), now.date(), language)
    return say("spoken_moment", language, day=named, clock=clock(meant))


def clock(meant: datetime) -> str:
    return f"{meant.hour}:{meant.minute:02}"


def length(span: timedelta, language: Language) -> str:
    minutes, seconds = divmod(max(1, round(span.total_seconds())), 60)
    counts = {"hour": minutes // 60, "minute": minutes % 60, "second": seconds}
    words = [
        say(f"spoken_{unit}", language, n=n, s="" if n == 1 else "s")
        for unit, n in counts.items()
        if n
    ]
    return gap(language).join(words)


def sentences(markdown: str) -> list[str]:
    """Split a reply into sentences, without its code blocks, addresses, emoji and markup.

    More text changes only the last one.
    """
    pieces = (piece for line in _lines(markdown) for piece in _split(_plain(line)))
    found = (part.strip(" ,") for piece in pieces for part in _shortened(piece))
    return [each for each in found if any(map(str.isalnum, each))]


def _lines(markdown: str) -> Iterator[str]:
    row: list[str] | None = None
    for token in _parser().parse(markdown):
        if token.type == "tr_open":
            row = []
        elif token.type == "tr_close":
            yield ", ".join(filter(None, row or []))
            row = None
        elif token.type == "inline":
            text = "".join("\n" if "break" in e.type else e.content for e in token.children or [])
            if row is None:
                yield from text.splitlines()
            else:
                row.append(text)


@cache
def _parser() -> "MarkdownIt":
    from lambda_function.language.markdown import new_parser  # A turn that says nothing needs none.

    return new_parser()


def _plain(line: str) -> str:
    line = re.sub(
        r"(?<=\d) ?(\*\*?) ?(?=\d)",
        lambda m: "×^"[len(m[1]) - 1],
        re.sub(URL, "", line, flags=re.ASCII),
    )
    line = re.sub(r"\s*\|\s*", ", ", re.sub(MARKS, "", line))
    kept = (c for c in line if unicodedata.category(c) not in ("So", "Cf") or c in SPOKEN_SIGNS)
    return re.sub(r" (?=[.,!?](?: |$))", "", " ".join("".join(kept).split()))


def _split(text: str) -> list[str]:
    ends = [match.end() for match in END.finditer(text)]
    return [text[start:end] for start, end in zip([0, *ends], [*ends, len(text)], strict=True)]


def _shortened(sentence: str) -> Iterator[str]:
    while len(sentence.encode()) > LONGEST_BYTES:
        start = sentence.encode()[:LONGEST_BYTES].decode(errors="ignore")
        ends = [match.end() for each in (SPACE, PAUSE) for match in each.finditer(start, 2)]
        end = ends[-1] if ends else len(start)
        yield sentence[:end]
        sentence = sentence[end:]
    yield sentence
