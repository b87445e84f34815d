"""A feature: one thing that the bot can do, with its tools and its slash commands."""

import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from lambda_function.core.change import Approval
from lambda_function.core.component import Component, Handler
from lambda_function.core.message import Erasure, Message
from lambda_function.core.turn import Arguments, Tool, Turn
from lambda_function.language.text_files import Words

YES, NO, ALL, REMOVE = Words("yes"), Words("no"), Words("all"), Words("remove")
AROUND_A_WORD = "`.,!?。、 "  # After NFKC, which has made full-width marks plain.


@dataclass(frozen=True)
class command(Handler):
    """Answers `/NAME`, given the turn and the argument. `help_NAME` is its phrase in `/help`."""

    owners_only: bool = False
    for_strangers: bool = False
    takes_text: bool = False  # Else its argument comes in plain small letters.


class reflex(Handler):
    """Answers an intent of `text/`, given the turn and the slots. None leaves it to the model."""


class on_remove(Handler):
    """Removes one item from this field of the overview, given the view and the item's name."""


def split(text: str) -> tuple[str, str]:
    """Return the name that a message gives as a command, if any, and its argument as typed."""
    first, *rest = text.replace("\u200b", "").split(maxsplit=1) or [""]
    name, argument = plain(first), "".join(rest).strip()
    if not name.startswith("/") or first[0] not in "/／`":
        return "", ""
    if argument and not plain(first.removesuffix("`")[-1]):  # "/new? What does that do?"
        return "", ""
    # A command that was copied from one of our messages brings its markup along.
    return name[1:], argument.removesuffix("`") if first.startswith("`") else argument


def plain(text: str) -> str:
    """Undo what keyboards do to a word: ｙｅｓ on a Japanese one, "Yes." on a phone's."""
    return unicodedata.normalize("NFKC", text).lower().strip(AROUND_A_WORD)


@dataclass(frozen=True)
class View:
    """What an overview is of: a session, and in the console also all that is its person's."""

    session_id: str
    person_ids: Sequence[str] = ()
    rooms: Sequence[str] = ()  # As a `Chat` has them.
    is_at_home: bool = False


class Feature(Component):
    """A subclass overrides only what it has."""

    def tools(self, turn: Turn) -> list[Tool]:
        """Return its built-in tools, those that are switched off too."""
        return []

    def added_tools(self, turn: Turn, taken: Collection[str]) -> list[Tool]:
        """Return the tools that must be looked up. One whose name is `taken` is dropped."""
        return []

    def stop(self, turn: Turn) -> str:
        """Stop what it is doing for this person, and say so."""
        return ""

    def awaits(self, message: Message) -> bool:
        """Return whether a group's message answers it, though it does not address the bot."""
        return False

    def names(self) -> list[str]:
        """Return further names by which the bot may be addressed."""
        return []

    def facts(self, turn: Turn) -> list[str]:
        """Return what it knows about the person, the oldest first."""
        return []

    def instructions(self, turn: Turn) -> list[str]:
        """Return sentences for the system prompt. They should seldom change, so it is cached."""
        return []

    def notes(self, turn: Turn) -> str:
        """Return what the model should know about the person."""
        return ""

    def correct(self, turn: Turn, reply: str) -> str:
        """Return the model's reply, put right where it passes over a failure."""
        return reply

    def open_files(self, turn: Turn) -> str:
        """Put quotes in place of the message's files. A text that it returns is the whole reply."""
        return ""

    def answer(self, turn: Turn) -> str:
        """Return the whole reply, if the model must not be asked. Reflexes come first."""
        return ""

    def stored(self, message: Message, *, by_model: bool, has_archived: bool) -> None:
        """Hear that messages were added to the session. It must not hold up the reply."""

    def decided(self, turn: Turn, approval: Approval) -> None:
        """Hear that an owner has approved or denied a call."""

    def kept_about(self, turn: Turn) -> str:
        """Return its paragraph of `/memory`."""
        return ""

    def overview(self, view: View) -> dict[str, Any]:
        """Return its fields of `GET /sessions/{id}/overview`, which the console shows."""
        return {}

    def upkeep(self) -> None:
        """Make its schedules anew. It is called every day."""

    def erase(self, erasure: Erasure) -> None:
        """Remove what it keeps of these messages outside any collection. It may be called again."""


@dataclass(frozen=True)
class Brief:
    """What a model is shown of a task."""

    rules: str
    goal: str
    exchange: tuple[str, str] | None = None  # The model's last words, and the answer to them.


@dataclass(frozen=True)
class Proposal:
    """A model's next move: its words, or the calls that it asks for."""

    words: str = ""
    calls: list[tuple[str, Arguments]] = field(default_factory=list)
    carried: Any = None  # For `Step.carried` of the first call.
