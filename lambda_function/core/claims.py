"""The ways in which a reply reports an action, so that it can be checked against the steps.

A feature's claims.toml has a table for each kind of action, which its tools name in `proves`. A
sentence that matches `said` reports that action. One that matches `completed` in core/claims.toml
may report it, if it also matches `about`, or if the user's message matches `asked`. Case is
ignored. `<NAME>` stands for an entry of `parts`, in the same file or in core/claims.toml. The
phrase `not_done_KIND` is the denial.
"""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from lambda_function.core.phrases import PACKAGE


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
    about: Patterns
    added_tools_prove: bool  # We cannot know what a plugin does, so it is usually believed.


@cache
def known() -> list[Claim]:
    claims = []
    for table in [_shared(), *map(_read, sorted(PACKAGE.glob("features/*/claims.toml")))]:
        parts = _shared()["parts"] | table.get("parts", {})
        for kind in [name for name in table if name not in ("parts", "completed")]:
            given = table[kind]
            said, asked, about = (
                _patterns(given.get(n, {}), parts) for n in ("said", "asked", "about")
            )
            claims.append(Claim(kind, said, asked, about, given.get("added_tools_prove", True)))
    return claims


@cache
def completed() -> Patterns:
    return _patterns(_shared()["completed"], _shared()["parts"])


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
