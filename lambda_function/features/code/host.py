"""The sandbox's only way out: the bot's tools, with the rights of whoever is asking."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from lambda_function.core.errors import BotError, ToolError
from lambda_function.core.reply import Step
from lambda_function.core.schemas import schema_of
from lambda_function.core.text import from_json
from lambda_function.core.turn import Arguments, Supervision, Tool, Turn
from lambda_function.features.code import sandbox
from lambda_function.features.code.programs import as_written

MAX_CALLS = 30
MAX_NESTING = 3
MAX_ARGUMENT_CHARACTERS = 20_000


@dataclass
class _Use:
    """What a turn's code has done so far."""

    calls: int = 0
    nesting: int = 0  # Sandboxes that are running inside each other.
    held_back: set[str] | None = None  # While a new tool's test runs: the changes that it tried.


def run(turn: Turn, program: sandbox.Program, *, with_tools: bool = True) -> str:
    if (use := turn.state(_Use)).nesting == MAX_NESTING:
        raise ToolError(f"Tools may call each other only {MAX_NESTING} deep.")
    tools = turn.tools.allowed("code") if with_tools else {}
    use.nesting += 1
    try:
        functions = {name: partial(_call, turn, tool) for name, tool in tools.items()}
        return sandbox.run(program, functions, turn.deadline)
    except ToolError as error:
        raise ToolError(as_written(str(error))) from None
    finally:
        use.nesting -= 1


@contextmanager
def testing(turn: Turn) -> Iterator[set[str]]:
    """Hold back the changes that code tries, and gather their names."""
    use = turn.state(_Use)
    use.held_back = set()
    try:
        yield use.held_back
    finally:
        use.held_back = None


def _call(turn: Turn, tool: Tool, /, *positional: Any, **named: Any) -> str:
    """Call a tool for code. Whatever goes wrong is a `RuntimeError` there, which it may catch."""
    use, names = turn.state(_Use), list(schema_of(tool)["properties"])
    use.calls += 1
    if use.calls > MAX_CALLS or not turn.deadline.seconds_left:
        raise RuntimeError(f"Code may call tools {MAX_CALLS} times in a turn, and only in time.")
    if len(positional) > len(names):
        raise RuntimeError(f"{tool.name} takes only ({', '.join(names)}).")
    args = _plain(dict(zip(names, positional, strict=False)) | named)
    if why := turn.state(Supervision).interruption():
        raise RuntimeError(why)
    is_a_test = use.held_back is not None
    step = _replayed(turn, tool, args) or turn.tools.execute(
        tool.name, args, "code", dry_run=is_a_test
    )
    if not step.ok:
        raise RuntimeError(f"{tool.name}: {step.result}")
    if use.held_back is not None and tool.changes:
        use.held_back.add(tool.change_name(turn, args))
    return step.output or step.result


def _replayed(turn: Turn, tool: Tool, args: Arguments) -> Step | None:
    """Return this call's step from before the code was paused, so that it is not made again."""
    replay, tools = turn.state(Supervision).replay, turn.tools.all()
    for count, step in enumerate(replay, 1):
        if (step.tool, step.args) == (tool.name, args):
            for _ in range(count):
                replay.popleft()
            return step
        if step.tool not in tools or tools[step.tool].changes:
            if tool.changes:
                raise RuntimeError("The code cannot be resumed: it now asks for another change.")
            break
    return None


def _plain(arguments: dict[str, Any]) -> Arguments:
    """Return arguments as JSON values. A list that shares its items can unfold into gigabytes."""
    text = ""
    try:
        for piece in json.JSONEncoder(ensure_ascii=False).iterencode(arguments):
            if len(text := text + piece) > MAX_ARGUMENT_CHARACTERS:
                raise ValueError
        return dict(from_json(text, "They"))
    except (TypeError, ValueError, RecursionError, BotError):
        limit = f"{MAX_ARGUMENT_CHARACTERS:,}"
        raise RuntimeError(f"Arguments must fit JSON, in up to {limit} characters.") from None
