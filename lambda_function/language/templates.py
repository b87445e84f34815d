"""Matches a whole message against the sentence templates.

hassil is imported only once a message has a request's cue, which most do not.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import combinations
from typing import TYPE_CHECKING, Any

from lambda_function.language.detection import HAN, KANA, Language, gap, languages_to_try
from lambda_function.language.sentence_files import OwnSentences
from lambda_function.language.text_files import RANGES, Table, compiled, expand, requests, table

if TYPE_CHECKING:
    from hassil import Intents, RecognizeResult, SlotList

LONGEST_REQUEST = 140
LONGEST_TIME, LONGEST_TIME_WITHOUT_SPACES = 72, 26
NUMERAL = "[0-9〇一二兩两三四五六七八九十]"
NUMBER_WORDS = "(?i)<number_word>"
NO_OWN = OwnSentences()
SPACE_BY_CJK = r" (?=[^\x00-\u2e7f])|(?<=[^\x00-\u2e7f]) "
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
    possible: list[Language] = ["en"] if re.search("(?i)[a-z]", tidy(message)) else []
    if re.search(KANA, message):
        possible.insert(0, "ja")
    elif re.search(HAN, message):
        possible[:0] = ["ja", "zh-TW"]
    for each in sorted(possible or [usual], key=lambda each: each != usual):
        yield from _hear(message, each, own, names, after)


def _hear(
    message: str, language: Language, own: OwnSentences, names: Sequence[str], after: str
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
    for result in _matches(plain, language, own, places):
        slots, request = _slots(result), result.intent_metadata or {}
        if "unless" in request and re.search(fold(request["unless"], language), plain.lower()):
            continue
        # "Look right?" may be a question about something else, unlike "Can you look right?".
        if request.get("order") and (has_pause or (is_question and not slots.get("polite"))):
            continue
        wild = {e.name: _as_written(e.text, said, language) for e in _wildcards(result)}
        if all(_is_whole(name, text, said, language) for name, text in wild.items()):
            slots.pop("polite", None)
            heard = Heard(result.intent.name, slots | wild, language, "after" in request)
            found.append((sum(map(len, wild.values())), heard))
    return [heard for _, heard in sorted(found, key=lambda pair: pair[0])]


def read_as(rule: str, text: str, language: Language) -> Table | None:
    """Return the slots of a text that is nothing but one rule, such as `when`."""
    from hassil import recognize_all

    said = _as_said(text[:LONGEST_REQUEST])
    results = recognize_all(
        _plain(said, language), _intents_of_rule(rule, language), _numbers(said)
    )
    return next(map(_slots, results), None)


def longest_part(rule: str, text: str, language: Language) -> str:
    """Return the longest run of words that is one rule, and has a word of the pattern `time`."""
    said = _as_said(text[:LONGEST_REQUEST])
    if gap(language):
        cuts, longest = r"\b", LONGEST_TIME
    else:
        cuts, longest = r"(?<!\d)|(?!\d)", LONGEST_TIME_WITHOUT_SPACES
    inside = _inside_words(said, language)
    edges = [match.start() for match in re.finditer(cuts, said) if match.start() not in inside]
    marks = re.finditer(pattern("time", language), fold(said, language))
    parts = {
        said[start:end]
        for mark in marks
        for start, end in combinations(edges, 2)
        if start <= mark.start() < end and end - start <= longest
    }
    plain = (part for part in parts if part[0].isalnum() and part[-1].isalnum())
    longest_first = sorted(plain, key=lambda part: (-len(part), said.find(part)))
    return next((part for part in longest_first if read_as(rule, part, language)), "")


def prepare(language: Language) -> None:
    """Parse now what the first messages would otherwise wait for."""
    for name in table("patterns", language):
        compiled(pattern(name, language))
    for name in [*table("rules", language), *table("lists", language)]:
        _rule_or_list(language, name)


@cache
def pattern(name: str, language: Language) -> str:
    """Return an entry of `[patterns]`, ready to search a folded text with."""
    return "(?i)" + fold(table("patterns", language)[name], language)


def find(name: str, text: str, language: Language) -> str:
    """Return what a named pattern finds in a text, or else its group that did, as written."""
    text, folded = _tidied_and_folded(text, language)
    match = compiled(pattern(name, language)).search(folded)
    return text[slice(*match.span(match.lastindex or 0))] if match else ""


@lru_cache(maxsize=8)  # A turn tries dozens of patterns on one message.
def _tidied_and_folded(text: str, language: Language) -> tuple[str, str]:
    text = tidy(text)
    return text, fold(text, language)


def has_pattern(name: str, text: str) -> bool:
    """Return whether a named pattern finds anything, in any language that the text may be in."""
    return any(find(name, text, language) for language in languages_to_try(text))


def is_doubtful(wildcard: str, text: str, language: Language) -> bool:
    """Return whether a wildcard's text has words that show that it was not fully understood."""
    doubts = f"(?i){table('wildcards', language)[wildcard]}|{table('patterns', language)['time']}"
    text = re.sub(pattern("unbroken", language), "_", fold(text, language))
    return bool(re.search(fold(doubts, language), text))


def _is_whole(wildcard: str, text: str, said: str, language: Language) -> bool:
    """Return whether a wildcard's text is understood, and begins and ends between words."""
    if not text or is_doubtful(wildcard, text, language):
        return False
    start = said.find(text)
    return _inside_words(said, language).isdisjoint([start, start + len(text)])


def _inside_words(said: str, language: Language) -> set[int]:
    """Return the places inside 1.5 or 一起, and other words of which a time must take no part."""
    words = re.finditer(rf"\d+[.:/]\d+|{pattern('unbroken', language)[4:]}", fold(said, language))
    return {place for word in words for place in range(word.start() + 1, word.end())}


def tidy(text: str) -> str:
    """Undo what keyboards vary: full-width forms, curly apostrophes and spaces."""
    text = re.sub(r"[^\S\n]+", " ", unicodedata.normalize("NFKC", text).replace("’", "'"))
    return re.sub(SPACE_BY_CJK, "", text).strip()


def fold(text: str, language: Language) -> str:
    """Simplify the Chinese characters that templates use, so that each serves both scripts."""
    simplified = _simplified(language)
    return text.translate(simplified) if simplified else text


@cache
def _simplified(language: Language) -> dict[int, str]:
    pairs = table("script", language).get("simplified", "").split()
    return {ord(traditional): simplified for traditional, simplified in pairs}


def _cued(plain: str, language: Language, after: str) -> tuple[int, ...]:
    """Return the places of the requests that are worth trying. Most messages have no cue."""
    return tuple(
        place
        for place, each in enumerate(requests(language))
        if each.get("after", after) == after
        and ("after" in each or re.search(fold(each["cue"], language), plain.lower()))
    )


def _as_said(text: str) -> str:
    return re.sub(r"(?i)(?<![a-z])([ap])\.m\b\.?", r"\1m", tidy(text))


def _plain(said: str, language: Language) -> str:
    if not gap(language):  # Or 2、3 would be read as 23.
        said = re.sub(rf"(?<={NUMERAL})[,、 ](?={NUMERAL})", "・", said)
    return fold(re.sub("[,、]", gap(language), said), language)


def _without_name(said: str, language: Language, names: list[str]) -> str:
    longest_first = sorted(map(tidy, names), key=len, reverse=True)  # Or pi would take pi2's.
    known = "|".join([*map(re.escape, longest_first), table("patterns", language)["name"]])
    greeting = table("patterns", language)["greeting"]
    honorific = expand("<honorific>", said)
    whole_name = rf"(?<![a-z])(?:{known})(?:{honorific}|(?![a-z0-9'_-]))"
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
    """Return a wildcard's text in the person's script, with the commas that were inside."""
    letters = (re.escape(each) for each in matched if each not in " ・")
    found = re.search("[ ,、・]*".join(letters), fold(said, language))
    return said[slice(*found.span())] if found else ""


def _matches(
    text: str, language: Language, own: OwnSentences, places: tuple[int, ...]
) -> "Iterator[RecognizeResult]":
    """Try the owner's requests, and the built-in ones at these places."""
    from hassil import recognize_all

    yield from recognize_all(text, _intents(language, own, places), _numbers(text))


def _numbers(text: str) -> "dict[str, SlotList]":
    """Return the ranges that a text can have only in digits. hassil first spells out the others."""
    from hassil import RangeSlotList

    names = ["year"] if re.search(expand(NUMBER_WORDS, text), text) else RANGES
    return {
        name: RangeSlotList(name=name, start=RANGES[name][0], stop=RANGES[name][1], words=False)
        for name in names
    }


@lru_cache(maxsize=64)
def _intents(language: Language, own: OwnSentences, places: tuple[int, ...]) -> "Intents":
    known = requests(language)
    return _compile([*own.requests.get(language, []), *(known[n] for n in places)], language)


@cache
def _intents_of_rule(rule: str, language: Language) -> "Intents":
    return _compile([{"intent": rule, "sentences": [f"<{rule}>"]}], language)


def _compile(chosen: list[Table], language: Language) -> "Intents":
    space = gap(language)
    by_intent: Table = {}
    for request in chosen:
        sentences = [fold(tidy(each), language) for each in request["sentences"]]
        block = {
            "sentences": [f"[<opening>{space}]({each})[{space}<closing>]" for each in sentences],
            "slots": request.get("slots", {}),
            "metadata": request,
            "required_keywords": request.get("keywords", []),  # They only save time.
        }
        by_intent.setdefault(request["intent"], {"data": []})["data"].append(block)
    templates = (s for each in by_intent.values() for b in each["data"] for s in b["sentences"])
    intents = _parsed(language, intents=by_intent)
    intents.slot_lists = dict(_open_lists(language))
    for name in _referred_to(" ".join(templates), language):
        part = _rule_or_list(language, name)
        intents.slot_lists = part.slot_lists | intents.slot_lists
        intents.expansion_rules |= part.expansion_rules
    return intents


def _referred_to(templates: str, language: Language) -> frozenset[str]:
    """Return the names of the rules and lists that these templates use, at any depth."""
    rules, found, texts = table("rules", language), set[str](), [templates]
    while texts:
        new = set(re.findall(r"[<{](\w+)", texts.pop())) - found
        found |= new
        texts += [rules[name] for name in new if name in rules]
    return frozenset(found)


@cache
def _rule_or_list(language: Language, name: str) -> "Intents":
    """Parse one at a time, since all of them would slow a cold start."""
    rules, lists = table("rules", language), table("lists", language)
    values = [{"in": fold(said, language), "out": out} for said, out in lists.get(name, {}).items()]
    return _parsed(
        language,
        lists={name: {"values": values}} if values else {},
        expansion_rules={name: fold(rules[name], language)} if name in rules else {},
    )


@cache
def _open_lists(language: Language) -> "dict[str, SlotList]":
    """Return the wildcards and the ranges of numbers, which are spelt out at their first use."""
    wildcards: Table = {name: {"wildcard": True} for name in table("wildcards", language)}
    ranges = {name: {"range": {"from": a, "to": b}} for name, (a, b) in RANGES.items()}
    return _parsed(language, lists=wildcards | ranges).slot_lists


def _parsed(language: Language, **tables: Table) -> "Intents":
    from hassil import Intents

    settings = {"ignore_whitespace": not gap(language)}
    return Intents.from_dict(
        {"language": language[:2], "settings": settings, "intents": {}} | tables
    )
