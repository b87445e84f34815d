"""`kubifuri tokens` and `kubifuri hooks`: how other programs reach the bot."""

from typing import Annotated, Literal
from urllib.parse import quote

import typer

from kubifuri.client import is_loopback
from kubifuri.commands.options import DATA, Data, Local, StackName, the_bot
from kubifuri.errors import CommandError
from kubifuri.terminal import note, printable

tokens = typer.Typer(help="Make, list and revoke the API's tokens.", no_args_is_help=True)
hooks = typer.Typer(
    help="Make, list and remove addresses that post into a chat.", no_args_is_help=True
)


@tokens.command("add")
def add_token(
    title: Annotated[str, typer.Argument(help="What it is for, such as `open-webui`.")],
    role: Annotated[Literal["owner", "member", "guest"], typer.Option()] = "member",
    user: Annotated[str, typer.Option(help="Fix it to this user_id.")] = "",
    name: StackName = "",
    local: Local = False,
    data: Data = DATA,
) -> None:
    """Print a new token. It cannot be shown again."""
    with the_bot(name, local, data) as bot:
        made = bot.call(
            "POST", "/tokens", json={"name": title, "role": role, "user_id": user or None}
        )
    print(made["token"])
    note(f"`kubifuri tokens remove {made['id']}` revokes it.")


@tokens.command("list")
def list_tokens(name: StackName = "", local: Local = False, data: Data = DATA) -> None:
    """Print each token's id, role, name and person."""
    with the_bot(name, local, data) as bot:
        _show(bot.call("GET", "/tokens")["tokens"], "id", "role", "name", "user_id")


@tokens.command("remove")
def remove_token(id: str, name: StackName = "", local: Local = False, data: Data = DATA) -> None:
    """Revoke a token at once."""
    with the_bot(name, local, data) as bot:
        if not bot.call("DELETE", f"/tokens/{quote(id, safe='')}")["revoked"]:
            raise CommandError("There is no such token. `kubifuri tokens list` shows the ids.")


@hooks.command("add")
def add_hook(
    chat: Annotated[str, typer.Argument(help="Such as slack:C123, line:C123 or robot:desk.")],
    prompt: Annotated[str, typer.Option(help="Have the bot read each payload, and do this.")] = "",
    name: StackName = "",
    local: Local = False,
    data: Data = DATA,
) -> None:
    """Print a new secret address. It cannot be shown again."""
    with the_bot(name, local, data) as bot:
        made = bot.call("POST", "/hooks", json={"session_id": chat, "prompt": prompt})
    print(made["url"])
    if is_loopback(made["url"]):
        note("Other computers need that path at the address of `kubifuri serve --host`.")
    note(f"`kubifuri hooks remove {made['id']}` removes it.")


@hooks.command("list")
def list_hooks(name: StackName = "", local: Local = False, data: Data = DATA) -> None:
    """Print each hook's id, chat and prompt."""
    with the_bot(name, local, data) as bot:
        _show(bot.call("GET", "/hooks")["hooks"], "id", "session_id", "prompt")


@hooks.command("remove")
def remove_hook(id: str, name: StackName = "", local: Local = False, data: Data = DATA) -> None:
    """Remove a hook."""
    with the_bot(name, local, data) as bot:
        if not bot.call("DELETE", f"/hooks/{quote(id, safe='')}")["removed"]:
            raise CommandError("There is no such hook. `kubifuri hooks list` shows the ids.")


def _show(rows: list[dict[str, str]], *fields: str) -> None:
    for row in rows:
        print(printable("  ".join(row[field] for field in fields).strip()))
    if not rows:
        note("There is none.")
