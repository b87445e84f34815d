"""With CODE_MODEL, the main model only says what code should do, and that one writes it."""

import re
from collections.abc import Callable
from typing import Any, cast

from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
from langchain_core.messages import HumanMessage, SystemMessage

from lambda_function.core.text import cut, fenced
from lambda_function.core.turn import Turn
from lambda_function.features.code.packages import Packages
from lambda_function.features.code.sandbox import MODULES
from lambda_function.models.calls import complete

SCRIPT = "You write Python. Reply with one code block: a short program that prints the answer."
TOOL = (
    "You write Python. Reply with two code blocks. The first only defines the function {name}, "
    "with a type on each parameter. The second is its test: a few lines that call it and assert."
)
BLOCK = re.compile(r"(?ms)^ *```\w* *\n(.*?)^ *```")
MAX_FUNCTIONS = 30


class CodeWriter(AgentMiddleware[Any, Turn, Any]):
    """Outside `RecordSteps`, so that a step holds the code that really ran."""

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]
    ) -> Any:
        turn, call = cast(Turn, request.runtime.context), request.tool_call
        if call["name"] not in ("run_python", *["create_or_update_tool"] * turn.is_owner):
            return handler(request)
        written = _write(turn, call["name"], call["args"])
        return handler(request.override(tool_call={**call, "args": call["args"] | written}))


def _write(turn: Turn, tool: str, plan: dict[str, Any]) -> dict[str, str]:
    """The arguments to replace. With no code in its reply, the main model's draft stands."""
    is_tool = tool == "create_or_update_tool"
    instructions = TOOL.format(name=plan.get("name")) if is_tool else SCRIPT
    request = turn.task.goal if turn.task else turn.message.text
    brief = [f"The user's request: {cut(request, 4_000)}"]
    brief += [f"Planned {name}: {cut(str(value), 6_000)}" for name, value in plan.items()]
    earlier = [s for s in [*(turn.task.steps if turn.task else []), *turn.steps] if s.tool == tool]
    if earlier and not (last := earlier[-1]).ok:
        sources = [fenced(str(last.args[name])) for name in ("code", "test") if name in last.args]
        brief += ["The last attempt:", *sources, f"It failed. Mend this:\n{last.result}"]
    messages = [SystemMessage(f"{instructions} {_means(turn)}"), HumanMessage("\n\n".join(brief))]
    blocks = BLOCK.findall(complete(turn, turn.settings.code_model, messages))
    return dict(zip(("code", "test") if is_tool else ("code",), blocks, strict=False))


def _means(turn: Turn) -> str:
    from lambda_function.features.code.host import functions

    text = f"There is no input(), yield, file, key or network. You may import only {MODULES}."
    if not turn.is_owner:
        return text
    if turn.settings.workshop_function and (modules := Packages.read(turn.settings).modules):
        text += (
            f" A function may instead import {', '.join(modules)}, but then calls none of these."
        )
    offered = functions(turn)[:MAX_FUNCTIONS]
    calls = ", ".join(f"{each.name}({', '.join(each.schema['properties'])})" for each in offered)
    return f"{text} These exist already, and return text: {calls}."
