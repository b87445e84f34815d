"""With CODE_MODEL, the main model only says what code should do, and that one writes it."""

import re

from langchain_core.messages import HumanMessage, SystemMessage

from lambda_function.core.schemas import schema_of
from lambda_function.core.text import cut, fenced
from lambda_function.core.turn import Arguments, Turn
from lambda_function.features.code import CodeSettings
from lambda_function.features.code.sandbox import MODULES
from lambda_function.models import ModelSettings
from lambda_function.models.calls import Models
from lambda_function.models.profiles import main_endpoint

SCRIPT = "You write Python. Reply with one code block: a short program that prints the answer."
TOOL = (
    "You write Python. Reply with two code blocks. The first only defines the function {name}, "
    "with a type on each parameter. The second is its test: a few lines that call it and assert."
)
BLOCK = re.compile(r"(?ms)^ *```\w* *\n(.*?)^ *```")
MAX_FUNCTIONS = 30


def write(turn: Turn, tool: str, plan: Arguments, modules: list[str]) -> Arguments:
    """Return the arguments to replace. With no code in its reply, the main model's draft stands."""
    is_tool = tool == "create_or_update_tool"
    instructions = TOOL.format(name=plan.get("name")) if is_tool else SCRIPT
    request = turn.message.text.removeprefix("/task ")
    brief = [f"The user's request: {cut(request, 4_000)}"]
    brief += [f"Planned {name}: {cut(str(value), 6_000)}" for name, value in plan.items()]
    earlier = [s for s in [*turn.earlier_steps, *turn.steps] if s.tool == tool]
    if earlier and not (last := earlier[-1]).ok:
        sources = [fenced(str(last.args[name])) for name in ("code", "test") if name in last.args]
        brief += ["The last attempt:", *sources, f"It failed. Mend this:\n{last.result}"]
    messages = [
        SystemMessage(f"{instructions} {_means(turn, modules)}"),
        HumanMessage("\n\n".join(brief)),
    ]
    model = main_endpoint(
        turn.settings.of(ModelSettings), turn.settings.of(CodeSettings).code_model
    )
    blocks = BLOCK.findall(Models(turn, model).complete(messages))
    return dict(zip(("code", "test") if is_tool else ("code",), blocks, strict=False))


def _means(turn: Turn, modules: list[str]) -> str:
    text = f"There is no input(), yield, file, key or network. You may import only {MODULES}."
    if not turn.person.is_owner:
        return text
    if modules:
        text += (
            f" A function may instead import {', '.join(modules)}, but then calls none of these."
        )
    offered = list(turn.tools.allowed("code").values())[:MAX_FUNCTIONS]
    calls = ", ".join(
        f"{each.name}({', '.join(schema_of(each)['properties'])})" for each in offered
    )
    return f"{text} These exist already, and return text: {calls}."
