"""A session's messages as passages, and the passages that were found as a text for the model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from zoneinfo import ZoneInfo

from lambda_function.core.entries import QUOTED, Entry
from lambda_function.core.text import pieces, well_formed
from lambda_function.storage.segments import PASSAGE_BYTES, Passage, Segment

# An answer seldom repeats the words of its question, and a subject lasts for some turns.
REACH = (0.5, 0.25, *[0.05] * 8)
LINE_CHARACTERS = 5  # Beside the text and its speaker: a colon, a line's end, and a gap's mark.
ELSEWHERE = ", in another chat"


@dataclass(frozen=True)
class Found:
    chat: int  # 0 is the chat that asks.
    order: int  # Among that chat's passages.
    passage: Passage


def segment_of(
    log: Iterable[tuple[int, Entry]], timezone: str, origin: Sequence[str] = ("", "")
) -> Segment:
    """Index what people and the bot said, but no tool's result. A reply has its turn's origin."""
    found = []
    for position, entry in log:
        if entry.type == "human":
            origin = (entry.metadata.author, entry.metadata.message_id)
        if entry.type not in ("human", "ai", "chat"):
            continue
        named = entry.metadata.speaker or entry.data.get("name")
        speaker = str(named or ("you" if entry.type == "ai" else "user"))
        texts = [(entry.own_text, [origin])]
        for block in entry.quotes:
            quoted = (block[QUOTED].get("author", ""), block[QUOTED].get("message_id", ""))
            texts.append((str(block["text"]), [origin, *[quoted] * any(quoted)]))
        times = entry.at, _said_at(entry)
        found += [
            Passage(piece, speaker, position, *times, origins)
            for text, origins in texts
            for piece in pieces(well_formed(text), PASSAGE_BYTES)
        ]
    return Segment.of(found, (_label(each, timezone) for each in found))


def laid_out(best_first: list[Found], characters: int, timezone: str) -> tuple[str, set[int]]:
    """Return those that fit, in their order and under their dates, and the chats they are from."""
    chosen, headings = list[Found](), set[str]()
    for each in best_first:
        heading, passage = _heading(each, timezone), each.passage
        cost = len(passage.text) + len(passage.label) + LINE_CHARACTERS
        cost += 0 if f"{each.chat}{heading}" in headings else len(heading) + 1
        if cost <= characters or not chosen:
            characters -= cost
            chosen.append(each)
            headings.add(f"{each.chat}{heading}")
    lines, before = [], None
    for each in sorted(chosen, key=lambda each: (-each.chat, each.order)):
        heading = _heading(each, timezone)
        if not before or (before.chat, _heading(before, timezone)) != (each.chat, heading):
            lines.append(heading)
        elif each.order > before.order + 1:
            lines.append("…")
        lines.append(f"{each.passage.label}: {each.passage.text}")
        before = each
    return "\n".join(lines), {each.chat for each in chosen}


def _heading(found: Found, timezone: str) -> str:
    return f"[{_day(found.passage, timezone) or 'undated'}{ELSEWHERE * bool(found.chat)}]"


def _label(passage: Passage, timezone: str) -> str:
    """Return the words by which a query can name its speaker or its month."""
    speaker = "" if passage.label in ("you", "user") else passage.label
    day = _day(passage, timezone)
    return f"{speaker} {day.day} {day:%B %Y}" if day else speaker


def _day(passage: Passage, timezone: str) -> date | None:
    at = passage.said_at
    return datetime.fromtimestamp(at, ZoneInfo(timezone)).date() if at > 0 else None


def _said_at(entry: Entry) -> int:
    try:
        said = datetime.fromisoformat(str(entry.metadata.time))
        return int(said.timestamp()) if said.year < 9000 else 0
    except (ValueError, OverflowError):
        return int(entry.at)
