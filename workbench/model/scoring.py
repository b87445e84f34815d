"""Asks a model each labelled prompt, with the bot's own prompt and tools, and runs no tool."""

import json
import re
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
from langchain_core.messages import ToolMessage

from lambda_function.conversation.agent import loop
from lambda_function.conversation.agent.prompt import chat_prompt
from lambda_function.conversation.turns import new_turn
from lambda_function.core.deadline import Deadline
from lambda_function.core.messages import Incoming, Outlet
from lambda_function.core.settings import Settings
from lambda_function.features.head.reflex import recognise
from lambda_function.models.calls import ModelError

Call = tuple[str, dict[str, Any]]

PROMPTS = Path(__file__).with_name("prompts.toml")
USUAL_SECONDS = 120


@dataclass(frozen=True)
class Mark:
    language: str
    prompt: str
    call: Call
    right: bool
    right_with_reflexes: bool
    input_tokens: int


class _NoteCalls(AgentMiddleware[Any, Any, Any]):
    def __init__(self) -> None:
        self.calls: list[Call] = []

    def wrap_tool_call(self, request: ToolCallRequest, _: Callable[[ToolCallRequest], Any]) -> Any:
        self.calls.append((request.tool_call["name"], request.tool_call["args"]))
        return ToolMessage("", tool_call_id=request.tool_call["id"])


def marks(settings: Settings) -> Iterator[Mark]:
    for language, cases in tomllib.loads(PROMPTS.read_text("utf-8")).items():
        for case in cases:
            prompt = case.pop("prompt")
            call, tokens = _ask(prompt, settings)
            reflex = recognise(prompt)
            first = ("look", vars(reflex)) if reflex else call
            yield Mark(language, prompt, call, _fits(call, case), _fits(first, case), tokens)


def _ask(prompt: str, settings: Settings) -> tuple[Call, int]:
    deadline, noted = Deadline.after(settings.turn_seconds or USUAL_SECONDS), _NoteCalls()
    turn = new_turn(Incoming(session_id="score", text=prompt), settings, deadline, Outlet())
    try:
        loop.run(turn, *chat_prompt(turn, [], ""), 1, noted)
    except ModelError as error:
        if error.code not in ("model_no_answer", "timeout"):  # The rest say nothing of the model.
            raise
        noted.calls.append((f"({error.code})", {}))
    return [*noted.calls, ("", {})][0], turn.usage.input_tokens


def _fits(call: Call, case: dict[str, str]) -> bool:
    tool, arguments = call
    return tool == case["tool"] and all(
        re.search(pattern, _as_text(arguments.get(name)), re.IGNORECASE | re.DOTALL)
        for name, pattern in case.items()
        if name != "tool"
    )


def _as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False).removesuffix(".0")
