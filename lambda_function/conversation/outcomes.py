"""Says what really happened, where a model cannot or would not."""

from lambda_function.core.language import Language
from lambda_function.core.messages import Step
from lambda_function.core.phrases import say
from lambda_function.core.text import as_code, fenced, to_json
from lambda_function.core.turn import Turn
from lambda_function.features.head.robot import RobotError
from lambda_function.storage.approvals import Approval

HEAD_TOOLS = {"look", "turn_pan_tilt", "gesture"}


def head_sentence(turn: Turn) -> str:
    """The outcome of the turn's last movement."""
    _, outcome = turn.moves[-1]
    if isinstance(outcome, RobotError):
        return outcome.sentence(turn.language)
    key = "head_at_limit" if outcome.detail else "head_done"
    return say(key, turn.language, pan=outcome.pan, tilt=outcome.tilt)


def truthful(turn: Turn, reply: str) -> str:
    """The reply with what waits and what failed, which a model may pass over."""
    names = turn.unfinished - HEAD_TOOLS - {approval.tool for approval in turn.held.values()}
    failed = ", ".join(sorted({as_code(name.partition(" ")[0]) for name in names}))
    warnings = [say("not_done", turn.language, tools=failed)] if failed else []
    # Approvals come first: a code fence that the model left open would change how they look.
    return "\n\n".join([*approval_notices(turn), _about_the_head(turn, reply), *warnings])


def approval_notices(turn: Turn) -> list[str]:
    return [approval_notice(approval, turn.language) for approval in turn.held.values()]


def approval_notice(approval: Approval, language: Language) -> str:
    return say("approval", language, code=approval.code, call=fenced(approval.shown))


def _about_the_head(turn: Turn, reply: str) -> str:
    """A model that is told "the robot did not answer" may still reply "Done!"."""
    failures = [outcome for _, outcome in turn.moves if isinstance(outcome, RobotError)]
    if not failures:
        return "\n\n".join(filter(None, [reply, _about_a_refused_call(turn)]))
    sentence = failures[-1].sentence(turn.language)
    if len(failures) == len(turn.moves) and all(step.tool in HEAD_TOOLS for step in turn.steps):
        return sentence
    return reply if sentence in reply else f"{reply}\n\n{sentence}"


def _about_a_refused_call(turn: Turn) -> str:
    """Where the head is, if the last call to move it never reached the robot."""
    calls = [step for step in turn.steps if step.tool in HEAD_TOOLS]
    if not calls or calls[-1].ok:
        return ""
    reports = [outcome for _, outcome in turn.moves if not isinstance(outcome, RobotError)]
    if not reports:
        return say("head_not_moved", turn.language)
    return say("head_no_further", turn.language, pan=reports[-1].pan, tilt=reports[-1].tilt)


def account_of(turn: Turn, why: str) -> str:
    """Why the turn stopped, and the steps that it had taken."""
    lines = [step_line(step, turn.language) for step in turn.steps]
    done = [say("done_so_far", turn.language), *dict.fromkeys(lines)] if lines else []
    return "\n\n".join(["\n".join([say(why, turn.language), *done]), *approval_notices(turn)])


def step_line(step: Step, language: Language) -> str:
    failed = "" if step.ok else f" ({say('step_failed', language)})"
    is_a_build = step.tool == "create_or_update_tool"  # Its code would crowd out its name.
    arguments = {"name": step.args.get("name")} if is_a_build else step.args
    result = _brief(step.result.partition("\n")[0])
    return f"- {as_code(f'{step.tool} {_brief(to_json(arguments))}')}{failed}: {as_code(result)}"


def _brief(text: str) -> str:
    return text if len(text) <= 120 else f"{text[:119]}…"
