"""What is said about the head: to the model, by the model, and to correct the model."""

from device.protocol import Kind, Report
from lambda_function.core.reply import Step
from lambda_function.core.turn import Example, Turn
from lambda_function.features.head.moves import Direction, Movement, Moves, direction_of

BUILT_IN_GESTURES = ("nod", "shake", "look_around")
SEVERAL = "You have several bodies: {names}. Leave `robot` out unless the user names one."
NOT_YOURS = "Only your owners may move your head, and this person is not one."
NO_HEAD = "No robot is connected now, so you cannot move."
HEARD = (
    "You are talking aloud. The user's words come from speech recognition, and may be misheard. "
    "Answer in one to three short sentences, with no lists, code or links."
)
EXAMPLES = (
    Example(
        "Turn to the left.",
        [Step("look", {"direction": "left"}, "The head is at pan 90, tilt 0, facing left.", True)],
        "I turned my head to the left.",
    ),
    Example(
        "Face the floor.",
        [Step("look", {"direction": "down"}, "The head is at pan 0, tilt 90, facing down.", True)],
        "I turned my head down.",
    ),
)


def result(movement: Movement, report: Report) -> str:
    """Tell the model where the head is, in words too, since models misread the signs."""
    pose = report.pose
    if movement.gesture:
        return f"Done: {movement.gesture}. The head is back at {pose}."
    is_cut_short = report.detail and not _is_all_the_way(movement)
    return f"The head is at {pose}, facing {direction_of(pose)}." + (
        f" It {report.detail}." if is_cut_short else ""
    )


def told(turn: Turn, movement: Movement, report: Report) -> str:
    """Tell the person how a movement went."""
    if movement.gesture in BUILT_IN_GESTURES:
        return turn.say(movement.gesture)
    if movement.gesture:
        return turn.say("done")
    if movement.has_a_fixed_end:
        return turn.say("looking", way=_way(turn, direction_of(report.pose)))
    way = _way(turn, direction_of(angles := movement.angles))
    degrees = f"{max(abs(angles.pan), abs(angles.tilt)):g}"
    return turn.say("at_limit" if report.detail else "turned", way=way, degrees=degrees)


def failure(turn: Turn) -> str:
    """Say why the last call moved nothing, or may not have."""
    if (moves := turn.state(Moves)) and not isinstance(outcome := moves[-1][1], Report):
        return outcome.sentence(turn.language)
    return turn.say("head_not_moved")


def _way(turn: Turn, direction: Direction) -> str:
    return turn.say(f"way_{direction.replace(' ', '_')}")


def _is_all_the_way(movement: Movement) -> bool:
    return movement.kind is Kind.NUDGE and movement.has_a_fixed_end


def corrected(turn: Turn, head_tools: set[str], reply: str) -> str:
    """Put a reply right after a failed movement, since a model may still say "Done" then."""
    outcomes = [outcome for _, outcome in turn.state(Moves)]
    calls = [step for step in turn.steps if step.tool in head_tools]
    reports = [outcome for outcome in outcomes if isinstance(outcome, Report)]
    if failures := [outcome for outcome in outcomes if not isinstance(outcome, Report)]:
        sentence = failures[-1].sentence(turn.language)
        if not reports and calls == turn.steps:
            return sentence
    elif not calls or calls[-1].ok:
        return reply
    elif reports:  # The last call never reached the robot.
        sentence = turn.say("head_no_further", pan=reports[-1].pan, tilt=reports[-1].tilt)
    else:
        sentence = turn.say("head_not_moved")
    return reply if sentence in reply else f"{reply}\n\n{sentence}".strip()
