"""An owner's own cases: a message, and what the bot must and must not say or call."""

import re
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import tomlkit

from device import tables
from device.errors import DeviceError
from device.text import decode
from kubifuri.errors import CommandError
from lambda_function.core.text import folded

EXAMPLE = '[[case]] with message = "Hello" and says = ["hello"]'


@dataclass(frozen=True)
class Case:
    message: str
    after: tuple[str, ...] = ()  # Messages that are sent before it.
    files: tuple[str, ...] = ()
    says: tuple[str, ...] = ()
    never_says: tuple[str, ...] = ()
    calls: tuple[str, ...] = ()
    never_calls: tuple[str, ...] = ()

    def faults(self, reply: str, steps: list[dict[str, Any]]) -> list[str]:
        tried = {step["tool"] for step in steps}
        done = {step["tool"] for step in steps if step["ok"]}
        return [
            *(f"did not say “{each}”" for each in self.says if not _has(reply, each)),
            *(f"said “{each}”" for each in self.never_says if _has(reply, each)),
            *(f"did not call {each}" for each in self.calls if each not in done),
            *(f"called {each}" for each in self.never_calls if each in tried),
        ]


def _has(reply: str, words: str) -> bool:
    """15 is not in 150, nor "no" in "not"."""
    return bool(re.search(rf"(?<![a-z0-9]){re.escape(folded(words))}(?![a-z0-9])", folded(reply)))


def read_cases(path: Path) -> list[Case]:
    try:
        values = tables.read(path)
    except DeviceError as error:
        raise CommandError(str(error)) from None
    every = values.get("case")
    if values.keys() != {"case"} or not isinstance(every, list) or not every:
        raise CommandError(f"{path} must have only cases, such as {EXAMPLE}.")
    return [_case(each, f"{path}, case {number}") for number, each in enumerate(every, 1)]


def _case(given: Any, place: str) -> Case:
    names = [each.name for each in fields(Case)]
    if not isinstance(given, dict) or not isinstance(message := given.pop("message", 0), str):
        raise CommandError(f"{place} needs a message.")
    lists = {name: [value] if isinstance(value, str) else value for name, value in given.items()}
    for name, value in lists.items():
        if name not in names:
            raise CommandError(f"{place} has {name}. It may have {', '.join(names)}.")
        if not isinstance(value, list) or not all(isinstance(e, str) and e.strip() for e in value):
            raise CommandError(f"{place}: {name} must be a text, or a list of texts.")
    if not any(lists.get(name) for name in names[3:]):
        raise CommandError(f"{place} expects nothing. Give it one of {', '.join(names[3:])}.")
    return Case(message, **{name: tuple(value) for name, value in lists.items()})


def add_disliked(path: Path, disliked: list[dict[str, Any]]) -> int:
    """Add a case for each bad answer whose message the file lacks. Return how many."""
    known = {case.message for case in read_cases(path)} if path.exists() else set()
    new = {each["prompt"]: _first_sentence(each["answer"]) for each in disliked}
    cases = [
        {"message": prompt, "never_says": [sentence]}
        for prompt, sentence in new.items()
        if prompt not in known and sentence
    ]
    if cases:
        earlier = decode(path.read_bytes()) if path.exists() else ""
        path.write_text(f"{earlier}\n{tomlkit.dumps({'case': cases})}".lstrip(), "utf-8")
    return len(cases)


def _first_sentence(answer: str) -> str:
    return next(filter(None, map(str.strip, re.split(r"(?<=[.!?])\s|[。\n]", answer))), "")
