"""Picks the parts of a long conversation that bear on a query, and lays them out."""

from dataclasses import dataclass
from datetime import date, datetime
from functools import lru_cache
from zoneinfo import ZoneInfo

from lambda_function.core.ranking import scores
from lambda_function.storage.entries import Entry, ours_of, text_of

# An answer seldom repeats the words of its question, and a subject lasts for some turns.
REACH = (0.5, 0.25, *[0.05] * 8)
PASSAGE_CHARACTERS = 1_000
OVERLAP_CHARACTERS = 100
LINE_CHARACTERS = 7  # Beside the text and its speaker: a colon, a line's end, and a gap's mark.


@dataclass(frozen=True)
class Passage:
    day: date | None
    speaker: str
    text: str


def passages(entries: list[Entry], timezone: str) -> list[Passage]:
    """Return what people and the bot said, with long messages in pieces, and no tool results."""
    found = []
    for entry in entries:
        if entry["type"] not in ("human", "ai", "chat"):
            continue
        ours, text = ours_of(entry), text_of(entry)
        day = _day(str(ours.get("time", "")), entry.get("at", 0), timezone)
        named = ours.get("speaker") or entry["data"].get("name")
        speaker = str(named or ("you" if entry["type"] == "ai" else "user"))
        for start in range(
            0, max(1, len(text) - OVERLAP_CHARACTERS), PASSAGE_CHARACTERS - OVERLAP_CHARACTERS
        ):
            if piece := text[start : start + PASSAGE_CHARACTERS]:
                found.append(Passage(day, speaker, piece))
    return found


def best(query: str, everything: list[Passage], characters: int) -> str:
    """Return the best passages that fit, in their order, under their dates."""
    labelled = [f"{passage.text} {_label(passage)}" for passage in everything]
    ranked = sorted(
        enumerate(scores(query, labelled, REACH)), key=lambda pair: (-pair[1], -pair[0])
    )
    chosen, days, room = [], set(), characters
    for index, score in ranked:
        passage = everything[index]
        cost = len(passage.text) + len(passage.speaker) + LINE_CHARACTERS
        cost += 0 if passage.day in days else len("[2000-01-01]\n")
        if score > 0 and cost <= room:
            room -= cost
            chosen.append(index)
            days.add(passage.day)
    lines, before = [], None
    for index in sorted(chosen):
        passage = everything[index]
        if before is None or everything[before].day != passage.day:
            lines.append(f"[{passage.day or 'undated'}]")
        elif index > before + 1:
            lines.append("…")
        lines.append(f"{passage.speaker}: {passage.text}")
        before = index
    return "\n".join(lines)


def _label(passage: Passage) -> str:
    """Return the words by which a query can name its speaker or its month."""
    speaker = "" if passage.speaker in ("you", "user") else passage.speaker
    return f"{speaker} {_spoken(passage.day)}"


@lru_cache(maxsize=1024)
def _spoken(day: date | None) -> str:
    return f"{day.day} {day:%B %Y}" if day else ""


@lru_cache(maxsize=16)
def _day(noted: str, stored_at: int, timezone: str) -> date | None:
    try:
        return datetime.fromisoformat(noted).astimezone(ZoneInfo(timezone)).date()
    except (ValueError, OverflowError):
        return datetime.fromtimestamp(stored_at, ZoneInfo(timezone)).date() if stored_at else None
