"""A feature: one thing that the bot can do, with all that it needs for it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from lambda_function.core.change import Approval
from lambda_function.core.channel import Channel
from lambda_function.core.commands import Command
from lambda_function.core.component import Component
from lambda_function.core.deadline import Deadline
from lambda_function.core.jobs import Job
from lambda_function.core.message import Attempt, Erasure, Message, Person
from lambda_function.core.reply import Reply
from lambda_function.core.settings import Settings
from lambda_function.core.turn import Arguments, Sink, Tool, Turn


class Feature(Component):
    """A subclass overrides only what it has."""

    quoting_tools: Sequence[str] = ()  # Their results quote other turns, so an erase blanks them.

    def tools(self, turn: Turn) -> list[Tool]:
        """Return its built-in tools, those that are switched off too."""
        return []

    def added_tools(self, turn: Turn, taken: Collection[str]) -> list[Tool]:
        """Return the tools that must be looked up. One whose name is `taken` is dropped."""
        return []

    def commands(self) -> list[Command]:
        return []

    def reflex(self, turn: Turn) -> str | None:
        """Answer the message with no model, if it is one of this feature's plain requests."""
        return None

    def jobs(self) -> dict[str, Callable[[Job, Attempt], None]]:
        """Return what the worker does with each of its kinds of job."""
        return {}

    def instructions(self, turn: Turn) -> list[str]:
        """Return sentences for the system prompt. They should seldom change, so it is cached."""
        return []

    def notes(self, turn: Turn) -> str:
        """Return what the model should know about the person."""
        return ""

    def correct(self, turn: Turn, reply: str) -> str:
        """Return the model's reply, put right where it passes over a failure."""
        return reply

    def decided(self, turn: Turn, approval: Approval) -> None:
        """Hear that an owner has approved or denied a call."""

    def kept_about(self, turn: Turn) -> str:
        """Return its paragraph of `/memory`."""
        return ""

    def overview(self, session_id: str) -> dict[str, Any]:
        """Return its fields of `GET /sessions/{id}/overview`, which the console shows."""
        return {}

    def erase(self, erasure: Erasure) -> None:
        """Remove its records that came from these messages. It may be called again."""

    def erase_person(self, person: Person) -> None:
        """Remove its records about a person, wherever they came from."""


@dataclass(frozen=True)
class Brief:
    """What a model is shown of a task."""

    rules: str
    goal: str
    exchange: tuple[str, str] | None = None  # The model's last words, and the answer to them.


@dataclass(frozen=True)
class Proposal:
    """A model's next move: its words, or the calls that it asks for."""

    words: str = ""
    calls: list[tuple[str, Arguments]] = field(default_factory=list)


class Bot(Protocol):
    """What the layers above do for a feature or a channel. `app.App` is the implementation."""

    @property
    def settings(self) -> Settings: ...

    @property
    def channels(self) -> Mapping[str, Channel]: ...

    @property
    def features(self) -> Sequence[Feature]: ...

    @property
    def sink(self) -> Sink | None: ...

    @property
    def attempt(self) -> Attempt:
        """The attempt that began with this invocation."""

    def channel_of(self, session_id: str) -> Channel: ...

    def deadline(self, usual_seconds: float) -> Deadline:
        """Return when a turn must stop, to be saved and answered before Lambda's own time-out."""

    def time_left(self, at_most_seconds: float) -> Deadline: ...

    def new_turn(self, message: Message, deadline: Deadline) -> Turn: ...

    def propose(self, turn: Turn, brief: Brief | None = None) -> Proposal:
        """Ask the model once, and run no tool."""

    def reply(self, job: Job, message: Message) -> None:
        """Take a turn on a message, unless that has been done, and deliver the reply once."""

    def announce(self, job: Job, message: Message, reply: Reply | None) -> None:
        """Store and deliver a ready reply once. With None, only finish an earlier delivery."""

    def erase(self, erasure: Erasure, attempt: Attempt) -> None: ...

    def erase_person(self, message: Message) -> None:
        """Erase what the author said in this room, and all records about them."""
