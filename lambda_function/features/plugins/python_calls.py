"""Calls one of the owner's own tools: once for a message, and within the turn's time."""

import contextvars
import copy
import inspect
import json
from functools import partial
from pathlib import Path
from typing import Any, get_args, get_origin

from langchain.tools import ToolRuntime
from langchain_core.messages import ToolCall, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, InjectedToolCallId, ToolException
from pydantic_core import to_jsonable_python

from lambda_function.core.change import Change, Effect
from lambda_function.core.errors import ToolError
from lambda_function.core.turn import NO_RESULT, Arguments, Turn
from lambda_function.features.plugins import PluginSettings
from lambda_function.features.plugins.plugin import PluginEntry
from lambda_function.features.plugins.python_files import where_and_why
from lambda_function.features.plugins.store import Store
from lambda_function.plugin import current_asker, current_keys, current_stores
from lambda_function.services import event_loop

SHARE_OF_THE_TIME = 0.85  # The model needs the rest, to say that the tool was too slow.


def has_mark(tool: BaseTool, mark: str) -> bool:
    return bool((tool.metadata or {}).get(mark) or getattr(_function(tool), mark, False))


def run(entry: PluginEntry, path: Path, tool: BaseTool, turn: Turn, /, **args: Any) -> Change:
    """Even one that only reads is called once for a message, as it may be slow or cost money."""

    def make(effect: Effect) -> str:
        context = contextvars.copy_context()
        context.run(current_asker.set, turn.asker)
        context.run(current_stores.set, partial(Store, copy.copy(turn)))
        context.run(current_keys.set, entry.settings.of(PluginSettings).plugin_keys or {})
        return context.run(_call, path, tool, turn, effect, args)

    shown = f"{tool.name}\n{json.dumps(args, ensure_ascii=False, indent=1)}"
    return Change(f"own-{tool.name}", [tool.name, args], make, shown)


def _call(path: Path, tool: BaseTool, turn: Turn, effect: Effect, args: Arguments) -> str:
    config = RunnableConfig(
        configurable={"user_id": turn.asker.id, "thread_id": turn.asker.session_id}
    )
    runtime: Any = ToolRuntime({}, turn.asker, config, lambda _: None, effect.id, None)
    kinds = _kinds(tool)
    given: Any = args | {n: runtime for n, k in kinds.items() if ToolRuntime in (k, get_origin(k))}
    if any(InjectedToolCallId in get_args(each) for each in kinds.values()):
        given = ToolCall(name=tool.name, args=given, id=effect.id, type="tool_call")
    deadline = turn.deadline.capped(SHARE_OF_THE_TIME * turn.deadline.seconds_left)

    def failure(error: BaseException) -> ToolError:
        is_meant = isinstance(error, ToolException)
        return ToolError(str(error) if is_meant else where_and_why(error, path))

    def invoke() -> Any:
        try:
            return tool.invoke(given, config)
        except (Exception, SystemExit) as error:
            raise failure(error) from None

    async def ainvoke() -> Any:
        try:
            return await tool.ainvoke(given, config)
        except (Exception, SystemExit) as error:
            raise failure(error) from None

    try:
        if _is_async(tool):  # One loop serves all calls, so a client in the file stays usable.
            result = event_loop.run("plugins", ainvoke(), deadline)
        else:
            result = deadline.run(invoke)
    except TimeoutError:
        raise ToolError(
            "The tool did not end in time. Whether it did its work is not known."
        ) from None
    result = result.text if isinstance(result, ToolMessage) else result
    if result is None or isinstance(result, str):
        return result or NO_RESULT
    try:
        return json.dumps(to_jsonable_python(result, fallback=str), ensure_ascii=False)
    except (TypeError, ValueError):
        return str(result)


def _function(tool: BaseTool) -> Any:
    return getattr(tool, "func", None) or getattr(tool, "coroutine", None)


def _is_async(tool: BaseTool) -> bool:
    return not getattr(tool, "func", None) and type(tool)._arun is not BaseTool._arun


def _kinds(tool: BaseTool) -> dict[str, Any]:
    parameters = inspect.signature(_function(tool) or tool._run, eval_str=True).parameters
    return {name: each.annotation for name, each in parameters.items()}
