"""Movements: making one, and what is said of it to the model and to the person."""

from dataclasses import dataclass, field
from itertools import takewhile
from typing import Literal

from device.protocol import MAX_DEGREES, Kind, Pose, Report
from lambda_function.core.change import Effect
from lambda_function.core.errors import ExplainedError, NotStartedError, ToolError
from lambda_function.core.turn import Arguments, Slots, Turn
from lambda_function.language.detection import Language
from lambda_function.language.phrases import say
from lambda_function.robot.client import NotSentError, Robot, RobotError

Straight = Literal["right", "left", "up", "down"]
Direction = Literal[Straight, "upper right", "upper left", "lower right", "lower left", "center"]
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

GESTURES = ("nod", "shake", "look_around")
SEVERAL = "You have several bodies: {names}. Leave `robot` out unless the user names one."
NOT_YOURS = "Only your owners may move your head, and this person is not one."
NO_HEAD = "No robot is connected now, so you cannot move."
HEARD = (
    "You are talking aloud. The user's words come from speech recognition, and may be misheard. "
    "Answer in one to three short sentences, with no lists, code or links."
)
A_LITTLE = 20


class MoveError(ToolError, ExplainedError):
    """What a robot's failure means for its head. The text is English, for the model."""

    def __init__(self, code: str, **facts: object) -> None:
        super().__init__(code, code=code)
        self._facts, self.whose = facts, ""  # The robot's name and a colon, if there are several.

    def __str__(self) -> str:
        """Word it only when it is read. Every movement has one ready, and few need it."""
        return say(self.code, "en", **self._facts)

    def explain(self, language: Language, to_owner: bool, in_private: bool) -> str:
        return self.whose + say(self.code, language, **self._facts)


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
        distances = abs(self.angles.pan), abs(self.angles.tilt)
        return self.kind is Kind.MOVE or ALL_THE_WAY in distances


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
    seconds, to = GESTURE_WAIT_SECONDS if movement.gesture else MOVE_WAIT_SECONDS, movement.angles
    try:
        fields = {"pan": to.pan, "tilt": to.tilt, "name": movement.gesture}
        return robot.carry_out(effect, movement.kind, seconds, **fields)
    except RobotError as error:
        kind = _NotSentError if isinstance(error, NotSentError) else MoveError
        raise kind(error.code, **error.facts) from error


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


def model_text(movement: Movement, report: Report) -> str:
    """Tell the model where the head is, in words too, since models misread the signs."""
    pose = report.pose
    if movement.gesture:
        return f"Done: {movement.gesture}. The head is back at {pose}."
    is_all_the_way = movement.kind is Kind.NUDGE and movement.has_a_fixed_end
    why_short = f" It {report.detail}." if report.detail and not is_all_the_way else ""
    return f"The head is at {pose}, facing {direction_of(pose)}.{why_short}"


def user_text(turn: Turn, movement: Movement, report: Report) -> str:
    """Tell the person how a movement went."""
    if movement.gesture:
        return turn.say(movement.gesture if movement.gesture in GESTURES else "done")
    if movement.has_a_fixed_end:
        return turn.say("looking", way=_way(turn, direction_of(report.pose)))
    way = _way(turn, direction_of(angles := movement.angles))
    degrees = f"{max(abs(angles.pan), abs(angles.tilt)):g}"
    return turn.say("at_limit" if report.detail else "turned", way=way, degrees=degrees)


def failure(turn: Turn) -> str:
    """Say why the last call moved nothing, or may not have."""
    if (moves := turn.state(Moves)) and not isinstance(outcome := moves[-1][1], Report):
        return turn.explain(outcome)
    return turn.say("head_not_moved")


def _way(turn: Turn, direction: Direction) -> str:
    return turn.say(f"way_{direction.replace(' ', '_')}")


def corrected(turn: Turn, head_tools: set[str], reply: str) -> str:
    """Put a reply right after a failed movement, since a model may still say "Done" then."""
    outcomes = [outcome for _, outcome in turn.state(Moves)]
    calls = [step for step in turn.steps if step.tool in head_tools]
    reports = [outcome for outcome in outcomes if isinstance(outcome, Report)]
    if failures := [outcome for outcome in outcomes if not isinstance(outcome, Report)]:
        sentence = turn.explain(failures[-1])
        if not reports and calls == turn.steps:
            return sentence
    elif not calls or calls[-1].ok:
        return reply
    elif reports:  # The last call never reached the robot.
        sentence = turn.say("head_no_further", pan=reports[-1].pan, tilt=reports[-1].tilt)
    else:
        sentence = turn.say("head_not_moved")
    return reply if sentence in reply else f"{reply}\n\n{sentence}".strip()


def for_looking(turn: Turn, args: Arguments) -> Arguments:
    """Take the way from the message if it names just one, and the degrees only if it has them."""
    degrees, way = args.get("degrees"), {"direction": args.get("direction")}
    way |= {"robot": args["robot"]} if args.get("robot") else {}
    if way["direction"] != "center" and (named := _way_said(turn)):
        way["direction"] = named
    if isinstance(degrees, int | float) and degrees and turn.was_said(f"{abs(degrees):g}"):
        return way | {"degrees": abs(degrees)}
    return way | {"degrees": A_LITTLE} if turn.find("a_little") else way


def angles(turn: Turn) -> Arguments:
    said = {axis: turn.find(axis).replace("−", "-") for axis in ("pan", "tilt")}
    return {axis: int(number) for axis, number in said.items() if number}


def _way_said(turn: Turn) -> str:
    match [name for name in ("up", "down", "left", "right") if turn.find(name)]:
        case [only]:
            return only
        case ["up" | "down" as height, "left" | "right" as side]:
            return f"{'upper' if height == 'up' else 'lower'} {side}"
    return ""
