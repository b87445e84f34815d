"""The sandbox's only way out: the bot's tools, with the rights of whoever is asking."""

import json
import time
from functools import partial
from typing import Any

from langchain.tools import ToolRuntime

from lambda_function.core.errors import BotError, ToolError
from lambda_function.core.text import from_json, well_formed
from lambda_function.core.turn import Extra, Turn
from lambda_function.features.code import sandbox
from lambda_function.features.code.programs import as_written
from lambda_function.features.tasks.store import Tasks
from lambda_function.services.telemetry import log_failure
from lambda_function.tools import catalogue, extras

MAX_CALLS = 30
MAX_NESTING = 3
MAX_ARGUMENT_CHARACTERS = 20_000
HELD_BACK = "Held back during the test."
URL = {"type": "object", "properties": {"url": {"type": "string"}}, "required": ["url"]}


def run(turn: Turn, program: sandbox.Program, *, with_tools: bool = True) -> str:
    if turn.nesting == MAX_NESTING:
        raise ToolError(f"Tools may call each other only {MAX_NESTING} deep.")
    offered = functions(turn) if with_tools else []
    turn.nesting += 1
    try:
        bound = {each.name: partial(_call, turn, each) for each in offered}
        return sandbox.run(program, bound, turn.deadline)
    except ToolError as error:
        raise ToolError(as_written(str(error))) from None
    finally:
        turn.nesting -= 1


def functions(turn: Turn) -> list[Extra]:
    found = []
    for tool in catalogue.tools_for(turn):
        if tool.name not in catalogue.NOT_FOR_CODE:
            about = catalogue.specification(tool.name)["function"]
            reads = not catalogue.changes_something(turn, tool.name)
            run = partial(_built_in, tool.name)
            found.append(Extra(tool.name, about["description"], about["parameters"], run, reads))
    if turn.settings.allowed_hosts:
        about = f"The text at a URL on {', '.join(turn.settings.allowed_hosts)}."
        found.append(Extra("http_get", about, URL, _http_get, read_only=True))
    return [*found, *catalogue.extras_for(turn).values()]


def _call(turn: Turn, function: Extra, /, *positional: Any, **named: Any) -> str:
    """Whatever goes wrong is a `RuntimeError` in there, which the code may catch."""
    turn.host_calls += 1
    if turn.host_calls > MAX_CALLS or not turn.deadline.seconds_left:
        raise RuntimeError(f"Code may call tools {MAX_CALLS} times in a turn, and only in time.")
    names, started = list(function.schema["properties"]), time.monotonic()
    if len(positional) > len(names):
        raise RuntimeError(f"{function.name} takes only ({', '.join(names)}).")
    arguments = _plain(dict(zip(names, positional, strict=False)) | named)
    if turn.task and Tasks(turn.settings, turn.message.session_id).must_stop(turn.task):
        raise RuntimeError("The task has been stopped.")
    change = catalogue.name_of_change(turn, function.name, arguments)
    held_back = None if function.read_only else turn.held_back
    try:
        checked = extras.checked(function.schema, arguments)
        if held_back is not None:
            held_back.add(change)
            return HELD_BACK
        result, ok = function.run(turn, checked), True
    except Exception as error:
        log_failure("tool failed", error, tool=function.name)
        result, ok = str(error) if isinstance(error, BotError) else "It failed internally.", False
    result = turn.settings.redact(well_formed(result))
    if held_back is None:
        turn.record(function.name, arguments, result, ok=ok, started=started)
        turn.note_change(change, ok=ok or function.read_only)
    if not ok:
        raise RuntimeError(f"{function.name}: {result}")
    return result


def _plain(arguments: dict[str, Any]) -> dict[str, Any]:
    """Piece by piece, since a list that shares its items can unfold into gigabytes."""
    text = ""
    try:
        for piece in json.JSONEncoder(ensure_ascii=False).iterencode(arguments):
            if len(text := text + piece) > MAX_ARGUMENT_CHARACTERS:
                raise ValueError
        return dict(from_json(text, "They"))
    except (TypeError, ValueError, RecursionError, BotError):
        limit = f"{MAX_ARGUMENT_CHARACTERS:,}"
        raise RuntimeError(f"Arguments must fit JSON, in up to {limit} characters.") from None


def _built_in(name: str, turn: Turn, arguments: dict[str, Any]) -> str:
    runtime: ToolRuntime[Turn, Any] = ToolRuntime(
        state={},
        context=turn,
        config={},
        stream_writer=lambda _: None,
        tool_call_id=None,
        store=None,
    )
    return str(catalogue.BUILT_IN[name].invoke({**arguments, "runtime": runtime}))


def _http_get(turn: Turn, arguments: dict[str, Any]) -> str:
    from lambda_function.services.web import Request, Web

    web = Web(turn.settings.allowed_hosts, only_allowed=True)
    reply = web.send(Request("GET", arguments["url"]), turn.deadline)
    if reply.status >= 300:
        raise ToolError(f"HTTP {reply.status}: {reply.text[:500]}")
    return reply.text
