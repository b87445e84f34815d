"""All that a tool may know about the turn it runs in."""

import json
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

from device.protocol import Report
from lambda_function import access
from lambda_function.core.deadline import Deadline
from lambda_function.core.language import Language
from lambda_function.core.messages import Incoming, Outlet, Step, Usage
from lambda_function.core.settings import Settings
from lambda_function.core.text import cut, to_json, well_formed
from lambda_function.features.head.robot import Movement, RobotError
from lambda_function.features.tasks.store import Task
from lambda_function.storage.approvals import Approval
from lambda_function.storage.idempotency import Receipt

MAX_RESULT_CHARACTERS = 8_000


@dataclass
class Turn:
    message: Incoming
    settings: Settings
    deadline: Deadline
    language: Language
    receipt: Receipt
    outlet: Outlet = field(default_factory=Outlet)
    steps: list[Step] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    moves: list[tuple[Movement, Report | RobotError]] = field(default_factory=list)
    held: dict[str, Approval] = field(default_factory=dict)  # By code.
    pushed: set[str] = field(default_factory=set)  # Digests of what `notify` has sent.
    unfinished: set[str] = field(default_factory=set)  # Tools whose last try at a change failed.
    extras: dict[str, "Extra"] | None = None  # Once they have been looked up.
    found: list[str] = field(default_factory=list)  # Extras that the model has asked to see.
    task: Task | None = None  # As it stood before this round, if the turn is one of its rounds.
    result: str | None = None  # What `task_completed` has accepted.
    host_calls: int = 0  # Calls to tools from sandboxed code.
    nesting: int = 0  # Sandboxes that are running inside each other.
    held_back: set[str] | None = None  # While a new tool's test runs: the effects that it tried.

    @property
    def is_owner(self) -> bool:
        return access.is_owner(self.message, self.settings)

    @property
    def timezone(self) -> str:
        return self.message.timezone or self.settings.timezone

    def note_change(self, name: str, *, ok: bool) -> None:
        """`name` is a tool's, and may go on to a subject: `notify (line)`."""
        if ok:
            self.unfinished -= {name, name.partition(" ")[0]}
        else:
            self.unfinished.add(name)

    def record(
        self, tool: str, args: dict[str, Any], result: str, *, ok: bool, started: float
    ) -> Step:
        """Keep a step in the form in which it may be shown and stored."""
        redact = self.settings.redact
        step = Step(
            tool=tool,
            args=json.loads(redact(to_json(args))),
            result=cut(redact(well_formed(result)), MAX_RESULT_CHARACTERS),
            ok=ok,
            ms=round(1000 * (time.monotonic() - started)),
        )
        self.steps.append(step)
        if self.outlet.watch:
            self.outlet.watch({"step": asdict(step)})
        return step


@dataclass(frozen=True)
class Extra:
    """A tool that is known only at run time. `run` gets arguments that fit `schema`."""

    name: str
    description: str
    schema: dict[str, Any]
    run: Callable[[Turn, dict[str, Any]], str]
    read_only: bool
