"""Loads the owner's own Python files of tools, and calls those within the turn's time."""

import contextvars
import copy
import inspect
import json
import re
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, get_args, get_origin

from langchain.tools import ToolRuntime
from langchain_core.messages import ToolCall, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, InjectedToolCallId, ToolException
from langchain_core.utils.function_calling import convert_to_openai_function

from device.text import decode
from lambda_function.core.change import Change, Effect, ToolResult
from lambda_function.core.clock import Deadline
from lambda_function.core.errors import ToolError
from lambda_function.core.turn import Arguments, Tool, Turn
from lambda_function.features.plugins import PluginSettings
from lambda_function.features.plugins.plugin import Plugin, PluginEntry
from lambda_function.features.plugins.results import of_value
from lambda_function.features.plugins.schemas import of_arguments
from lambda_function.features.plugins.store import Store
from lambda_function.plugin import APPROVAL, READ_ONLY, current_asker, current_keys, current_stores
from lambda_function.services import event_loop

SHARE_OF_THE_TIME = 0.85  # The model needs the rest, to say that the tool was too slow.


@dataclass
class PythonFile:
    path: Path
    plugin: Plugin = field(default_factory=lambda: Plugin(problem="It is still being imported."))
    tools: dict[str, Tool] = field(default_factory=dict)  # In place of the plugin's operations.
    saved_at: dict[Path, int] = field(default_factory=dict)  # With the modules beside it.
    importing: threading.Event = field(default_factory=threading.Event)

    @property
    def has_changed(self) -> bool:
        return any(_saved_at(path) != at for path, at in list(self.saved_at.items()))


_files: dict[str, PythonFile] = {}
_lock = threading.Lock()


def load(entry: PluginEntry, patience: Deadline) -> PythonFile:
    with _lock:
        if not (file := _files.get(entry.id)) or file.has_changed:
            for name in _neighbours(file.path) if file else ():
                del sys.modules[name]
            path = Path(entry.source.location).expanduser().resolve()
            file = _files[entry.id] = PythonFile(path, saved_at={path: _saved_at(path)})
            threading.Thread(target=_import, args=[entry, file], daemon=True).start()
            wait = patience.seconds_left
        else:
            wait = min(patience.seconds_left, 1)  # One that hangs must not slow every turn.
    file.importing.wait(wait)
    return file


def _where_and_why(error: BaseException, path: Path) -> str:
    """Name the owner's own line. A query is left out, since it may hold a key."""
    frames = [(Path(f.filename), f.lineno) for f in traceback.extract_tb(error.__traceback__)]
    words = str(error)
    if isinstance(error, SyntaxError):
        frames, words = [*frames, (Path(error.filename or ""), error.lineno)], error.msg
    own = [f"{at.name}, line {line}: " for at, line in frames if at.parent == path.parent]
    words = re.sub(r"(?<=\S)\?[\w.%-]+=\S*", "?…", words)
    return f"{''.join(own[-1:])}{type(error).__name__}: {words}".removesuffix(": ")


def _import(entry: PluginEntry, file: PythonFile) -> None:
    path, module = file.path, ModuleType(f"kubifuri_plugin_{entry.id}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    if str(path.parent) not in sys.path:
        # At the end, or their calendar.py would replace Python's.
        sys.path.append(str(path.parent))
    current_keys.set(entry.settings.of(PluginSettings).plugin_keys or {})
    try:
        exec(compile(decode(path.read_bytes()), path, "exec", dont_inherit=True), vars(module))
        values = [each for v in vars(module).values() for each in (v if type(v) is list else [v])]
        tools = {each.name: each for each in values if isinstance(each, BaseTool)}
        none = "It has no tool. Put @tool, from langchain.tools, above a function."
        file.tools = {name: _offered(path, each) for name, each in tools.items()}
        file.plugin = Plugin(path.stem, problem="" if tools else none)
    except BaseException as error:  # A script may call `exit`.
        why = _where_and_why(error, path)
        if isinstance(error, ModuleNotFoundError):
            why += ". Add its package to plugins/requirements.txt, and restart."
        file.plugin = Plugin(problem=entry.settings.redact(why)[:600])
        file.saved_at |= {each: _saved_at(each) for each in path.parent.glob("*.py")}
    file.saved_at = {each: _saved_at(each) for each in _neighbours(path).values()} | file.saved_at
    file.importing.set()


def _offered(path: Path, tool: BaseTool) -> Tool:
    needs_approval = _has_mark(tool, APPROVAL)
    return Tool(
        partial(_run, path, tool),
        tool.name,
        tool.description[:1_000],
        of_arguments(convert_to_openai_function(tool)["parameters"]),
        changes=needs_approval or not _has_mark(tool, READ_ONLY),
        needs_approval=needs_approval,
    )


def _neighbours(path: Path) -> dict[str, Path]:
    """Return the imported modules that lie beside a file, by name."""
    beside = {each.stem: each for each in path.parent.glob("*.py")}
    return {
        n: at for n, at in beside.items() if getattr(sys.modules.get(n), "__file__", "") == str(at)
    }


def _saved_at(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return 0


def _has_mark(tool: BaseTool, mark: str) -> bool:
    return bool((tool.metadata or {}).get(mark) or getattr(_function(tool), mark, False))


def _run(path: Path, tool: BaseTool, turn: Turn, /, **args: Any) -> Change:
    """Even one that only reads is called once for a message, as it may be slow or cost money."""

    def make(effect: Effect) -> ToolResult:
        return contextvars.copy_context().run(_call, path, tool, turn, effect, args)

    shown = f"{tool.name}\n{json.dumps(args, ensure_ascii=False, indent=1)}"
    return Change(f"own-{tool.name}", [tool.name, args], make, shown)


def _call(path: Path, tool: BaseTool, turn: Turn, effect: Effect, args: Arguments) -> ToolResult:
    current_asker.set(turn.asker)
    current_stores.set(partial(Store, copy.copy(turn)))
    current_keys.set(turn.settings.of(PluginSettings).plugin_keys or {})
    config = RunnableConfig(
        configurable={"user_id": turn.asker.id, "thread_id": turn.asker.session_id}
    )
    runtime: Any = ToolRuntime({}, turn.asker, config, lambda _: None, effect.id, None)
    kinds = _kinds(tool)
    given: Any = args | {n: runtime for n, k in kinds.items() if ToolRuntime in (k, get_origin(k))}
    if any(InjectedToolCallId in get_args(each) for each in kinds.values()):
        given = ToolCall(name=tool.name, args=given, id=effect.id, type="tool_call")
    deadline = turn.deadline.share(SHARE_OF_THE_TIME)

    def invoke() -> Any:
        with _explaining(path):
            return tool.invoke(given, config)

    async def ainvoke() -> Any:
        with _explaining(path):
            return await tool.ainvoke(given, config)

    try:
        if _is_async(tool):  # One loop serves all calls, so a client in the file stays usable.
            result = event_loop.run("plugins", ainvoke(), deadline)
        else:
            result = deadline.run(invoke)
    except TimeoutError:
        raise ToolError(
            "The tool did not end in time. Whether it did its work is not known."
        ) from None
    with _explaining(path):
        return of_value(tool.name, result.content if isinstance(result, ToolMessage) else result)


@contextmanager
def _explaining(path: Path) -> Iterator[None]:
    try:
        yield
    except ToolException as error:
        raise ToolError(str(error)) from None
    except (Exception, SystemExit) as error:
        raise ToolError(_where_and_why(error, path)) from None


def _function(tool: BaseTool) -> Any:
    return getattr(tool, "func", None) or getattr(tool, "coroutine", None)


def _is_async(tool: BaseTool) -> bool:
    return not getattr(tool, "func", None) and type(tool)._arun is not BaseTool._arun


def _kinds(tool: BaseTool) -> dict[str, Any]:
    parameters = inspect.signature(_function(tool) or tool._run, eval_str=True).parameters
    return {name: each.annotation for name, each in parameters.items()}
