"""The ways in which a reply reports an action, so that it can be checked against the steps.

A feature's claims.toml has a table for each kind of action, which its tools name in `proves`. Each
pattern is searched for in one sentence, whatever its case. `<NAME>` stands for an entry of `parts`,
in the same file or in core/claims.toml. The phrase `not_done_KIND` denies the action.
"""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from typing import Any

from lambda_function.core.phrases import PACKAGE


@dataclass(frozen=True)
class Claim:
    kind: str
    english: str
    others: str
    added_tools_prove: bool  # We cannot know what a plugin does, so it is usually believed.

    def patterns(self, sentence: str) -> list[str]:
        """Return those that can match. Compiling the others would only slow a cold start."""
        return [self.english] if sentence.isascii() else [self.english, self.others]


@cache
def known() -> list[Claim]:
    files = [PACKAGE / "core" / "claims.toml", *sorted(PACKAGE.glob("features/*/claims.toml"))]
    tables: list[dict[str, Any]] = [tomllib.loads(file.read_text("utf-8")) for file in files]
    shared, claims = tables[0]["parts"], []
    for table in tables:
        parts = shared | table.pop("parts", {})
        for kind, said in table.items():
            english, others = _join(said["en"], parts), _join(said["ja"] + said["zh-TW"], parts)
            claims.append(Claim(kind, english, others, said.get("added_tools_prove", True)))
    return claims


def _join(patterns: str | list[str], parts: dict[str, Any]) -> str:
    either = "|".join([patterns] if isinstance(patterns, str) else patterns)
    return re.sub("<([A-Z_]+)>", lambda name: f"(?:{_join(parts[name[1]], parts)})", either)
