"""Slash commands. They work in every channel, and call no model."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

from lambda_function.core.turn import Turn
from lambda_function.language.text_files import Words

YES, NO, ALL, REMOVE = Words("yes"), Words("no"), Words("all"), Words("remove")
AROUND_A_WORD = "`.,!?。、 "  # After NFKC, which has made full-width marks plain.


@dataclass(frozen=True)
class Command:
    """The phrase `help_NAME` is its line in `/help`."""

    name: str
    run: Callable[[Turn, str], str]
    owners_only: bool = False
    for_strangers: bool = False
    takes_text: bool = False  # Else its argument comes in plain small letters.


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
