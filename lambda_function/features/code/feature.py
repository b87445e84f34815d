"""Running Python, and keeping it as a tool."""

from typing import Annotated

from langchain.tools import tool
from pydantic import Field

from lambda_function.tools.runtime import Runtime


@tool
def run_python(code: str, runtime: Runtime) -> str:
    """Run Python for exact sums and text work. You get what it prints, and its last expression."""
    from lambda_function.features.code import host, programs

    turn = runtime.context
    result = host.run(turn, programs.script(programs.tidy(code)), with_tools=turn.is_owner)
    return result or "It ran, and printed nothing."


@tool
def create_or_update_tool(
    name: str,
    description: Annotated[str, Field(min_length=1, max_length=500)],
    code: str,
    test: str,
    runtime: Runtime,
) -> str:
    """Build a lasting tool. code: a typed Python function of that name; it may call your other
    tools as functions that return text. test: Python that calls it and asserts."""
    from lambda_function.features.code.building import build

    return build(runtime.context, name, description, code, test)
