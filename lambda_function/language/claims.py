"""The ways in which a reply reports an action, so that it can be checked against the steps.

A feature's claims.toml has a table for each kind of action, which its tools name in `proves`. A
sentence that matches `said` reports that action, and a message that matches `asked` asks for it.
The phrase `not_done_KIND` is the denial. core/claims.toml has the grammar of a report of any deed.
Case is ignored. `<NAME>` stands for an entry of `parts`, in the same file or in core/claims.toml.
"""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from lambda_function.language.phrases import PACKAGE


@dataclass(frozen=True)
class Patterns:
    english: str
    others: str

    def for_text(self, text: str) -> list[str]:
        """Return those that can match. Compiling the others would only slow a cold start."""
        return [*filter(None, [self.english, "" if text.isascii() else self.others])]

    def find(self, text: str) -> list[re.Match[str]]:
        return [m for each in self.for_text(text) for m in re.finditer(each, text, re.IGNORECASE)]


@dataclass(frozen=True)
class Claim:
    kind: str
    said: Patterns
    asked: Patterns
    added_tools_prove: bool  # We cannot know what a plugin does, so it is usually believed.
    is_incidental: bool  # A model does it unasked, so it is no sign that a request was carried out.


@dataclass(frozen=True)
class Deed:
    """Whatever the verb, the forms of a report, and the verbs with which they report no deed."""

    own: Patterns  # "I've booked it."
    outcome: Patterns  # "It has been booked."
    promise: Patterns  # "I'm booking it." Nothing runs after the reply, so that is as untrue.
    talk: Patterns  # "I've explained it."
    reading: Patterns  # "I've checked it." Any tool bears that out.


@cache
def known() -> list[Claim]:
    claims = []
    for table in map(_read, sorted(PACKAGE.glob("features/*/claims.toml"))):
        parts = _shared()["parts"] | table.pop("parts", {})
        claims += [
            Claim(
                kind,
                said=_patterns(given.get("said", {}), parts),
                asked=_patterns(given.get("asked", {}), parts),
                added_tools_prove=given.get("added_tools_prove", True),
                is_incidental=given.get("is_incidental", False),
            )
            for kind, given in table.items()
        ]
    return claims


@cache
def any_deed() -> Deed:
    parts = _shared()["parts"]
    return Deed(**{name: _patterns(given, parts) for name, given in _shared()["deed"].items()})


@cache
def _shared() -> dict[str, Any]:
    return _read(PACKAGE / "core" / "claims.toml")


def _read(path: Path) -> dict[str, Any]:
    return tomllib.loads(path.read_text("utf-8"))


def _patterns(given: dict[str, list[str]], parts: dict[str, Any]) -> Patterns:
    others = given.get("ja", []) + given.get("zh-TW", [])
    return Patterns(_join(given.get("en", []), parts), _join(others, parts))


def _join(patterns: str | list[str], parts: dict[str, Any]) -> str:
    either = "|".join([patterns] if isinstance(patterns, str) else patterns)
    return re.sub("<([A-Z_]+)>", lambda name: f"(?:{_join(parts[name[1]], parts)})", either)
