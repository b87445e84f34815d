"""A channel: one way in which people reach the bot, and the bot reaches them."""

import uuid
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from lambda_function.core import parsers
from lambda_function.core.clock import Deadline
from lambda_function.core.component import Component
from lambda_function.core.errors import BotError
from lambda_function.core.jobs import Envelope, Job
from lambda_function.core.message import CONSOLE, Attempt, Chat, Message, Person, Role, Sender
from lambda_function.core.text import digest, well_formed
from lambda_function.language.detection import Language

if TYPE_CHECKING:
    from lambda_function.core.reply import Button, Reply, SentFile
    from lambda_function.core.turn import Sink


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


@dataclass(frozen=True)
class Post:
    """The part of a reply that one call sends."""

    texts: list[str]
    key: str  # The same whenever this part is sent again.
    is_answer: bool = False  # It is the first part of the answer to an event.
    buttons: "Sequence[Button]" = ()
    files: "Sequence[SentFile]" = ()


@dataclass(frozen=True)
class Quota:
    """How many pushes a chat service allows in a month, and how many it has counted in this one."""

    limit: int
    used: int
    zone: str  # Where its months begin.

    def share_for(self, person: Person) -> int:
        """Return the use at which the person's pushes stop. The rest is for those above them."""
        return int(self.limit * {"owner": 1, "member": 0.95}.get(person.role, 0.5))


class Messenger:
    """Sends to one chat. A channel's subclass needs only `send`."""

    def send(self, post: Post, deadline: Deadline) -> None:
        raise NotImplementedError

    def posts(
        self, markdown: str, key: str, buttons: "Sequence[Button]" = (), *, is_answer: bool = False
    ) -> list[Post]:
        last = len(parts := self.parts(markdown, bool(buttons))) - 1
        return [
            Post(texts, digest(key, str(n)), is_answer and not n, buttons if n == last else ())
            for n, texts in enumerate(parts)
        ]

    def with_files(self, posts: list[Post], files: "list[SentFile]") -> list[Post]:
        """Return a reply's posts with its photos and files added, if the chat can show any."""
        return posts

    def parts(self, markdown: str, has_buttons: bool) -> list[list[str]]:
        """Return the texts to send, grouped by call."""
        return [[markdown]]

    def working(self) -> AbstractContextManager[None]:
        """Show that a reply is on its way."""
        return nullcontext()

    def sink(self) -> "Sink | None":
        """Return what shows a running turn, if the chat can."""
        return None

    def finish(self, reply: "Reply", key: str, deadline: Deadline) -> bool:
        """Complete what the sink has shown, or take it away. Return whether that has sent all."""
        return False

    def sent_keys(self, deadline: Deadline) -> set[str]:
        """Look in the chat for what an earlier attempt has sent, and may not have recorded."""
        return set()

    def profile(self) -> Profile | None:
        """Look the sender up. None means that the channel has no profiles."""
        return None

    def download(self, reference: str, deadline: Deadline) -> bytes:
        raise BotError("This channel has no files.")


class Channel(Component):
    """Its sessions and accounts start with its name and a colon, such as `line:U123`."""

    name: str
    title = ""  # Its name as people write it.
    has_accounts = True  # Whether OWNER_IDS can name its people, and `notify` reach them.
    is_spoken = False
    rations_pushes = False  # Whether a message that answers nothing costs quota.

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

    def is_group(self, session_id: str) -> bool:
        return False

    def shared_accounts(self) -> list[Sender]:
        """Return the accounts that are no one person's, and which an owner may link."""
        return []

    def room(self, sender: Sender) -> str:
        return sender.session_id

    def role(self, sender: Sender) -> Role:
        """Return the sender's role now. What was decided of a person outranks their group."""
        settings = self.bot.settings
        account = sender.account if self.owns(sender.account) else ""
        if account in settings.owner_ids:
            return "owner"
        granted = self.bot.granted_role(account) if account else None
        if granted == "owner":
            return "owner"
        if granted == "member" or account in settings.allowed_ids:
            return "member"
        if granted == "stranger":
            return "stranger"
        if self.is_let_in_with_others(sender):
            return "member"
        return "guest" if settings.guests == "on" else "stranger"

    def is_let_in_with_others(self, sender: Sender) -> bool:
        """Return whether an owner has let in all who write where the sender does."""
        room = self.room(sender)
        if room in self.bot.settings.allowed_ids:
            return True
        # Whoever is let in with a group of the home reaches the home from their own chat too.
        rooms = [room] if sender.in_group else self.bot.home_groups_of(sender.account)
        allowed = self.bot.settings.allowed_ids
        return any(r in allowed or self.bot.granted_role(r) in ("member", "owner") for r in rooms)

    def quota(self) -> Quota | None:
        """Ask the service for its quota, if it has one. The owners are warned when it runs low."""
        return None

    def recipients(self, session_id: str) -> int:
        """Return how much of the quota one push to a session takes."""
        return 1

    def may_push(self, person: Person, to: str) -> bool:
        quota = self.quota()
        return not quota or quota.used + self.recipients(to) <= quota.share_for(person)

    def places_to_read(self, message: Message) -> list[Any]:
        """Return the places of its own that it reads for a message, to be read with the rest."""
        return []

    def admit(self, job: Job, message: Message) -> bool:
        """Return whether a queued message is to be answered now."""
        return True

    def greets(self, message: Message) -> bool:
        """Return whether the answer is to open with a greeting."""
        return False

    def complete(self, job: Job, message: Message, deadline: Deadline) -> Message:
        """Return the message with what its event left out, such as the words that it quotes."""
        return message

    def sessions_in_room(self, sender: Sender) -> set[str]:
        """Return the sessions of a sender's room in which they have written."""
        return {sender.session_id}

    def threads(self, room: str) -> list[str]:
        """Return the further sessions of a room, the newest last."""
        return []

    def message(
        self, sender: Sender, text: str, attempt: Attempt, role: Role | None = None, **fields: Any
    ) -> Message:
        """Make a message from a sender whom this channel has authenticated."""
        session_id = sender.session_id
        person = Person(
            id=sender.person_id,
            account=sender.account,
            role=role or self.role(sender),
            name=sender.name,
            language=sender.language,
            timezone=sender.timezone,
            session_id=session_id if sender.account == CONSOLE else "",
        )
        chat = Chat(
            channel=self.name,
            session_id=session_id,
            room=self.room(sender),
            is_group=sender.in_group,
            is_spoken=self.is_spoken,
            has_accounts=self.has_accounts,
        )
        return Message(
            chat=chat,
            person=person,
            attempt=attempt,
            parts=(self.bot.settings.redact(well_formed(text)),),
            external_id=sender.message_id,
            was_heard=self.is_spoken,
            stated_role=sender.stated_role,
            **{"id": uuid.uuid4().hex, **fields},
        )

    def message_of(self, job: Job, attempt: Attempt, role: Role | None = None) -> Message:
        sent, is_aside = job.message, job.kind == "aside"
        return self.message(sent, sent.text, attempt, role, id=sent.id, is_aside=is_aside)

    def job(self, kind: str, session_id: str, job_id: str, **payload: str) -> Job:
        """Make a job that may send to a session. It holds no text and no author."""
        payload = self.address(session_id) | payload
        return Job(kind, self.name, Envelope(session_id=session_id, id=job_id), payload)

    def push(
        self,
        cause: Message,
        to: str,
        markdown: str,
        key: str,
        deadline: Deadline,
        buttons: "Sequence[Button]" = (),
    ) -> None:
        """Send to a session or an account now. `key` is the same whenever this is sent again."""
        messenger = self.messenger(cause, self.address(to))
        there = messenger.sent_keys(deadline) if cause.attempt.number > 1 else set()
        for post in messenger.posts(markdown, key, buttons):
            if post.key not in there:
                messenger.send(post, deadline)
