"""The only way for a task to end as done."""

from typing import Annotated

from langchain.tools import ToolRuntime, tool
from pydantic import Field

from lambda_function.errors import ToolError
from lambda_function.tools.turn import Turn

NOT_WORK = ("task_completed", "find_tools")


@tool
def task_completed(result: Annotated[str, Field(min_length=1)], runtime: ToolRuntime[Turn]) -> str:
    """End the task, with its result for the user in their language."""
    turn = runtime.context
    assert turn.task
    work = [step for step in [*turn.task.steps, *turn.steps] if step.tool not in NOT_WORK]
    if not any(step.ok for step in work):
        raise ToolError("Refused: nothing has run successfully yet. Do the work with tools first.")
    if failed := turn.unfinished | (set() if work[-1].ok else {work[-1].tool}):
        raise ToolError(f"Refused: {', '.join(sorted(failed))} has not succeeded. Mend that first.")
    if turn.steps:
        raise ToolError("Refused: you had not seen the last result. Call this again, on its own.")
    turn.result = result
    return "Accepted."
