"""What goes into a turn, the same for every channel: who said what, and where."""

import time
import uuid
from dataclasses import dataclass, field
from typing import Any, Literal

from lambda_function.core.parts import Attachment, File, Picture, Quote
from lambda_function.core.records import stored_as
from lambda_function.core.text import digest
from lambda_function.language.detection import Language

# Those whom no owner has let in are strangers, or with GUESTS=on, guests.
Role = Literal["owner", "member", "guest", "stranger"]
CONSOLE = "console:owner"  # The one account of the console and the terminal.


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
