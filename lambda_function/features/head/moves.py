"""Moving the head, for the model's tools and the reflex alike. Imports no LangChain."""

from itertools import takewhile
from typing import Literal

from device.protocol import MAX_DEGREES, Kind, Pose, Report
from lambda_function.core.errors import StorageError, ToolError
from lambda_function.core.turn import Turn
from lambda_function.features.head.robot import Movement, Robot, RobotError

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


def towards(direction: Direction, degrees: float | None = None) -> Movement:
    """All the way in a direction, or so many degrees further than now."""
    pan, tilt = SIGNS[direction]
    if degrees and direction != "center":
        return Movement(Kind.NUDGE, Pose(pan * degrees or 0, tilt * degrees or 0))
    return Movement(Kind.MOVE, Pose(pan * MAX_DEGREES, tilt * MAX_DEGREES))


def move(turn: Turn, movement: Movement) -> str:
    """Move at most once and say where the head is, or raise a `ToolError`."""
    # A model that loops asks for the same nudges again, and they would add up.
    since_placed = takewhile(lambda made: made[0].kind is not Kind.MOVE, reversed(turn.moves))
    if movement.kind is Kind.NUDGE and any(made == movement for made, _ in since_placed):
        raise ToolError("You already asked for this movement, so it was not made again.")
    try:
        report = _carry_out(turn, movement)
    except RobotError as error:
        turn.moves.append((movement, error))
        raise
    turn.moves.append((movement, report))
    if movement.gesture:
        return f"Done: {movement.gesture}. The head is back at {report.pose}."
    detail = f" It {report.detail}." if report.detail else ""
    return f"The head is at {report.pose}{_facing(report.pose)}.{detail}"


def _carry_out(turn: Turn, movement: Movement) -> Report:
    robot = Robot(turn.settings, turn.deadline)
    try:
        effect = turn.receipt.begin_effect("move", repr(movement))
    except StorageError as error:
        raise RobotError("robot_unreachable") from error
    if effect.is_new:
        try:
            robot.check_online()
        except RobotError:
            turn.receipt.cancel_effect(effect)
            raise
        robot.send(effect.id, movement)
    elif not effect.is_same:
        raise RobotError("robot_other_move")
    return robot.outcome(effect.id, movement, effect.seconds_ago)


def _facing(pose: Pose) -> str:
    """Models misread the signs, so they are told in words too."""
    signs = tuple((angle > 0) - (angle < 0) for angle in (pose.pan, pose.tilt))
    return next(f", facing {name}" for name in SIGNS if SIGNS[name] == signs)
