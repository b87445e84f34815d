"""Movements, and how those of a turn went."""

from dataclasses import dataclass, field
from itertools import takewhile
from typing import Literal

from device.protocol import MAX_DEGREES, Kind, Pose, Report
from lambda_function.core.errors import ToolError
from lambda_function.core.language import Language
from lambda_function.core.phrases import say

Direction = Literal[
    "right",
    "left",
    "up",
    "down",
    "upper right",
    "upper left",
    "lower right",
    "lower left",
    "center",
]
SIGNS: dict[Direction, tuple[int, int]] = {
    "right": (-1, 0),
    "left": (1, 0),
    "up": (0, -1),
    "down": (0, 1),
    "upper right": (-1, -1),
    "upper left": (1, -1),
    "lower right": (-1, 1),
    "lower left": (1, 1),
    "center": (0, 0),
}


class RobotError(ToolError):
    """The robot did not report `done`. The text is English, for the model."""

    def __init__(self, code: str, **facts: object) -> None:
        super().__init__(say(code, "en", **facts), code=code)
        self._facts = facts

    def sentence(self, language: Language) -> str:
        return say(self.code, language, **self._facts)


@dataclass(frozen=True)
class Movement:
    kind: Kind
    angles: Pose = field(default_factory=Pose)
    gesture: str = ""


class Moves(list[tuple[Movement, Report | RobotError]]):
    def would_repeat(self, movement: Movement) -> bool:
        """Return whether this nudge has been made. A model that loops would add them up."""
        since_placed = takewhile(lambda made: made[0].kind is not Kind.MOVE, reversed(self))
        return movement.kind is Kind.NUDGE and any(made == movement for made, _ in since_placed)


def towards(direction: Direction, degrees: float | None = None) -> Movement:
    """Return the movement all the way in a direction, or so many degrees further than now."""
    pan, tilt = SIGNS[direction]
    if degrees and direction != "center":
        return Movement(Kind.NUDGE, Pose(pan * degrees or 0, tilt * degrees or 0))
    return Movement(Kind.MOVE, Pose(pan * MAX_DEGREES, tilt * MAX_DEGREES))
