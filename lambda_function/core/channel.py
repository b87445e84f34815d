"""A channel: one way in which people reach the bot, and the bot reaches them."""

import uuid
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Self

from lambda_function.core import parsers
from lambda_function.core.component import Component
from lambda_function.core.deadline import Deadline
from lambda_function.core.errors import BotError
from lambda_function.core.jobs import Envelope, Job
from lambda_function.core.language import Language
from lambda_function.core.message import Attempt, Chat, Message, Person, Role, Sender
from lambda_function.core.settings import Settings
from lambda_function.core.text import digest, well_formed


@dataclass(frozen=True)
class Profile:
    """What a chat service says about a person. Empty fields are not known."""

    name: str = ""
    language: Language | None = None
    timezone: str = ""

    @classmethod
    def of(cls, name: object, locale: object, zone: object = "") -> Self:
        languages: dict[str, Language] = {"ja": "ja", "zh": "zh-TW"}
        try:
            timezone = parsers.timezone(str(zone))
        except ValueError:
            timezone = ""
        short_name = " ".join(str(name or "").split())[:40]
        return cls(short_name, languages.get(str(locale)[:2], "en") if locale else None, timezone)


class Messenger:
    """Sends to one chat. A channel's subclass needs only `send`."""

    def send(self, texts: list[str], *, first: bool, key: str, deadline: Deadline) -> None:
        """Send one part of a reply. `key` is the same whenever this part is sent again."""
        raise NotImplementedError

    def parts(self, markdown: str) -> list[list[str]]:
        """Return the texts to send, grouped by call."""
        return [[markdown]]

    def working(self) -> AbstractContextManager[None]:
        """Show that a reply is on its way."""
        return nullcontext()

    def profile(self) -> Profile | None:
        """Look the sender up. None means that the channel has no profiles."""
        return None

    def picture(self, reference: str, deadline: Deadline) -> bytes:
        raise BotError("This channel has no pictures.")


class Channel(Component):
    """Its sessions and accounts start with its name and a colon, such as `line:U123`."""

    name: str
    has_accounts = True  # Whether OWNER_IDS can name its people, and `notify` reach them.
    rations_pushes = False  # Whether a message that answers nothing costs quota.

    def __init__(self, settings: Settings) -> None:
        self._general = settings

    @property
    def is_on(self) -> bool:
        return True

    def messenger(self, message: Message, address: dict[str, str]) -> Messenger:
        raise NotImplementedError

    def address(self, session_id: str) -> dict[str, str]:
        """Return where to send to a session, with no event to answer."""
        return {"to": session_id.partition(":")[2]}

    def owns(self, name: str) -> bool:
        return name.startswith(f"{self.name}:")

    def room(self, sender: Sender) -> str:
        return sender.session_id

    def role(self, sender: Sender) -> Role:
        """Only an account of this channel that OWNER_IDS names is an owner."""
        if self.owns(sender.account) and sender.account in self._general.owner_ids:
            return "owner"
        allowed = self._general.allowed_ids
        return (
            "member"
            if not allowed or {sender.account, self.room(sender)} & {*allowed}
            else "stranger"
        )

    def admit(self, job: Job, message: Message) -> bool:
        """Return whether a queued message is for the bot."""
        return True

    def sessions_in_room(self, message: Message) -> set[str]:
        """Return the sessions of the message's room in which its author has written."""
        return {message.chat.session_id}

    def message(self, sender: Sender, text: str, attempt: Attempt, **fields: Any) -> Message:
        """Make a message from a sender whom this channel has authenticated."""
        session_id = sender.session_id
        person = Person(
            id=sender.person_id,
            account=sender.account,
            role=self.role(sender),
            name=sender.name,
            language=sender.language,
            timezone=sender.timezone,
        )
        room, is_group = self.room(sender), sender.in_group
        return Message(
            chat=Chat(channel=self.name, session_id=session_id, room=room, is_group=is_group),
            person=person,
            attempt=attempt,
            parts=(self._general.redact(well_formed(text)),),
            external_id=sender.message_id,
            **{"id": uuid.uuid4().hex, **fields},
        )

    def job(self, kind: str, session_id: str, job_id: str, **facts: str) -> Job:
        """Make a job that no event asked for. It holds no text and no author."""
        bare, address = Envelope(session_id=session_id, id=job_id), self.address(session_id)
        return Job(channel=self.name, kind=kind, message=bare, address=address | facts)

    def push(self, cause: Message, to: str, markdown: str, key: str, deadline: Deadline) -> None:
        """Send to a session or an account now. `key` is the same whenever this is sent again."""
        messenger = self.messenger(cause, self.address(to))
        for index, part in enumerate(messenger.parts(markdown)):
            messenger.send(part, first=False, key=digest(key, str(index)), deadline=deadline)
