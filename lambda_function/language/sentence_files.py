"""Reads an owner's SENTENCES file, and checks it so that nothing in it is silently ignored."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache

from lambda_function.core.errors import SettingsError
from lambda_function.language.detection import LANGUAGES, Language
from lambda_function.language.phrases import fault_in
from lambda_function.language.text_files import RANGES, Table, parse, requests, table

REQUEST_FIELDS = {"intent", "sentences", "slots"}
REFERENCE = r"\{(\w+)(?::(\w+))?\}"


@dataclass(frozen=True, eq=False)
class OwnSentences:
    """What the setting SENTENCES holds. `answers` and `requests` are by language."""

    names: list[str] = field(default_factory=list)
    answers: dict[str, dict[str, str]] = field(default_factory=dict)
    requests: dict[str, list[Table]] = field(default_factory=dict)


@cache
def read_own(text: str) -> OwnSentences:
    """Parse an owner's file and check its shape. `check` does the slow remainder."""
    try:
        parts = parse(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"is not valid TOML: {error}") from None
    if not _are_texts(names := parts.pop("names", [])):
        raise ValueError('must give names as a list, such as names = ["Robo"]')
    own = OwnSentences(names)
    for language, part in parts.items():
        if language not in LANGUAGES or not isinstance(part, dict):
            raise ValueError(f"has {language}, but takes only names, {', '.join(LANGUAGES)}")
        answers, asked = part.pop("answers", {}), part.pop("requests", [])
        if part:
            raise ValueError(f"has {language}.{min(part)}, but takes only answers and requests")
        if not isinstance(answers, dict) or not _are_texts([*answers.values()]):
            raise ValueError(f"must give each of [{language}.answers] as text")
        if not isinstance(asked, list) or not all(map(_is_a_request, asked)):
            raise ValueError(
                f"must give each [[{language}.requests]] an intent, a list of sentences, "
                "perhaps a table of slots, and nothing else"
            )
        own.answers[language], own.requests[language] = answers, asked
    return own


def _is_a_request(request: object) -> bool:
    return (
        isinstance(request, dict)
        and request.keys() <= REQUEST_FIELDS
        and isinstance(request.get("intent"), str)
        and isinstance(request.get("slots", {}), dict)
        and bool(request.get("sentences"))
        and _are_texts(request["sentences"])
    )


def _are_texts(values: object) -> bool:
    return isinstance(values, list) and all(isinstance(v, str) and v.strip() for v in values)


@lru_cache(maxsize=4)
def check(own: OwnSentences) -> None:
    """Raise `SettingsError` if the file names a phrase, value, intent or rule that we lack."""
    for language in (each for each in LANGUAGES if each in own.answers):
        faults = [fault_in(key, text, language) for key, text in own.answers[language].items()]
        for request in own.requests[language]:
            faults += _faults_in_request(request, language)
        if fault := next(filter(None, faults), ""):
            raise SettingsError(f"SENTENCES, in {language}: {fault}.")


def _faults_in_request(request: Table, language: Language) -> Iterator[str]:
    from hassil import parse_sentence
    from hassil.parse_expression import ParseExpressionError
    from hassil.parser import ParseError

    kinds = _slot_kinds(language)
    intents = dict.fromkeys(each["intent"] for each in requests(language))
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
        for rule in set(re.findall("(?s)<(.*?)>", sentence)) - table("rules", language).keys():
            yield f"{sentence!r} uses <{rule}>, and there is no such rule"
        for reference in re.findall(r"(?s)\{(.*?)\}", sentence):
            name, _, slot = reference.partition(":")
            if name not in (*table("lists", language), *table("wildcards", language), *RANGES):
                yield f"{sentence!r} uses {{{name}}}, and there is no such list"
            slots.append(slot or name)
    for name in set(slots) - kinds.keys():
        yield f"there is no slot called {name}"


def _slot_kinds(language: Language) -> dict[str, type]:
    """Return the type of each slot that a built-in template fills."""
    templates = [
        *table("rules", language).values(),
        *(s for r in requests(language) for s in r["sentences"]),
    ]
    filled = [request.get("slots", {}) for request in requests(language)]
    for name, slot in re.findall(REFERENCE, " ".join(templates)):
        for value in (
            table("lists", language).get(name, {name: 0 if name in RANGES else ""}).values()
        ):
            filled += [{slot or name: value}, *([value] if isinstance(value, dict) else [])]
    return {name: type(value) for slots in filled for name, value in slots.items()}
