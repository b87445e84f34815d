"""What is handed to the worker, by a webhook, a schedule or a task."""

import json
import uuid
from dataclasses import dataclass, field, replace
from typing import Self

from lambda_function.core.message import Attachment, Message, Quote, Sender
from lambda_function.core.records import FORMAT, decode, encode, stored_as


@dataclass(frozen=True, kw_only=True)
class Envelope(Sender):
    """A message as it is queued."""

    id: str
    text: str = ""


@dataclass(frozen=True)
class Job:
    """Work for the worker. Features and channels have kinds of their own, beside these:

    - `message` is answered.
    - `aside` does not address the bot, and is answered only in a conversation that the bot is in.
    - `notice` is answered with the phrase that its text names.
    - `retraction` takes back the message that has its `message_id`.
    - `summary` brings the session's summary up to date.
    - `upkeep` makes lost schedules anew, and deletes what has expired.
    """

    kind: str
    channel: str
    message: Envelope
    # What its kind needs, and where to answer in the channel's own terms.
    payload: dict[str, str] = stored_as("address", default_factory=dict)
    files: list[Attachment] = field(default_factory=list)
    quotes: list[Quote] = field(default_factory=list)

    @classmethod
    def later(cls, kind: str, cause: Message, session_id: str = "", **payload: str) -> Self:
        """Make a job that sends nothing, and runs on the budget of a message's author."""
        session_id = session_id or cause.chat.session_id
        envelope = Envelope(
            id=uuid.uuid4().hex,
            session_id=session_id,
            account=cause.person.account,
            in_group=cause.chat.is_group,
            stated_role=cause.stated_role,
        )
        return cls(kind, cause.chat.channel, envelope, payload)

    @classmethod
    def for_the_bot(cls, kind: str) -> Self:
        """Make a job that belongs to no chat."""
        return cls(kind, "api", Envelope(id=uuid.uuid4().hex, session_id=kind))

    @classmethod
    def from_json(cls, body: str) -> Self:
        """A job may name its pictures apart from its other files."""
        fields = json.loads(body)
        job = decode(cls, fields)
        pictures = [Attachment(each, is_picture=True) for each in fields.get("pictures", [])]
        return replace(job, files=[*pictures, *job.files])

    @property
    def parts(self) -> list[Quote | Attachment]:
        return [*self.quotes, *self.files]

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **encode(self)})  # ASCII: SQS refuses some characters.
