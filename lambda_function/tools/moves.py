"""Moving the head, for the model's tools and the reflex alike. Imports no LangChain."""

from typing import Literal

from device.protocol import MAX_DEGREES, Kind, Pose, Report
from lambda_function.services.robot import Movement, Robot, RobotError
from lambda_function.tools.turn import Turn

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
    """Move at most once and say where the head is, or raise `RobotError`."""
    # A model that loops asks for the same movement again, and nudges would add up.
    repeated = bool(turn.moves) and turn.moves[-1][0] == movement
    if not repeated:
        try:
            turn.moves.append((movement, _carry_out(turn, movement)))
        except RobotError as error:
            turn.moves.append((movement, error))
    outcome = turn.moves[-1][1]
    if isinstance(outcome, RobotError):
        raise outcome
    if repeated:
        return f"Already done, and not repeated. The head is at {outcome.pose}."
    if movement.gesture:
        return f"Done: {movement.gesture}. The head is back at {outcome.pose}."
    detail = f" It {outcome.detail}." if outcome.detail else ""
    return f"The head is at {outcome.pose}{_facing(outcome.pose)}.{detail}"


def _carry_out(turn: Turn, movement: Movement) -> Report:
    robot = Robot(turn.settings, turn.deadline)
    robot.check_online()
    command_id, new = turn.receipt.begin_effect("move")
    if new:
        robot.send(command_id, movement)
    return robot.outcome(command_id, movement)


def _facing(pose: Pose) -> str:
    """Models misread the signs, so they are told in words too."""
    signs = tuple((angle > 0) - (angle < 0) for angle in (pose.pan, pose.tilt))
    return next(f", facing {name}" for name in SIGNS if SIGNS[name] == signs)
