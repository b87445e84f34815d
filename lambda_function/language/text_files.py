"""Reads the files that hold each language's words.

A package's own are in `text/LANGUAGE.toml`, and the shared ones in `language/LANGUAGE/`. A table is
parsed when it is first needed, so that a turn pays only for the languages and tables that it uses.
"""

import re
from functools import cache
from pathlib import Path
from typing import Any

from lambda_function.language.detection import Language, languages_to_try

Table = dict[str, Any]

PACKAGE = Path(__file__).parents[1]
HEADER = r"(?m)^(?=\[+(\w+))"  # So no line of a long string may start with a bracket.
RANGES = {"number": (0, 180), "tens": (10, 59), "year": (2000, 2100)}  # A template's numbers.
NEVER = "(?:(?!))"  # A group, so that a quantifier may follow it.


def parse(source: str) -> Table:
    import tomllib  # A webhook reads no words.

    return tomllib.loads(source)


@cache
def paths(language: Language) -> list[Path]:
    shared = (PACKAGE / "language" / language).glob("*.toml")
    return [*sorted(shared), *(folder / f"{language}.toml" for folder in _text_folders())]


@cache
def table(name: str, language: Language) -> Table:
    """Return the tables of this name in all of a language's files, as one."""
    merged: Table = {}
    for path in paths(language):
        if source := _sources(path).get(name):
            entries = parse(source)[name]
            assert not entries.keys() & merged.keys(), f"{path} repeats a name in [{name}]"
            merged |= entries
    return merged


@cache
def requests(language: Language) -> list[Table]:
    """Return every `[[requests]]` of a language, each with its file's `cue`."""
    found = []
    for sources in map(_sources, paths(language)):
        if "requests" in sources:
            file = parse(sources[""] + sources["requests"])
            found += [{"cue": file.get("cue", ""), **each} for each in file["requests"]]
    return found


class Words:
    """The lists of these names in `[words]`, in every language: `"yes" in Words("yes")`."""

    def __init__(self, *names: str) -> None:
        self._names = names

    def __contains__(self, word: str) -> bool:
        return word in self.for_text(word)

    def for_text(self, text: str) -> list[str]:
        """Return the words of the languages that can occur in a text."""
        tables = [table("words", language) for language in languages_to_try(text)]
        return [word for each in tables for name in self._names for word in each[name]]


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """Compile one of these files' patterns for good. `re` keeps 512, and the libraries use more."""
    return re.compile(pattern, re.IGNORECASE)


def expand(pattern: str, text: str) -> str:
    """Return a pattern to search a text with, in which each `<name>` is filled in.

    It stands for that entry of `[vocabulary]`, in any language that can occur in the text.
    """
    return _expand(pattern, languages_to_try(text))


@cache
def _expand(pattern: str, languages: tuple[Language, ...]) -> str:
    def any_of(name: re.Match[str]) -> str:
        choices = [
            each for language in languages for each in table("vocabulary", language)[name[1]]
        ]
        return f"(?:{_expand('|'.join(choices), languages)})" if choices else NEVER

    return re.sub("<([a-z_]+)>", any_of, pattern)


@cache
def _text_folders() -> list[Path]:
    return sorted([*PACKAGE.glob("*/text"), *PACKAGE.glob("*/*/text")])


@cache
def _sources(path: Path) -> dict[str, str]:
    """Return the unparsed text of each table in a file. What comes before the first is under ""."""
    top, *rest = re.split(HEADER, path.read_text("utf-8"))
    sources = {"": top}
    for name, source in zip(rest[::2], rest[1::2], strict=True):
        sources[name] = sources.get(name, "") + source
    return sources
