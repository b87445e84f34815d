"""Asks a model each labelled prompt, with the bot's own prompt and tools, and runs no tool."""

import json
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lambda_function.app import App
from lambda_function.core.clock import JOB_SECONDS
from lambda_function.language.templates import readings
from lambda_function.models.provider_errors import ModelError

Call = tuple[str, dict[str, Any]]

PROMPTS = Path(__file__).with_name("prompts.toml")
TOOLS = {"time": "get_date_time", "date": "get_date_time", "weather": "get_weather"}  # By intent.


@dataclass(frozen=True)
class Mark:
    language: str
    prompt: str
    call: Call
    right: bool
    right_with_reflexes: bool
    input_tokens: int


def marks() -> Iterator[Mark]:
    text = PROMPTS.read_text("utf-8").replace("LOCAL_ZONE", re.escape(App().settings.zone))
    for language, cases in tomllib.loads(text).items():
        for case in cases:
            prompt = case.pop("prompt")
            call, tokens = _ask(prompt)
            right = with_reflexes = _fits(call, case)
            if heard := next(readings(prompt), None):
                # A reflex works out its other arguments, such as a time, only when it runs.
                known = {name: case[name] for name in case if name in ("tool", *heard.slots)}
                with_reflexes = _fits((TOOLS.get(heard.intent, heard.intent), heard.slots), known)
            yield Mark(language, prompt, call, right, with_reflexes, tokens)


def _ask(prompt: str) -> tuple[Call, int]:
    app = App()
    turn = app.new_turn(app.api_message("score", prompt), app.deadline(JOB_SECONDS))
    try:
        calls = app.agent(turn).propose().calls
    except ModelError as error:
        if error.code not in ("model_no_answer", "timeout"):  # The rest say nothing of the model.
            raise
        calls = [(f"({error.code})", {})]
    return [*calls, ("", {})][0], turn.usage.input_tokens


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
