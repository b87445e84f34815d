"""Commands that talk to the bot, or serve it."""

import json
import sys
import threading
from typing import Annotated

import typer

from workbench import chat as terminal_chat
from workbench.client import ApiError
from workbench.commands.options import DATA, Data, NoHead, SessionId, Url, connect
from workbench.envfile import user_settings
from workbench.errors import WorkbenchError
from workbench.stack import folder
from workbench.stack.local import Stack, local_stack
from workbench.terminal import note, out, printable


def chat(
    session: SessionId = "", url: Url = "", data: Data = DATA, no_head: NoHead = False
) -> None:
    """Chat in the terminal. Piped input is read a line at a time."""
    with connect(url, data, head=not no_head, shared=True) as stack:
        note(_describe(stack))
        session = session or terminal_chat.current_session(data)
        answered = terminal_chat.chat(stack, folder.prepare(data), session)
    raise typer.Exit(0 if answered or sys.stdin.isatty() else 1)


def ask(
    text: str,
    session: SessionId = "",
    as_json: Annotated[bool, typer.Option("--json", help="Print the body of POST /chat.")] = False,
    url: Url = "",
    data: Data = DATA,
    no_head: NoHead = False,
) -> None:
    """Take one turn and print the reply."""
    with connect(url, data, head=not no_head) as stack:
        try:
            body = terminal_chat.send(stack, session or terminal_chat.current_session(data), text)
        except ApiError as error:
            if as_json:
                print(json.dumps(error.body, ensure_ascii=False))
            raise
    print(json.dumps(body, ensure_ascii=False) if as_json else printable(body["reply"]))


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


def _describe(stack: Stack) -> str:
    if not (settings := stack.settings):
        return f"Kubifuri, on the stack at {stack.client.url}."
    model = "embedded, fetched when first needed" if stack.model else settings.model
    search = "on" if settings.serpapi_api_key else "off (set SERPAPI_API_KEY)"
    return f"Kubifuri, on this computer. Model: {model}. Search: {search}."
