"""What is handed to the worker, by a webhook, a schedule or a task."""

import json
from dataclasses import dataclass, field

from lambda_function.core.message import Sender
from lambda_function.core.parts import Attachment, Quote
from lambda_function.core.records import FORMAT, Record, encode, if_set


@dataclass(frozen=True, kw_only=True)
class Envelope(Sender):
    """A message as it is queued."""

    id: str
    text: str = ""
    redeliverable: bool = True  # Commit 631c68c reads this.


@dataclass(frozen=True, kw_only=True)
class Job(Record):
    """Work for the worker. Features and channels have kinds of their own, beside these:

    - `message` is answered.
    - `aside` does not address the bot, and is answered only in a conversation that the bot is in.
    - `notice` is answered with the phrase that its text names.
    - `retraction` takes back the message that has its `message_id`.
    - `summary` brings the session's summary up to date.
    - `upkeep` makes lost schedules anew.
    """

    channel: str
    message: Envelope
    address: dict[str, str]  # Where to answer, in the channel's own terms.
    kind: str = "message"
    pictures: list[str] = field(default_factory=list)  # What the channel needs to fetch each.
    files: list[Attachment] = if_set(default_factory=list)
    quotes: list[Quote] = if_set(default_factory=list)

    @property
    def parts(self) -> list[Quote | Attachment]:
        pictures = [Attachment(each, is_picture=True) for each in self.pictures]
        return [*self.quotes, *pictures, *self.files]

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **encode(self)})  # ASCII: SQS refuses some characters.
