"""Reads the files of sentences: each package's `sentences/LANGUAGE.toml`, and the owner's own."""

import tomllib
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from lambda_function.language.detection import LANGUAGES, Language
from lambda_function.language.phrases import PACKAGE

Table = dict[str, Any]

REQUEST_FIELDS = {"intent", "sentences", "slots"}


@dataclass(frozen=True, eq=False)
class OwnSentences:
    """What the setting SENTENCES holds. `answers` and `requests` are by language."""

    names: list[str] = field(default_factory=list)
    answers: dict[str, dict[str, str]] = field(default_factory=dict)
    requests: dict[str, list[Table]] = field(default_factory=dict)


@cache
def built_in(language: Language) -> Table:
    """Return all packages' files as one. docs/contributing.md says what each part is."""
    whole: Table = {"requests": []}
    for file in sorted(PACKAGE.glob(f"*/*/sentences/{language}.toml")):
        parts = tomllib.loads(file.read_text("utf-8"))
        cue = parts.pop("cue", "")
        whole["requests"] += [{"cue": cue, **each} for each in parts.pop("requests", [])]
        for name, part in parts.items():
            assert not part.keys() & whole.setdefault(name, {}).keys(), f"{file} repeats a name"
            whole[name] |= part
    return whole


@cache
def read_own(text: str) -> OwnSentences:
    """Check the file's shape. `checking.check` does the rest, which is too slow for a webhook."""
    try:
        parts = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"is not valid TOML: {error}") from None
    if not _are_texts(names := parts.pop("names", [])):
        raise ValueError('must give names as a list, such as names = ["Robo"]')
    own = OwnSentences(names)
    for language, part in parts.items():
        if language not in LANGUAGES or not isinstance(part, dict):
            raise ValueError(f"has {language}, but takes only names, {', '.join(LANGUAGES)}")
        answers, requests = part.pop("answers", {}), part.pop("requests", [])
        if part:
            raise ValueError(f"has {language}.{min(part)}, but takes only answers and requests")
        if not isinstance(answers, dict) or not _are_texts([*answers.values()]):
            raise ValueError(f"must give each of [{language}.answers] as text")
        if not isinstance(requests, list) or not all(map(_is_a_request, requests)):
            raise ValueError(
                f"must give each [[{language}.requests]] an intent, a list of sentences, "
                "perhaps a table of slots, and nothing else"
            )
        own.answers[language], own.requests[language] = answers, requests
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
