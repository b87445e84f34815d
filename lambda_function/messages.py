"""What goes into a turn and what comes out, the same for every channel."""

import uuid
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Self

from lambda_function.errors import BotError
from lambda_function.language import Language

MAX_PROMPT_CHARACTERS = 40_000


@dataclass(frozen=True, kw_only=True)
class Incoming:
    """A person's message. Two with the same `id` in one session are the same message."""

    session_id: str
    text: str
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    redeliverable: bool = False  # Whether the id is the sender's, and so can come again.
    channel_id: str = ""  # The id by which Slack or LINE may later take the message back.
    author: str = ""
    author_name: str = ""
    in_group: bool = False
    language: Language = "en"  # The person's own, for a message that shows none.
    pictures: list[str] = field(default_factory=list)  # As data URLs.
    premises: dict[str, Any] = field(default_factory=dict)

    @property
    def chat(self) -> str:
        """The Slack channel of a thread, and otherwise the session."""
        return ":".join(self.session_id.split(":")[:2]) if self.in_group else self.session_id

    @property
    def person(self) -> str:
        return self.author or f"session:{self.session_id}"


@dataclass(frozen=True)
class Step:
    tool: str
    args: dict[str, Any]
    result: str
    ok: bool
    ms: int


@dataclass
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0
    total_tokens: int = 0
    model_calls: int = 0


@dataclass(frozen=True)
class Answer:
    reply: str
    via: Literal["model", "reflex", "command"]
    steps: list[Step] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    summary_due: bool = False  # For the channel, which knows when there is time for it.

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "summary_due"}

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        steps = [Step(**step) for step in fields["steps"]]
        return cls(fields["reply"], fields["via"], steps, Usage(**fields["usage"]))


class TurnError(BotError):
    """A turn that ended without an answer. Its text is in the user's language."""

    def __init__(self, message: str, *, code: str, status: int, steps: list[Step]) -> None:
        super().__init__(message, code=code, status=status)
        self.steps = steps
