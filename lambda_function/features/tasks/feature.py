"""The only way for a task to end as done."""

from typing import Annotated

from langchain.tools import tool
from pydantic import Field

from lambda_function.core.errors import ToolError
from lambda_function.core.turn import Turn
from lambda_function.tools.runtime import Runtime

NOT_WORK = ("task_completed", "find_tools")


@tool
def task_completed(result: Annotated[str, Field(min_length=1)], runtime: Runtime) -> str:
    """End the task, with its result for the user in their language."""
    turn = runtime.context
    if why := refusal(turn):
        raise ToolError(f"Refused: {why}")
    turn.result = result
    return "Accepted."


def refusal(turn: Turn) -> str:
    """Why the turn's task cannot be called done now, if it cannot."""
    assert turn.task
    work = [step for step in [*turn.task.steps, *turn.steps] if step.tool not in NOT_WORK]
    if not any(step.ok for step in work):
        return "nothing has run successfully yet. Do the work with tools first."
    if failed := turn.unfinished | (set() if work[-1].ok else {work[-1].tool}):
        return f"{', '.join(sorted(failed))} has not really succeeded yet."
    return "you had not seen the last result. Call this again, on its own." if turn.steps else ""
