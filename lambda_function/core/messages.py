"""What goes into a turn and what comes out, the same for every channel."""

import uuid
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, Self

from lambda_function.core.deadline import Deadline
from lambda_function.core.errors import BotError
from lambda_function.core.language import Language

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
    timezone: str = ""  # The person's own, where the channel knows it.
    pictures: list[str] = field(default_factory=list)  # As data URLs.
    premises: dict[str, Any] = field(default_factory=dict)
    scheduled: bool = False  # A model chose its text, so it is never a command.

    @property
    def chat(self) -> str:
        """The Slack channel of a thread, and otherwise the session."""
        return ":".join(self.session_id.split(":")[:2]) if self.in_group else self.session_id

    @property
    def person(self) -> str:
        return self.author or f"session:{self.session_id}"

    def sender(self) -> dict[str, Any]:
        """The fields with which to act for the same person, in the same chat, later."""
        names = ("session_id", "author", "author_name", "in_group", "language", "timezone")
        return {name: getattr(self, name) for name in names}


@dataclass(frozen=True)
class Step:
    tool: str
    args: dict[str, Any]
    result: str
    ok: bool
    ms: int


def is_a_repeat(steps: list[Step]) -> bool:
    """Whether the last step is the one before it over again, result and all."""
    return len(steps) > 1 and replace(steps[-1], ms=0) == replace(steps[-2], ms=0)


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


@dataclass(frozen=True)
class Outlet:
    """How a turn reaches people before it ends."""

    # Takes a session's or a person's id, Markdown, a key that is the same for a repeat, a deadline.
    push: Callable[[str, str, str, Deadline], None] | None = None
    # Told of each `{"step": …}` and of the `{"text": …}` so far, where the host can stream them.
    watch: Callable[[dict[str, Any]], None] | None = None


class TurnError(BotError):
    """A turn that ended without an answer. Its text is in the user's language."""

    def __init__(self, message: str, *, code: str, status: int, steps: list[Step]) -> None:
        super().__init__(message, code=code, status=status)
        self.steps = steps
