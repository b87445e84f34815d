"""Movements: making one, and how those of a turn went."""

from dataclasses import dataclass, field
from itertools import takewhile
from typing import Literal

from device.protocol import MAX_DEGREES, Kind, Pose, Report
from lambda_function.core.change import Effect
from lambda_function.core.errors import ExplainedError, NotStartedError, ToolError
from lambda_function.core.turn import Slots
from lambda_function.language.detection import Language
from lambda_function.language.phrases import say
from lambda_function.services.robot import Robot, RobotError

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
# A command's expiry, and then the longest movement that a robot can be set to.
MOVE_WAIT_SECONDS = 9
GESTURE_WAIT_SECONDS = 11
ALL_THE_WAY = 2 * MAX_DEGREES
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


class MoveError(ToolError, ExplainedError):
    """What a robot's failure means for its head. The text is English, for the model."""

    def __init__(self, code: str, **facts: object) -> None:
        super().__init__(code, code=code)
        self._facts, self.whose = facts, ""  # The robot's name and a colon, if there are several.

    def __str__(self) -> str:
        """Word it only when it is read. Every movement has one ready, and few need it."""
        return say(self.code, "en", **self._facts)

    def sentence(self, language: Language) -> str:
        return self.whose + say(self.code, language, **self._facts)

    def explain(self, language: Language, to_owner: bool, in_private: bool) -> str:
        return self.sentence(language)


class _NotSentError(MoveError, NotStartedError):
    pass


@dataclass(frozen=True)
class Movement:
    kind: Kind
    angles: Pose = field(default_factory=Pose)
    gesture: str = ""
    robot: str = field(default="", repr=False)

    @property
    def has_a_fixed_end(self) -> bool:
        """Whether making it twice is the same as making it once."""
        return self.kind is Kind.MOVE or ALL_THE_WAY in map(
            abs, (self.angles.pan, self.angles.tilt)
        )


class Moves(list[tuple[Movement, Report | MoveError]]):
    def would_repeat(self, movement: Movement) -> bool:
        """Return whether this nudge has been made. A model that loops would add them up."""
        its_own = (made for made, _ in reversed(self) if made.robot == movement.robot)
        since_placed = takewhile(lambda made: not made.has_a_fixed_end, its_own)
        return movement.kind is Kind.NUDGE and movement in since_placed


def move(robot: Robot, effect: Effect, movement: Movement) -> Report:
    """Send a movement, unless an earlier attempt has, and return the robot's `done` report."""
    if not effect.is_new and not effect.is_same:
        raise MoveError("robot_other_move")
    try:
        if effect.is_new:
            _begin(robot, effect.id, movement)
        seconds = GESTURE_WAIT_SECONDS if movement.gesture else MOVE_WAIT_SECONDS
        return robot.outcome(effect.id, seconds, effect.seconds_ago)
    except RobotError as error:
        raise MoveError(error.code, **error.facts) from error


def _begin(robot: Robot, command_id: str, movement: Movement) -> None:
    try:
        robot.need_online()
    except RobotError as error:
        raise _NotSentError(error.code) from error
    pan, tilt = movement.angles.pan, movement.angles.tilt
    robot.send(command_id, movement.kind, pan=pan, tilt=tilt, name=movement.gesture)


def direction_of(angles: Pose) -> Direction:
    signs = tuple((angle > 0) - (angle < 0) for angle in (angles.pan, angles.tilt))
    return next(name for name in SIGNS if SIGNS[name] == signs)


def makes_sense(slots: Slots) -> bool:
    """Return whether a command can be taken at its word, as "look ahead a little" cannot."""
    return "degrees" not in slots or (slots["degrees"] > 0 and slots.get("direction") != "center")


def towards(direction: Direction, degrees: float | None = None) -> Movement:
    """Return the movement all the way in a direction, or so many degrees further than now."""
    pan, tilt = SIGNS[direction]
    if not degrees and (pan == 0) != (tilt == 0):
        degrees = ALL_THE_WAY  # Only a nudge leaves the other axis where it is.
    if degrees and direction != "center":
        return Movement(Kind.NUDGE, Pose(pan * degrees or 0, tilt * degrees or 0))
    return Movement(Kind.MOVE, Pose(pan * MAX_DEGREES, tilt * MAX_DEGREES))
