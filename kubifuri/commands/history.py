"""`kubifuri history`: conversations in and out."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from kubifuri.client import Client
from kubifuri.commands.options import DATA, Data, Url, stored_data
from kubifuri.errors import CommandError
from kubifuri.terminal import note, out, printable
from lambda_function.core.entries import Entry
from lambda_function.core.text import cut, to_json

history = typer.Typer(help="List, read, export, import and erase sessions.", no_args_is_help=True)


@history.command("list")
def list_sessions(url: Url = "", data: Data = DATA) -> None:
    """Print the id of every session."""
    with stored_data(url, data) as stack:
        for session in sorted(stack.client.sessions()):
            print(printable(session))


@history.command()
def show(session: str, url: Url = "", data: Data = DATA) -> None:
    """Print a session as a transcript."""
    with stored_data(url, data) as stack:
        messages = _messages(stack.client, session)
    for entry in map(Entry.from_item, messages):
        text, kind = entry.text, entry.type
        if kind == "human":
            out.print(printable(f"\n{entry.metadata.time}"), style="dim")
        if kind == "tool":
            out.print(printable(f"    {cut(' '.join(text.split()), 200)}"), style="dim")
        elif text:
            speaker = entry.metadata.speaker or {"human": "user", "ai": "bot"}.get(kind, kind)
            out.print(printable(f"{speaker}> {text}"))
        for call in entry.data.get("tool_calls") or []:
            out.print(printable(f"  {call['name']} {to_json(call['args'])}"), style="dim")


@history.command()
def export(
    session: str,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A file.")] = None,
    records: Annotated[
        bool,
        typer.Option("--records", help="Write its facts, reminders and other records instead."),
    ] = False,
    url: Url = "",
    data: Data = DATA,
) -> None:
    """Write a session as the JSON of LangChain's messages_to_dict."""
    with stored_data(url, data) as stack:
        client = stack.client
        found = client.records(session)["records"] if records else _messages(client, session)
    text = json.dumps(found, ensure_ascii=False, indent=2) + "\n"
    if output:
        output.write_text(text, encoding="utf-8")
        note(f"Wrote {output}.")
    else:
        sys.stdout.buffer.write(text.encode())


@history.command("import")
def import_file(
    session: str,
    file: Annotated[typer.FileBinaryRead, typer.Argument(help="Or - for standard input.")],
    url: Url = "",
    data: Data = DATA,
) -> None:
    """Add the messages of a file to a session."""
    from kubifuri import history_files  # It needs LangChain, which is slow to import.

    entries, done = history_files.parse(file.read(), getattr(file, "name", "the input")), 0
    with stored_data(url, data) as stack:
        try:
            for batch in history_files.batches(entries):
                done += stack.client.append(session, batch)
        except CommandError as error:
            raise CommandError(f"{error} {done} of {len(entries)} were imported.") from None
    note(f"Imported {done} messages into {session}.")


@history.command()
def erase(
    session: str,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    url: Url = "",
    data: Data = DATA,
) -> None:
    """Erase a session, with its summary and the facts that were learnt in it."""
    with stored_data(url, data) as stack:
        if not yes and sys.stdin.isatty():
            what = stack.client.records(session)["text"]
            typer.confirm(f"{what}\nErase {session} for good?", abort=True)
        stack.client.erase(session)
    note(f"Nothing of {session} is kept now.")


def _messages(client: Client, session: str) -> list[dict[str, Any]]:
    if not (messages := list(client.messages(session))):
        raise CommandError(f"{session} has no messages. `kubifuri history list` shows the ids.")
    return messages
