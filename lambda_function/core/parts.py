"""What a message or a reply can bring beside its own words."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from lambda_function.core.text import excerpt, well_formed

MAX_PICTURES = 20
OWN_WORDS = "The user quotes you"  # The source of a quote of the bot.
MAX_FILE_BYTES = 25_000_000
MAX_SOUND_SECONDS = 600
MAX_QUOTED_CHARACTERS = 40_000  # Of one message's quotes together.


@dataclass(frozen=True, kw_only=True)
class Part:
    """If it comes from another message, these name that, so that erasing it reaches this too."""

    author: str = ""
    message_id: str = ""
    is_background: bool = False  # It stood in the chat, and the message may not be about it.


@dataclass(frozen=True)
class Quote(Part):
    """Words that are not the sender's request. No command, reflex or choice of tool reads them."""

    source: str  # Such as "Forwarded from Mei".
    text: str

    @classmethod
    def of_file(cls, name: str, text: str) -> Self:
        return cls(f"Attached file {name}", text)

    def as_shown(self) -> str:
        """Return it for a model. Each line is marked, so no text can pass for the sender's."""
        lines = (f"> {line}" for line in self.text.splitlines())
        return "\n".join([f"[{' '.join(self.source.split())[:200]}]", *lines])


@dataclass(frozen=True)
class Picture(Part):
    jpeg: bytes


@dataclass(frozen=True)
class File(Part):
    """A document, before it has been read."""

    name: str
    data: bytes

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()


@dataclass(frozen=True)
class Photo:
    """A picture that a tool has taken."""

    jpeg: bytes
    is_described: bool  # In the tool's result. If not, the model is shown it.


@dataclass(frozen=True)
class Attachment(Part):
    """A file that the chat service still has."""

    reference: str  # What its channel needs to fetch it. Empty if it cannot be fetched.
    name: str = ""
    is_picture: bool = False
    is_voice: bool = False  # Its sender recorded it, in place of typing.
    seconds: float = 0


def fitted(quotes: list[Quote]) -> list[Quote]:
    """Shorten the longest quotes until all fit together."""
    room, allowed = MAX_QUOTED_CHARACTERS, MAX_QUOTED_CHARACTERS
    for index, size in enumerate(sorted(len(each.text) for each in quotes)):
        if size > (share := room // (len(quotes) - index)):
            allowed = share
            break
        room -= size
    return [replace(each, text=_cut(each.text, allowed)) for each in quotes]


def cleaned(quotes: list[Quote], redact: Callable[[str], str]) -> list[Quote]:
    """Return them fitted, well formed and without secrets, as a model may be shown them."""
    return [
        replace(each, source=redact(well_formed(each.source)), text=redact(well_formed(each.text)))
        for each in fitted(quotes)
    ]


def _cut(text: str, characters: int) -> str:
    if len(text) <= characters:
        return text
    half = max(1, characters // 2)
    return excerpt(text, text[:half], text[-half:])
