"""What a webhook hands to the worker."""

import json
from dataclasses import asdict, dataclass, field
from typing import Literal, Self

from lambda_function.messages import Incoming
from lambda_function.services.queue import Letter
from lambda_function.text import digest

FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class Job:
    channel: Literal["slack", "line"]
    message: Incoming
    address: dict[str, str]  # Where to answer, in the channel's own terms.
    # A notice is answered with the phrase that `message.text` names. An aside is a message that
    # does not address the bot, and is answered only in a conversation that the bot is in.
    # A retraction takes back the message with this `channel_id`.
    kind: Literal["message", "aside", "notice", "retraction", "summary"] = "message"
    pictures: list[str] = field(default_factory=list)  # What the channel needs to fetch each.

    def encode(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)})  # ASCII: SQS refuses some characters.

    def letter(self) -> Letter:
        # A summary has a group of its own, so that no reply waits for it. The id has the kind in
        # it, or an aside could crowd out the mention that is the same message.
        session_id = self.message.session_id
        group = digest(session_id, self.kind) if self.kind == "summary" else digest(session_id)
        return Letter(self.encode(), group=group, id=digest(session_id, self.message.id, self.kind))

    @classmethod
    def decode(cls, body: str) -> Self:
        fields = json.loads(body)
        if fields.pop("format") != FORMAT:
            raise ValueError("not a job of this release")
        return cls(**fields | {"message": Incoming(**fields["message"])})
