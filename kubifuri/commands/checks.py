"""Commands that try a set-up out."""

import textwrap
from pathlib import Path
from typing import Annotated, Any

import typer

from kubifuri import sam_local
from kubifuri.commands.access import the_bot
from kubifuri.commands.options import DATA, Data, Local, StackName, Url, connect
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


plugins = typer.Typer()


@plugins.command()
def login(
    server: Annotated[str, typer.Argument(help="Its name in MCP_SERVERS, or its address.")],
    name: StackName = "",
    local: Local = False,
    data: Data = DATA,
) -> None:
    """Sign the bot in to a hosted MCP server, through your browser."""
    from kubifuri.sign_in import sign_in

    with the_bot(name, local, data) as bot:
        query = {"name": server}
        fields = sign_in(bot.call("GET", "/plugins/sign-in", params=query)["url"])
        bot.call("POST", "/plugins/sign-in", params=query, json=fields)
        _show_plugins(bot.call("GET", "/plugins")["plugins"])


@plugins.callback(invoke_without_command=True)
def list_plugins(context: typer.Context, url: Url = "", data: Data = DATA) -> None:
    """Fetch the plugins and MCP servers again; list what loaded, and why the rest did not."""
    if context.invoked_subcommand:
        if url or data != DATA:
            raise typer.BadParameter(f"Put the options after `{context.invoked_subcommand}`.")
        return
    with connect(url, data, head=False) as stack:
        found = stack.client.call("GET", "/plugins")["plugins"]
    _show_plugins(found)
    raise typer.Exit(1 if any(plugin["problem"] for plugin in found) else 0)


def invoke(
    events: Annotated[list[Path], typer.Argument(exists=True, dir_okay=False)],
    sam: Annotated[str, typer.Option(help="The SAM CLI.")] = "sam",
    data: Data = DATA,
) -> None:
    """Run events through `sam local invoke`, in the built image, against the local stack."""
    with connect("", data) as stack:
        succeeded = sam_local.invoke_all(sam, events, stack, data)
    raise typer.Exit(0 if succeeded else 1)


def _show_plugins(plugins: list[dict[str, Any]]) -> None:
    runs = {"read": "reads", "trusted": "trusted", "approval": "needs /approve"}
    if not plugins:
        out.print("None. Set PLUGINS or MCP_SERVERS.")
    for plugin in plugins:
        mark, style = MARKS["fault" if plugin["problem"] else "ok"]
        users = "everyone" if plugin["shared"] else "owners"
        about = plugin["problem"] or f"{plugin['name']}, for {users}"
        out.print(printable(f"{mark} {plugin['source']}: {about}"), style=style)
        for tool in plugin["tools"]:
            brief = textwrap.shorten(tool["description"], 70, placeholder="…")
            out.print(printable(f"    {tool['name']} ({runs[tool['runs']]}): {brief}"))
        for remark in plugin["notes"]:
            out.print(printable(f"    {remark}"), style="yellow")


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
