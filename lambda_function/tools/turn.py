"""All that a tool may know about the turn it runs in."""

import json
import time
from dataclasses import dataclass, field
from typing import Any

from device.protocol import Report
from lambda_function import access
from lambda_function.deadline import Deadline
from lambda_function.language import Language
from lambda_function.messages import Incoming, Step, Usage
from lambda_function.services.robot import Movement, RobotError
from lambda_function.settings import Settings
from lambda_function.storage.receipts import Receipt
from lambda_function.text import cut, to_json, well_formed

MAX_RESULT_CHARACTERS = 8_000


@dataclass
class Turn:
    message: Incoming
    settings: Settings
    deadline: Deadline
    language: Language
    receipt: Receipt
    steps: list[Step] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    moves: list[tuple[Movement, Report | RobotError]] = field(default_factory=list)

    @property
    def is_owner(self) -> bool:
        return access.is_owner(self.message, self.settings)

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
        return step
