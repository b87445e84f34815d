"""The ways in which a reply reports an action, so that it can be checked against the steps.

A feature's claims.toml has a table for each kind of action, which its tools name in `proves`, with
three sets of patterns. A sentence of the reply that matches `said` reports the action. So does one
that matches `hinted`, if the user's message matches `asked`. Case is ignored. `<NAME>` stands for an
entry of `parts`, in the same file or in core/claims.toml. The phrase `not_done_KIND` is the denial.
"""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from typing import Any

from lambda_function.core.phrases import PACKAGE


@dataclass(frozen=True)
class Patterns:
    english: str
    others: str

    def for_text(self, text: str) -> list[str]:
        """Return those that can match. Compiling the others would only slow a cold start."""
        return [*filter(None, [self.english, "" if text.isascii() else self.others])]


@dataclass(frozen=True)
class Claim:
    kind: str
    said: Patterns
    asked: Patterns
    hinted: Patterns
    added_tools_prove: bool  # We cannot know what a plugin does, so it is usually believed.


@cache
def known() -> list[Claim]:
    files = [PACKAGE / "core" / "claims.toml", *sorted(PACKAGE.glob("features/*/claims.toml"))]
    tables: list[dict[str, Any]] = [tomllib.loads(file.read_text("utf-8")) for file in files]
    shared, claims = tables[0]["parts"], []
    for table in tables:
        parts = shared | table.pop("parts", {})
        for kind, claim in table.items():
            sets = (_patterns(claim.get(name, {}), parts) for name in ("said", "asked", "hinted"))
            said, asked, hinted = sets
            claims.append(Claim(kind, said, asked, hinted, claim.get("added_tools_prove", True)))
    return claims


def _patterns(given: dict[str, list[str]], parts: dict[str, Any]) -> Patterns:
    others = given.get("ja", []) + given.get("zh-TW", [])
    return Patterns(_join(given.get("en", []), parts), _join(others, parts))


def _join(patterns: str | list[str], parts: dict[str, Any]) -> str:
    either = "|".join([patterns] if isinstance(patterns, str) else patterns)
    return re.sub("<([A-Z_]+)>", lambda name: f"(?:{_join(parts[name[1]], parts)})", either)
