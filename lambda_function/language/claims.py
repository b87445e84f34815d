"""The ways in which a reply reports an action, so that it can be checked against the steps.

A feature's text files have a table `[claims.KIND]` for each kind of action, which its tools name in
`proves`. A sentence that matches `said` reports that action, and a message that matches `asked`
asks for it. The English table also has the kind's traits. The phrase `not_done_KIND` is the denial.
`[deed]` has the grammar of a report of any deed.

Case is ignored. A list stands for any one of its entries, and `<NAME>` for an entry of the same
language's `[claim_parts]`.
"""

import re
from dataclasses import dataclass
from functools import cache

from lambda_function.language.detection import Language, languages_to_try
from lambda_function.language.text_files import compiled, table


@dataclass(frozen=True)
class Patterns:
    """One entry of `[claims.KIND]`, or of `[deed]` if there is no kind, in every language."""

    name: str
    kind: str = ""

    def for_text(self, text: str) -> list[str]:
        """Return the patterns that can match a text. Reading the others would slow a cold start."""
        patterns = (_pattern(self.name, self.kind, each) for each in languages_to_try(text))
        english, *others = patterns
        return [each for each in (english, "|".join(filter(None, others))) if each]

    def find(self, text: str) -> list[re.Match[str]]:
        return [m for each in self.for_text(text) for m in compiled(each).finditer(text)]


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
    """Return every kind of action that a feature has patterns for."""
    return [
        Claim(
            kind,
            said=Patterns("said", kind),
            asked=Patterns("asked", kind),
            added_tools_prove=traits.get("added_tools_prove", True),
            is_incidental=traits.get("is_incidental", False),
        )
        for kind, traits in table("claims", "en").items()
    ]


@cache
def any_deed() -> Deed:
    return Deed(**{name: Patterns(name) for name in table("deed", "en")})


@cache
def _pattern(name: str, kind: str, language: Language) -> str:
    entries = table("claims", language)[kind] if kind else table("deed", language)
    return _join(entries.get(name, []), language)


def _join(patterns: str | list[str], language: Language) -> str:
    parts = table("claim_parts", language)
    either = patterns if isinstance(patterns, str) else "|".join(patterns)
    return re.sub("<([A-Z_]+)>", lambda name: f"(?:{_join(parts[name[1]], language)})", either)
