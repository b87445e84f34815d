"""Runs code with the asker's tools, and tests, keeps and calls a self-built tool."""

import builtins
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

from lambda_function.core.change import Change
from lambda_function.core.errors import BotError, ToolError
from lambda_function.core.reply import Step
from lambda_function.core.schemas import schema_of
from lambda_function.core.text import from_json, to_json
from lambda_function.core.turn import Arguments, Supervision, Tool, Turn
from lambda_function.features.code import programs, sandbox
from lambda_function.features.code.sandbox import Program
from lambda_function.features.code.store import BuiltTool, BuiltTools, Version, Workshop

NAME = "[a-z][a-z0-9_]{0,47}"

MAX_CALLS = 30
MAX_NESTING = 3
MAX_ARGUMENT_CHARACTERS = 20_000


def build(turn: Turn, name: str, description: str, code: str, test: str) -> str:
    if why := _refusal(turn, name):
        raise ToolError(why)
    code, test = (turn.settings.redact(programs.tidy(source)) for source in (code, test))
    tree = programs.parse(code, "code")
    schema, trial = to_json(programs.schema_of(tree, name)), programs.trial(name, code, test)
    in_workshop = not programs.imports(tree).isdisjoint(Workshop(turn.storage).modules())
    try:
        with _testing(turn) as held_back:
            if not run(turn, trial, in_workshop=in_workshop).endswith(programs.PASSED):
                raise ToolError("The test ended early.")
    except ToolError as error:
        raise ToolError(f"{name} was not kept. {error}") from None
    version = Version(turn.settings.redact(description), schema, code, test, in_workshop)
    tool = BuiltTools(turn.storage).keep(turn.message, name, version)
    turn.tools.reload()
    turn.tools.wanted.insert(0, name)
    if turn.task_id:  # Or a message that was only rehearsed would pass for sent.
        turn.tools.failed_changes |= held_back
    untried = ", ".join(sorted(held_back))
    caution = f", with {untried} held back and not done" if untried else ""
    return f"The test passed{caution}. {name} is kept as version {tool.version}; call it now."


def target(turn: Turn, args: Arguments) -> str:
    """Return the tool that a call tried to build, unless no tool could have that name."""
    return "" if _refusal(turn, name := str(args.get("name"))) else name


def call(tool: BuiltTool, turn: Turn, /, **arguments: object) -> str | Change:
    code = BuiltTools(turn.storage).version(tool.name, tool.version).code
    program = programs.call(tool.name, code, arguments)

    def make(_: object = None) -> str:
        return run(turn, program, in_workshop=tool.in_workshop) or "It returned nothing."

    return Change("workshop", [tool.name, arguments], make) if tool.in_workshop else make()


def _refusal(turn: Turn, name: str) -> str:
    if not re.fullmatch(NAME, name):
        return "A name is up to 48 small letters, digits and _, and starts with a letter."
    is_taken = name in turn.tools.all() and not BuiltTools(turn.storage).get(name)
    if hasattr(builtins, name) or is_taken:
        return f"The name {name} is taken by a built-in or a plugin. Choose another."
    return ""


@dataclass
class _Use:
    """What a turn's code has done so far."""

    calls: int = 0
    nesting: int = 0  # Sandboxes that are running inside each other.
    held_back: set[str] | None = None  # While a new tool's test runs: the changes that it tried.


def run(turn: Turn, program: Program, *, in_workshop: bool = False, with_tools: bool = True) -> str:
    try:
        if in_workshop:
            return Workshop(turn.storage).run(turn.deadline, **asdict(program))
        return _in_the_sandbox(turn, program, turn.tools.allowed("code") if with_tools else {})
    except ToolError as error:
        raise ToolError(programs.as_written(str(error))) from None


def _in_the_sandbox(turn: Turn, program: Program, tools: dict[str, Tool]) -> str:
    if (use := turn.state(_Use)).nesting == MAX_NESTING:
        raise ToolError(f"Tools may call each other only {MAX_NESTING} deep.")
    functions = {name: partial(_call, turn, tool) for name, tool in tools.items()}
    use.nesting += 1
    try:
        return sandbox.run(program, functions, turn.deadline, turn.timezone)
    finally:
        use.nesting -= 1


@contextmanager
def _testing(turn: Turn) -> Iterator[set[str]]:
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
    step = _replayed(turn, tool, args)
    step = step or turn.tools.execute(tool.name, args, "code", dry_run=is_a_test)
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
