"""One round of a task: the model is asked once, and the tools that it calls are run."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ToolCallRequest
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage

from lambda_function.conversation.agent import loop
from lambda_function.conversation.agent.prompt import notes_for, recent_messages, system_prompt
from lambda_function.conversation.transcript import step_messages
from lambda_function.core.text import cut_middle, json_bytes, to_json
from lambda_function.core.turn import Turn
from lambda_function.features.code.sandbox import MODULES
from lambda_function.features.tasks.store import Task, Tasks
from lambda_function.models.calls import Handler
from lambda_function.storage.sessions import Session

RULES = (
    "\n\nYou are now working on a task alone, step by step, and nobody will answer questions. "
    "Use a tool that you have if one fits. Never work a figure out in your head. For a job that "
    "may come again, build a tool with create_or_update_tool and then call it; for a one-off, use "
    f"run_python. Code has no keys, files or network, and may import only {MODULES}. "
    "When a tool has given you the result, call task_completed with it. "
    "If the task cannot be done, say why in words."
)
NUDGE = "Words alone end the task as not done. Call a tool, or task_completed if it is done."


class Round(AgentMiddleware[Any, Turn, Any]):
    def wrap_model_call(self, request: ModelRequest[Turn], handler: Handler) -> AIMessage:
        """The calls are saved before they run, so that a second attempt makes the same ones."""
        turn = request.runtime.context
        assert turn.task
        if not turn.task.plan:
            message = handler(request).result[0]
            assert isinstance(message, AIMessage)
            if not message.tool_calls:
                return message
            calls = to_json(message.tool_calls[: loop.MAX_TOOL_CALLS])
            turn.task.plan = json.loads(turn.settings.redact(calls))
            Tasks(turn.settings, turn.message.session_id).save(turn.task)
        return AIMessage("", tool_calls=turn.task.plan)

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]
    ) -> Any:
        turn = cast(Turn, request.runtime.context)
        assert turn.task
        store = Tasks(turn.settings, turn.message.session_id)
        if turn.result is None and not store.must_stop(turn.task):
            return handler(request)
        return ToolMessage("The task has ended.", tool_call_id=request.tool_call["id"])


def play(turn: Turn, task: Task) -> str:
    """The model's words, if it called no tool. Steps gather on `turn`."""
    room, session = turn.settings.window_bytes, Session(turn.settings, turn.message.session_id)
    window = session.window()
    messages: list[AnyMessage] = [
        *recent_messages(session.live(window.entries), room // 4),  # What "that" in a goal means.
        HumanMessage(f"Task: {task.goal}"),
        *_newest_steps(task, room),
    ]
    if task.said:
        messages += [AIMessage(task.said), HumanMessage(NUDGE)]
    system = system_prompt(turn, notes_for(turn, window.summary.text)) + RULES
    return loop.run(turn, system, messages, 1, Round()) or ""


def _newest_steps(task: Task, max_bytes: int) -> list[AnyMessage]:
    shown: list[AnyMessage] = []
    room = max_bytes
    for step in reversed(task.steps):
        step = replace(step, result=cut_middle(step.result, max_bytes // 2))
        room -= json_bytes([step.args, step.result])
        if room < 0 and shown:
            break
        shown[:0] = step_messages(step)
    return shown
