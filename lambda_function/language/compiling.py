"""Compiles the sentence templates for hassil, and runs them."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache

from hassil import Intents, RangeSlotList, RecognizeResult, SlotList, recognize_all

from lambda_function.language.detection import Language
from lambda_function.language.folding import fold, tidy
from lambda_function.language.sentence_files import OwnSentences, Table, built_in

LARGEST_NUMBER = 180
# hassil would spell out every number first, even for a message that has none in words.
NUMBER_WORDS = (
    "(?i)zero|one|tw|th[ir]|fo|fi|si|seven|eight|nin|ten|eleven|hundred"
    "|[〇零一二三四五六七八九十百两廿丗卌壱壹弐贰参叁肆伍陆柒捌玖拾佰]"
)
IN_DIGITS: dict[str, SlotList] = {
    "number": RangeSlotList(name="number", start=0, stop=LARGEST_NUMBER, words=False)
}


def matches(
    text: str, language: Language, own: OwnSentences, places: tuple[int, ...]
) -> Iterator[RecognizeResult]:
    """Try the owner's requests, and the built-in ones at these places."""
    lists = None if re.search(NUMBER_WORDS, text) else IN_DIGITS
    yield from recognize_all(text, _intents(language, own, places), lists)


def matches_of_rule(text: str, rule: str, language: Language) -> Iterator[RecognizeResult]:
    yield from recognize_all(text, _intents_of_rule(rule, language))


@lru_cache(maxsize=64)
def _intents(language: Language, own: OwnSentences, places: tuple[int, ...]) -> Intents:
    known = built_in(language)["requests"]
    return _compile([*own.requests.get(language, []), *(known[n] for n in places)], language)


@cache
def _intents_of_rule(rule: str, language: Language) -> Intents:
    return _compile([{"intent": rule, "sentences": [f"<{rule}>"]}], language)


def _compile(requests: list[Table], language: Language) -> Intents:
    gap = " " if language == "en" else ""
    by_intent: Table = {}
    for request in requests:
        sentences = [fold(tidy(each), language) for each in request["sentences"]]
        block = {
            "sentences": [f"[<opening>{gap}]({each})[{gap}<closing>]" for each in sentences],
            "slots": request.get("slots", {}),
            "metadata": request,
            "required_keywords": request.get("keywords", []),  # They only save time.
        }
        by_intent.setdefault(request["intent"], {"data": []})["data"].append(block)
    templates = (s for each in by_intent.values() for b in each["data"] for s in b["sentences"])
    shared = _shared(language, _referred_to(" ".join(templates), language))
    compiled = Intents.from_dict({"language": shared.language, "intents": by_intent})
    compiled.slot_lists, compiled.expansion_rules = shared.slot_lists, shared.expansion_rules
    compiled.settings = shared.settings
    return compiled


def _referred_to(templates: str, language: Language) -> frozenset[str]:
    """Return the names of the rules and lists that these templates use, at any depth."""
    rules, found, texts = built_in(language)["rules"], set[str](), [templates]
    while texts:
        new = set(re.findall(r"[<{](\w+)", texts.pop())) - found
        found |= new
        texts += [rules[name] for name in new if name in rules]
    return frozenset(found)


@lru_cache(maxsize=64)
def _shared(language: Language, names: frozenset[str]) -> Intents:
    """Return the language's rules and lists of these names. Parsing all would slow a cold start."""
    data = built_in(language)
    rules = {name: rule for name, rule in data["rules"].items() if name in names}
    lists: Table = {
        name: {"values": [{"in": fold(said, language), "out": out} for said, out in values.items()]}
        for name, values in data["lists"].items()
        if name in names
    }
    lists |= {name: {"wildcard": True} for name in data["wildcards"]}
    return Intents.from_dict(
        {
            "language": language[:2],
            "settings": {"ignore_whitespace": language != "en"},
            "intents": {},
            "lists": lists | {"number": {"range": {"from": 0, "to": LARGEST_NUMBER}}},
            "expansion_rules": {n: fold(rule, language) for n, rule in rules.items()},
        }
    )
