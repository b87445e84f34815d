"""What goes into a turn, the same for every channel: who said what, where, and with which files."""

import hashlib
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from lambda_function.core.records import stored_as
from lambda_function.core.text import digest, excerpt, well_formed
from lambda_function.language.detection import Language

MAX_PICTURES = 20
OWN_WORDS = "The user quotes you"  # The source of a quote of the bot.
MAX_FILE_BYTES = 25_000_000
MAX_SOUND_SECONDS = 600
MAX_QUOTED_CHARACTERS = 40_000  # Of one message's quotes together.

# Those whom no owner has let in are strangers, or with GUESTS=on, guests.
Role = Literal["owner", "member", "guest", "stranger"]
CONSOLE = "console:owner"  # The one account of the console and the terminal.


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

    @property
    def is_a_file(self) -> bool:
        return self.source.startswith("Attached file ")

    def as_shown(self) -> str:
        """Return it for a model. Each line is marked, so no text can pass for the sender's."""
        lines = (f"> {line}" for line in self.text.splitlines())
        return "\n".join([f"[{' '.join(self.source.split())[:200]}]", *lines])


@dataclass(frozen=True)
class Picture(Part):
    jpeg: bytes


@dataclass(frozen=True)
class File(Part):
    """A document before it has been read, or what a tool hands back."""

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


@dataclass(frozen=True, kw_only=True)
class Person:
    id: str  # What facts, reminders and budgets are kept under: the account, or else the session.
    account: str = ""  # Such as line:U123. Empty if the channel does not say who wrote.
    role: Role = "member"
    name: str = ""
    language: Language = "en"
    timezone: str = ""
    linked: tuple["Sender", ...] = ()  # Their other accounts, each in its private chat.
    session_id: str = ""  # If set, what belongs to this session is theirs too while in it.

    @property
    def is_owner(self) -> bool:
        return self.role == "owner"

    @property
    def is_guest(self) -> bool:
        return self.role == "guest"

    @property
    def account_ids(self) -> list[str]:
        return [self.id, *(each.person_id for each in self.linked)]

    @property
    def ids(self) -> list[str]:
        """Where their records are. Each account keeps its own, so parting them moves nothing."""
        session = [Sender(session_id=self.session_id).person_id] if self.session_id else []
        return [*self.account_ids, *session]


@dataclass(frozen=True, kw_only=True)
class Chat:
    channel: str
    session_id: str
    room: str  # What its people share: the Slack channel of a thread, and otherwise the session.
    is_group: bool = False
    is_spoken: bool = False  # Its replies are read aloud.
    has_accounts: bool = True  # If not, whoever holds the API's token can write there as anyone.
    persona: str = ""  # These three are what an owner has chosen for it with `/persona`.
    model: str = ""
    tools: tuple[str, ...] | None = None
    is_at_home: bool = False  # Whether the message's author reaches the home's things from here.
    rooms: tuple[str, ...] = ()  # The groups whose things they see here.


@dataclass
class Attempt:
    """One try at a message. Its times decide whether an erase has overtaken it."""

    number: int = 1
    received_at: float = field(default_factory=time.time)
    begun_at: float = field(default_factory=time.time)
    id: str = field(default_factory=lambda: uuid.uuid4().hex[:12])

    @property
    def is_last_attempt(self) -> bool:
        """Whether to give up, as the work may be what kills the worker.

        The queue's maxReceiveCount leaves a few more deliveries, for sending the apology.
        """
        return self.number >= 5


@dataclass(frozen=True, kw_only=True)
class Sender:
    """A person in a chat as they are stored. Their role is looked up afresh each time."""

    session_id: str
    account: str = stored_as("author", default="")
    name: str = stored_as("author_name", default="")
    in_group: bool = False
    language: Language = "en"
    timezone: str = ""
    message_id: str = stored_as("channel_id", default="")  # See `Message.external_id`.
    # What only the message could tell: the role that a request of the API gave, or that it came
    # from a `stranger` to the Slack workspace. The channel decides what that counts for.
    stated_role: Role | None = None

    @property
    def person_id(self) -> str:
        return self.account or f"session:{self.session_id}"


@dataclass(frozen=True, kw_only=True)
class Asker:
    """The person for whom a tool runs, as their channel has vouched for them."""

    id: str  # Such as line:U123. Empty if a caller of the API gave no user_id.
    name: str = ""
    is_owner: bool = False
    language: Language = "en"
    timezone: str = ""
    session_id: str = ""


@dataclass(frozen=True, kw_only=True)
class Message:
    """A person's message. Two with the same `id` in one session are the same message."""

    id: str
    chat: Chat
    person: Person
    attempt: Attempt
    parts: tuple[str | Quote | Picture | File | Attachment, ...]
    redeliverable: bool = True  # Whether the id is the sender's, and so can come again.
    external_id: str = ""  # The id by which its author can take it back.
    premises: dict[str, Any] = field(default_factory=dict)
    scheduled: bool = False  # Nobody is there, and a model chose its text.
    is_aside: bool = False  # It does not address the bot.
    redo: str = ""  # "again" or "edit", if it takes the place of the last message.
    robot: str = ""  # The one that its sender has chosen on their screen.
    was_heard: bool = False  # A recogniser wrote its text, so it is never a command.
    stated_role: Role | None = None  # See `Sender`.
    attached: str = ""  # A digest of the files of a request, which is known before they are read.

    @property
    def text(self) -> str:
        return "\n".join(part for part in self.parts if isinstance(part, str))

    @property
    def pictures(self) -> list[Picture]:
        return [part for part in self.parts if isinstance(part, Picture)]

    @property
    def files(self) -> list[File]:
        return [part for part in self.parts if isinstance(part, File)]

    @property
    def quotes(self) -> list[Quote]:
        return [part for part in self.parts if isinstance(part, Quote)]

    @property
    def is_plain(self) -> bool:
        """Whether its own words are all that it is about."""
        return all(isinstance(part, str) or part.is_background for part in self.parts)

    @property
    def fingerprint(self) -> str:
        return digest(self.text, self.attached) if self.attached else digest(self.text)

    @property
    def speaker(self) -> str:
        """How a model knows who said what in a group. It has the id, as names can be copied."""
        if not self.chat.is_group:
            return ""
        short_id = self.person.account.partition(":")[2][:11]
        return f"{self.person.name} {short_id}".strip() or "?"

    def sender(self, language: Language) -> Sender:
        """Return what is needed to act for the same person, in the same chat, later."""
        return Sender(
            session_id=self.chat.session_id,
            account=self.person.account,
            name=self.person.name,
            in_group=self.chat.is_group,
            language=language,
            timezone=self.person.timezone,
            message_id=self.external_id,
            stated_role=self.stated_role,
        )


@dataclass(frozen=True)
class Erasure:
    """What to erase: a session, or in it only one account's turns, one message or one file."""

    session_id: str
    account: str | None = None
    message_id: str | None = None
    file: str = ""  # The name of a document, of which only the text goes.
    keeps_messages: bool = False  # Only copies go, such as stored replies and traces.

    @property
    def is_whole(self) -> bool:
        return self.account is None and self.message_id is None and not self.file

    def covers(self, account: str, message_id: str) -> bool:
        is_theirs = self.account in (None, account) and self.message_id in (None, message_id)
        return is_theirs and not self.file

    def is_quote_of_the_file(self, text: str) -> bool:
        return bool(self.file) and text.startswith(Quote.of_file(self.file, "").as_shown())
