"""What is handed to the worker, by a webhook, a schedule or a task."""

import json
from dataclasses import asdict, dataclass, field
from typing import Literal, Self

from lambda_function.core.messages import Incoming
from lambda_function.core.text import digest
from lambda_function.services.queue import Letter

FORMAT = 1

Kind = Literal["message", "aside", "notice", "retraction", "summary", "reminder", "task"]


@dataclass(frozen=True, kw_only=True)
class Job:
    channel: Literal["slack", "line", "api"]
    message: Incoming
    address: dict[str, str]  # Where to answer, in the channel's own terms.
    # A notice is answered with the phrase that `message.text` names. An aside is a message that
    # does not address the bot, and is answered only in a conversation that the bot is in.
    # A retraction takes back the message with this `channel_id`.
    kind: Kind = "message"
    pictures: list[str] = field(default_factory=list)  # What the channel needs to fetch each.

    @classmethod
    def unprompted(cls, kind: Kind, message: Incoming, **facts: str) -> Self:
        """A job with no event to answer. Its session's id is all the address it needs."""
        service, _, rest = message.session_id.partition(":")
        if service == "line" and rest:
            return cls(channel="line", kind=kind, message=message, address={"to": rest, **facts})
        if service == "slack" and rest:
            channel, _, thread = rest.partition(":")
            address = {"channel": channel, "thread_ts": thread, **facts}
            return cls(channel="slack", kind=kind, message=message, address=address)
        return cls(channel="api", kind=kind, message=message, address=facts)

    def encode(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)})  # ASCII: SQS refuses some characters.

    def letter(self) -> Letter:
        # Summaries and tasks have groups of their own, so that no reply waits for them. The id has
        # the kind in it, or an aside could crowd out the mention that is the same message.
        session_id, apart = self.message.session_id, self.kind in ("summary", "task")
        group = digest(session_id, self.kind) if apart else digest(session_id)
        return Letter(self.encode(), group=group, id=digest(session_id, self.message.id, self.kind))

    @classmethod
    def decode(cls, body: str) -> Self:
        fields = json.loads(body)
        if fields.pop("format") != FORMAT:
            raise ValueError("not a job of this release")
        return cls(**fields | {"message": Incoming(**fields["message"])})
