"""`kubifuri plugins`: what has loaded, and signing in to a hosted MCP server."""

import textwrap
from typing import Annotated, Any

import typer

from kubifuri.commands.checks import MARKS
from kubifuri.commands.options import DATA, Data, Local, StackName, Url, stored_data, the_bot
from kubifuri.terminal import out, printable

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
    with stored_data(url, data) as stack:
        found = stack.client.call("GET", "/plugins")["plugins"]
    _show_plugins(found)
    raise typer.Exit(1 if any(plugin["problem"] for plugin in found) else 0)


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
