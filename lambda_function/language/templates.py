"""Matches a whole message against the sentence templates, with hassil."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, Any

from lambda_function.language.detection import HAN, KANA, Language
from lambda_function.language.folding import fold, tidy
from lambda_function.language.sentence_files import OwnSentences, Table, built_in

if TYPE_CHECKING:
    from hassil import RecognizeResult

LONGEST_REQUEST = 140
LONGEST_TIME = {"en": 48, "ja": 16, "zh-TW": 16}
NO_OWN = OwnSentences()
# Quoted words are not the writer's own, and a second sentence may take the first one back.
NOT_PLAIN = r"""["“”「」『』`()\[\]<>;!?。\n]|(?<!\w)'|\.\s"""


@dataclass(frozen=True)
class Heard:
    intent: str
    slots: Table
    language: Language
    is_a_reply: bool = False  # To the open question.


def readings(
    message: str,
    usual: Language = "en",
    own: OwnSentences = NO_OWN,
    names: Sequence[str] = (),
    after: str = "",
) -> Iterator[Heard]:
    """Yield the ways to read a message, the surest first. `after` names the open question."""
    # A name in Latin letters can make a short Japanese or Chinese command look English.
    possible: list[Language] = ["en"] * bool(re.search("(?i)[a-z]", tidy(message)))
    if re.search(KANA, message):
        possible.insert(0, "ja")
    elif re.search(HAN, message):
        possible[:0] = ["ja", "zh-TW"]
    for each in sorted(possible or [usual], key=lambda each: each != usual):
        yield from _hear(message, each, own, names, after)


def _hear(
    message: str,
    language: Language,
    own: OwnSentences,
    names: Sequence[str],
    after: str,
) -> list[Heard]:
    if len(message) > LONGEST_REQUEST:
        return []
    said = _as_said(message)
    is_question = "?" in said
    said = _without_name(said.rstrip(".!?。~〜 "), language, [*names, *own.names])
    if not said or re.search(NOT_PLAIN, said):
        return []
    has_pause = bool(re.search("[,、]", re.sub(pattern("aside", language), "", said)))
    found, plain = [], _plain(said, language)
    if not (places := _cued(plain, language, after)) and not own.requests.get(language):
        return []
    from lambda_function.language.compiling import matches

    for result in matches(plain, language, own, places):
        slots, request = _slots(result), result.intent_metadata or {}
        if "unless" in request and re.search(fold(request["unless"], language), plain.lower()):
            continue
        # "Look right?" may be a question about something else, unlike "Can you look right?".
        if request.get("order") and (has_pause or (is_question and not slots.get("polite"))):
            continue
        wild = {e.name: _as_written(e.text, said, language) for e in _wildcards(result)}
        if all(text and not is_doubtful(name, text, language) for name, text in wild.items()):
            slots.pop("polite", None)
            heard = Heard(result.intent.name, slots | wild, language, "after" in request)
            found.append((sum(map(len, wild.values())), heard))
    return [heard for _, heard in sorted(found, key=lambda pair: pair[0])]


def read_as(rule: str, text: str, language: Language) -> Table | None:
    """Return the slots of a text that is nothing but one rule, such as `when`."""
    from lambda_function.language.compiling import matches_of_rule

    said = _as_said(text[:LONGEST_REQUEST])
    results = matches_of_rule(_plain(said, language), rule, language)
    return next(map(_slots, results), None)


def longest_part(rule: str, text: str, language: Language) -> str:
    """Return the longest run of words that is one rule, and has a word of the pattern `time`."""
    said = _as_said(text[:LONGEST_REQUEST])
    cuts = r"\b" if language == "en" else r"(?<!\d)|(?!\d)"
    edges = [match.start() for match in re.finditer(cuts, said)]
    marks = re.finditer(pattern("time", language), fold(said, language))
    parts = {
        said[start:end]
        for mark in marks
        for start, end in combinations(edges, 2)
        if start <= mark.start() < end and end - start <= LONGEST_TIME[language]
    }
    plain = (part for part in parts if part[0].isalnum() and part[-1].isalnum())
    longest_first = sorted(plain, key=lambda part: (-len(part), said.find(part)))
    return next((part for part in longest_first if read_as(rule, part, language)), "")


def pattern(name: str, language: Language) -> str:
    return "(?i)" + fold(built_in(language)["patterns"][name], language)


def find(name: str, text: str, language: Language) -> str:
    """Return what a named pattern finds in a text, or else its group that did, as written."""
    text = tidy(text)
    match = re.search(pattern(name, language), fold(text, language))
    return text[slice(*match.span(match.lastindex or 0))] if match else ""


def _cued(plain: str, language: Language, after: str) -> tuple[int, ...]:
    """Return the places of the requests that are worth trying. Most messages have no cue."""
    return tuple(
        place
        for place, each in enumerate(built_in(language)["requests"])
        if each.get("after", after) == after
        and ("after" in each or re.search(fold(each["cue"], language), plain.lower()))
    )


def _as_said(text: str) -> str:
    return re.sub(r"(?i)\b([ap])\.m\b\.?", r"\1m", tidy(text))


def _plain(said: str, language: Language) -> str:
    return fold(re.sub("[,、]", " " if language == "en" else "", said), language)


def _without_name(said: str, language: Language, names: list[str]) -> str:
    longest_first = sorted(map(tidy, names), key=len, reverse=True)  # Or pi would take pi2's.
    known = "|".join([*map(re.escape, longest_first), built_in(language)["patterns"]["name"]])
    greeting = built_in(language)["patterns"]["greeting"]
    whole_name = rf"(?<![a-z])(?:{known})(?:さん|くん|君|ちゃん|(?![a-z0-9'_-]))"
    first = rf"^(?:(?:{greeting})[ ,、]*)?{whole_name}[ ,、:!]*"
    return re.sub(rf"(?i){first}|[,、] ?(?:{known})$", "", said)


def _slots(result: "RecognizeResult") -> Table:
    """Return the values by name. A list's entry may stand for several, as "tonight" does."""
    slots: Table = {}
    for entity in result.entities_list:
        value: Any = entity.value
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        slots |= value if isinstance(value, dict) else {entity.name: value}
    return slots


def _wildcards(result: "RecognizeResult") -> list[Any]:
    return [entity for entity in result.entities_list if entity.is_wildcard]


def _as_written(matched: str, said: str, language: Language) -> str:
    """Return a wildcard's text in the person's script. It is empty if a comma was inside."""
    start = fold(said, language).find(matched := matched.strip())
    return said[start : start + len(matched)] if start >= 0 else ""


def is_doubtful(wildcard: str, text: str, language: Language) -> bool:
    data = built_in(language)
    doubts = f"(?i){data['wildcards'][wildcard]}|{data['patterns']['time']}"
    return bool(re.search(fold(doubts, language), fold(text, language)))
