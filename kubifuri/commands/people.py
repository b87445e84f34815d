"""`kubifuri people`: `/people` and `/allow`, for an owner who has no chat with the bot yet."""

from pathlib import Path
from typing import Annotated

import typer

from kubifuri.commands.options import DATA, Data, Local, StackName, the_bot
from kubifuri.terminal import printable

SESSION = "people"  # Commands are not stored, so it stays empty.

people = typer.Typer()


@people.callback(invoke_without_command=True)
def show(
    context: typer.Context, name: StackName = "", local: Local = False, data: Data = DATA
) -> None:
    """List who is let in and who is waiting, or let people in and remove them."""
    if not context.invoked_subcommand:
        _send("/people", name, local, data)
    elif name or local or data != DATA:
        raise typer.BadParameter(f"Put the options after `{context.invoked_subcommand}`.")


@people.command()
def allow(
    who: Annotated[str, typer.Argument(help="A code, an id, or `all` who wrote before.")],
    owner: Annotated[bool, typer.Option("--owner", help="Make them an owner.")] = False,
    name: StackName = "",
    local: Local = False,
    data: Data = DATA,
) -> None:
    """Let a person or a group in."""
    _send(f"/allow {who} owner" if owner else f"/allow {who}", name, local, data)


@people.command()
def remove(
    who: Annotated[str, typer.Argument(help="An id, such as line:U123.")],
    name: StackName = "",
    local: Local = False,
    data: Data = DATA,
) -> None:
    """Keep a person or a group out."""
    _send(f"/people remove {who}", name, local, data)


def _send(command: str, name: str, local: bool, data: Path) -> None:
    with the_bot(name, local, data) as bot:
        print(printable(bot.chat(SESSION, command)["reply"]))
