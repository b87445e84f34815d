"""Testing, keeping and calling a self-built tool."""

import builtins
import re
from dataclasses import asdict
from typing import Any

from lambda_function.core.errors import ToolError
from lambda_function.core.text import to_json
from lambda_function.core.turn import Turn
from lambda_function.features.code import host, programs, workshop
from lambda_function.features.code.built_tools import BuiltTool, BuiltTools, Version
from lambda_function.features.code.packages import Packages
from lambda_function.features.code.sandbox import Program
from lambda_function.features.code.signatures import schema_of
from lambda_function.tools import catalogue

NAME = re.compile("[a-z][a-z0-9_]{0,47}")


def build(turn: Turn, name: str, description: str, code: str, test: str) -> str:
    store, redact = BuiltTools(turn.settings), turn.settings.redact
    _check_name(turn, name, store)
    turn.unfinished.add(mark := f"create_or_update_tool ({name})")
    code, test = (redact(programs.tidy(source)) for source in (code, test))
    tree = programs.parse(code, "code")
    schema, trial = to_json(schema_of(tree, name)), programs.trial(name, code, test)
    in_workshop = bool(turn.settings.workshop_function) and not programs.imports(tree).isdisjoint(
        Packages.read(turn.settings).modules
    )
    held_back: set[str] = set()
    turn.held_back = held_back
    try:
        if not _run(turn, trial, in_workshop=in_workshop).endswith(programs.PASSED):
            raise ToolError("The test ended early.")
    except ToolError as error:
        raise ToolError(f"{name} was not kept. {error}") from None
    finally:
        turn.held_back = None
    tool = store.keep(name, Version(redact(description), schema, code, test, in_workshop))
    turn.extras = None
    turn.found.insert(0, name)
    turn.unfinished.discard(mark)
    if turn.task:  # Or a message that was only rehearsed would pass for sent.
        turn.unfinished |= held_back
    caution = f", with {', '.join(sorted(held_back))} held back and not done" if held_back else ""
    return f"The test passed{caution}. {name} is kept as version {tool.version}; call it now."


def call(tool: BuiltTool, turn: Turn, arguments: dict[str, Any]) -> str:
    code = BuiltTools(turn.settings).version(tool.name, tool.version).code
    program = programs.call(tool.name, code, arguments)
    return _run(turn, program, in_workshop=tool.in_workshop) or "It returned nothing."


def _run(turn: Turn, program: Program, *, in_workshop: bool) -> str:
    if not in_workshop:
        return host.run(turn, program)
    pins = Packages.read(turn.settings).pins
    try:
        report = workshop.call(turn.settings, turn.deadline, pins=pins, **asdict(program))
    except ToolError as error:
        raise ToolError(programs.as_written(str(error))) from None
    return str(report["output"])


def _check_name(turn: Turn, name: str, store: BuiltTools) -> None:
    if not NAME.fullmatch(name):
        raise ToolError("A name is up to 48 small letters, digits and _, and starts with a letter.")
    taken = name in (*catalogue.BUILT_IN, "http_get") or hasattr(builtins, name)
    if taken or (name in catalogue.extras_for(turn) and not store.get(name)):
        raise ToolError(f"The name {name} is taken by a built-in or a plugin. Choose another.")
