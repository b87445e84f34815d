"""Checks an owner's sentences against the built-in ones, so that none is silently ignored."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from string import Formatter

from hassil import parse_sentence
from hassil.parse_expression import ParseExpressionError
from hassil.parser import ParseError

from lambda_function.core.errors import SettingsError
from lambda_function.language.detection import LANGUAGES, Language
from lambda_function.language.sentence_files import OwnSentences, Table, built_in

REFERENCE = r"\{(\w+)(?::(\w+))?\}"


@lru_cache(maxsize=4)
def check(own: OwnSentences) -> None:
    for language in (each for each in LANGUAGES if each in own.answers):
        answers, requests = own.answers[language], own.requests[language]
        faults = [fault for key in answers for fault in _of_answer(key, answers[key], language)]
        faults += [fault for request in requests for fault in _of_request(request, language)]
        if faults:
            raise SettingsError(f"SENTENCES, in {language}: {faults[0]}.")


def _of_answer(key: str, text: str, language: Language) -> Iterator[str]:
    known = built_in(language)["answers"]
    if key not in known:
        yield f"there is no answer called {key}. There are: {', '.join(known)}"
        return
    offered = {name for _, name, _, _ in Formatter().parse(known[key]) if name}
    if re.search("[{}]", re.sub(r"\{(\w+)\}", lambda m: "" if m[1] in offered else m[0], text)):
        listed = ", ".join(f"{{{name}}}" for name in sorted(offered)) or "none"
        yield f"the answer {key} has braces that are not one of its values, which are: {listed}"


def _of_request(request: Table, language: Language) -> Iterator[str]:
    data, kinds = built_in(language), _slot_kinds(language)
    intents = dict.fromkeys(each["intent"] for each in data["requests"])
    if request["intent"] not in intents:
        yield f"there is no intent called {request['intent']}. There are: {', '.join(intents)}"
    for name, value in request.get("slots", {}).items():
        if name in kinds and type(value) is not kinds[name]:
            yield f"the slot {name} takes {'text' if kinds[name] is str else 'a whole number'}"
    slots = list(request.get("slots", {}))
    for written in request["sentences"]:
        sentence = unicodedata.normalize("NFKC", written)  # As it is matched, （ is a bracket too.
        try:
            parse_sentence(sentence)
        except (ParseError, ParseExpressionError, AssertionError, IndexError, ValueError):
            yield f"the brackets in {sentence!r} do not match"
        for rule in set(re.findall("(?s)<(.*?)>", sentence)) - data["rules"].keys():
            yield f"{sentence!r} uses <{rule}>, and there is no such rule"
        for reference in re.findall(r"(?s)\{(.*?)\}", sentence):
            name, _, slot = reference.partition(":")
            if name not in (*data["lists"], *data["wildcards"], "number"):
                yield f"{sentence!r} uses {{{name}}}, and there is no such list"
            slots.append(slot or name)
    for name in set(slots) - kinds.keys():
        yield f"there is no slot called {name}"


def _slot_kinds(language: Language) -> dict[str, type]:
    """Return the type of each slot that a built-in template fills."""
    data = built_in(language)
    templates = [*data["rules"].values(), *(s for r in data["requests"] for s in r["sentences"])]
    filled = [request.get("slots", {}) for request in data["requests"]]
    for name, slot in re.findall(REFERENCE, " ".join(templates)):
        for value in data["lists"].get(name, {name: 0 if name == "number" else ""}).values():
            filled += [{slot or name: value}, *([value] if isinstance(value, dict) else [])]
    return {name: type(value) for slots in filled for name, value in slots.items()}
