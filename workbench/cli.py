"""The `kubifuri` command."""

import json
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from lambda_function.errors import BotError
from workbench import chat as terminal_chat
from workbench.client import ApiError, Client
from workbench.envfile import user_settings
from workbench.errors import WorkbenchError
from workbench.stack import folder
from workbench.stack.local import Stack, local_stack
from workbench.terminal import note, out, printable

DATA = Path(".kubifuri")

Data = Annotated[Path, typer.Option(help="Where the local stack keeps its tables and logs.")]
Url = Annotated[str, typer.Option(help="Use the stack at this address, with API_TOKEN.")]
SessionId = Annotated[str, typer.Option(help="The conversation; by default, the last one.")]
NoHead = Annotated[bool, typer.Option("--no-head", help="Do not start the simulated robot.")]

app = typer.Typer(
    help="Kubifuri: a chatbot with a memory and a pan/tilt head.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # They would print local variables, keys among them.
)


@app.command()
def chat(
    session: SessionId = "", url: Url = "", data: Data = DATA, no_head: NoHead = False
) -> None:
    """Chat in the terminal. Piped input is read a line at a time."""
    with connect(url, data, head=not no_head) as stack:
        note(_describe(stack))
        session = session or terminal_chat.current_session(data)
        answered = terminal_chat.chat(stack, folder.prepare(data), session)
    raise typer.Exit(0 if answered or sys.stdin.isatty() else 1)


@app.command()
def ask(
    text: str,
    session: SessionId = "",
    as_json: Annotated[bool, typer.Option("--json", help="Print the body of POST /chat.")] = False,
    url: Url = "",
    data: Data = DATA,
    no_head: NoHead = False,
) -> None:
    """Take one turn and print the reply."""
    with connect(url, data, head=not no_head, shared=False) as stack:
        try:
            body = terminal_chat.send(stack, session or terminal_chat.current_session(data), text)
        except ApiError as error:
            if as_json:
                print(json.dumps(error.body, ensure_ascii=False))
            raise
    print(json.dumps(body, ensure_ascii=False) if as_json else printable(body["reply"]))


@app.command()
def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    data: Data = DATA,
    no_head: NoHead = False,
) -> None:
    """Serve the same routes as API Gateway, on loopback."""
    values = user_settings()
    with local_stack(data, values, port=port, head=not no_head) as stack:
        if not stack.settings:
            raise WorkbenchError(f"A stack is already running on {data}, at {stack.client.url}.")
        note(_describe(stack))
        note(f"The bearer token is {'API_TOKEN' if 'API_TOKEN' in values else f'in {data}/token'}.")
        out.print(f"Listening on {stack.client.url}")
        threading.Event().wait()


@contextmanager
def connect(url: str, data: Path, *, head: bool = True, shared: bool = True) -> Iterator[Stack]:
    values = user_settings()
    if not url:
        with local_stack(data, values, head=head, shared=shared) as stack:
            yield stack
    elif "API_TOKEN" in values:
        yield Stack(Client(url, values["API_TOKEN"]))
    else:
        raise WorkbenchError("--url needs that stack's API_TOKEN, in .env or the environment.")


def _describe(stack: Stack) -> str:
    if not (settings := stack.settings):
        return f"Kubifuri, on the stack at {stack.client.url}."
    model = "embedded, fetched when first needed" if stack.model else settings.model
    search = "on" if settings.serpapi_api_key else "off (set SERPAPI_API_KEY)"
    return f"Kubifuri, on this computer. Model: {model}. Search: {search}."


def main() -> None:
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(0))  # So that `finally` blocks run.
    try:
        app(prog_name="kubifuri")
    except (WorkbenchError, BotError) as error:
        note(str(error), "red")
        sys.exit(1)
