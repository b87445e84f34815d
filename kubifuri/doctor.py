"""`kubifuri doctor`: says what works, what is off, and how to cure what is broken."""

from kubifuri.stack.local import Stack
from kubifuri.terminal import err, out, printable
from lambda_function.core import version

MARKS = {"ok": ("✓", "green"), "off": ("-", "dim"), "fault": ("✗", "red")}


def show(name: str, status: str, message: str) -> None:
    mark, style = MARKS[status]
    prefix = "Off. " if status == "off" else ""
    out.print(printable(f"{mark} {name:<9}{prefix}{message}"), style=style)


def examine(stack: Stack) -> bool:
    """Return whether nothing is at fault."""
    unfetched = stack.model is not None and not stack.model.is_fetched()
    with err.status("Checking…"):
        found = stack.client.call("POST", "/diagnostics", params={"skip": "model" * unfetched})
    running, ours = stack.client.version(), version.describe()
    differs = f" This command is {ours}." * (running != ours)
    show("version", "ok", f"The bot runs {running}.{differs}")
    show("settings", "ok", "All are valid.")
    if unfetched:
        show(
            "model", "off", "The embedded one is fetched when first needed; or set OPENAI_API_KEY."
        )
    for check in found["checks"]:
        show(check["name"], check["status"], check["message"])
    return all(check["status"] != "fault" for check in found["checks"])
