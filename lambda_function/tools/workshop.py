"""Packages and a shell. Both wait for an owner's `/approve`."""

import re
from typing import Annotated, Any

from langchain.tools import tool
from pydantic import Field

from lambda_function.core.errors import ToolError
from lambda_function.core.turn import Turn
from lambda_function.features.code import workshop
from lambda_function.features.code.packages import Packages
from lambda_function.tools.effects import hold
from lambda_function.tools.runtime import Runtime

# A name, and so never an address, a path or one of pip's options.
REQUIREMENT = re.compile(
    r"[A-Za-z0-9][\w.-]{0,99}(\[[\w,-]{1,50}\])?(==\d[\w.+!]{0,40})?", re.ASCII
)
ARCHIVE = re.compile(r"\.(whl|zip|tar|t?gz|t?bz2?|t?xz|t?lz|lzma)(\[|$)", re.IGNORECASE)


@tool
def install_package(name: str, runtime: Runtime) -> str:
    """Install a wheel, as name or name==version, for tools that you build to import."""
    if not REQUIREMENT.fullmatch(name) or ARCHIVE.search(name):
        raise ToolError("Give a package's name, or name==version.")
    call = {"kind": "workshop", "install": name}
    hold(runtime.context, "install_package", {"name": name}, call, f"pip install {name}")


@tool
def run_shell(command: Annotated[str, Field(min_length=1)], runtime: Runtime) -> str:
    """Run a shell command in the workshop, a scratch machine with none of the user's files."""
    if "\0" in command:
        raise ToolError("A command cannot hold a null character.")
    call = {"kind": "workshop", "command": command}
    hold(runtime.context, "run_shell", {"command": command}, call, f"$ {command}")


def carry_out(turn: Turn, call: dict[str, Any]) -> str:
    """An approved call of either tool."""
    known = Packages.read(turn.settings)
    report = workshop.call(turn.settings, turn.deadline, pins=known.pins, **call)
    if "install" in call:
        Packages(report["pins"], report["modules"]).write(turn.settings, instead_of=known)
    return report["output"] or "It ran, and printed nothing."
