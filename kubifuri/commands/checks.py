"""Commands that try a set-up out."""

from pathlib import Path
from typing import Annotated

import typer

from kubifuri import sam_local
from kubifuri.commands.options import DATA, Data, Url, connect
from kubifuri.errors import CommandError
from kubifuri.stack.local import Stack
from kubifuri.terminal import err, out, printable
from lambda_function.core import version
from lambda_function.core.errors import BotError

MARKS = {"ok": ("✓", "green"), "off": ("-", "dim"), "fault": ("✗", "red")}


def doctor(url: Url = "", data: Data = DATA) -> None:
    """Check the local set-up, or a deployed one, and name the cure for each fault."""
    try:
        with connect(url, data) as stack:
            healthy = examine(stack)
    except (CommandError, BotError) as error:
        show("settings", "fault", str(error))
        healthy = False
    raise typer.Exit(0 if healthy else 1)


def invoke(
    events: Annotated[list[Path], typer.Argument(exists=True, dir_okay=False)],
    sam: Annotated[str, typer.Option(help="The SAM CLI.")] = "sam",
    data: Data = DATA,
) -> None:
    """Run events through `sam local invoke`, in the built image, against the local stack."""
    with connect("", data) as stack:
        succeeded = sam_local.invoke_all(sam, events, stack, data)
    raise typer.Exit(0 if succeeded else 1)


def show(name: str, status: str, message: str) -> None:
    mark, style = MARKS[status]
    prefix = "Off. " if status == "off" else ""
    out.print(printable(f"{mark} {name:<9}{prefix}{message}"), style=style)


def examine(stack: Stack) -> bool:
    """Return whether nothing is at fault."""
    unfetched = stack.model is not None and not stack.model.is_fetched()
    with err.status("Checking…"):
        found = stack.client.call(
            "POST", "/diagnostics", params={"skip": "model" if unfetched else ""}
        )
    running, ours = stack.client.version(), version.describe()
    differs = f" This command is {ours}." if running != ours else ""
    show("version", "ok", f"The bot runs {running}.{differs}")
    show("settings", "ok", "All are valid.")
    if unfetched:
        show(
            "model", "off", "The embedded one is fetched when first needed; or set OPENAI_API_KEY."
        )
    for check in found["checks"]:
        show(check["name"], check["status"], check["message"])
    return all(check["status"] != "fault" for check in found["checks"])
