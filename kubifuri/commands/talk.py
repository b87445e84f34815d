"""Commands that talk to the bot, or serve it."""

import json
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Annotated

import typer

from kubifuri import chat as terminal_chat
from kubifuri.client import ApiError
from kubifuri.commands.options import DATA, Data, NoHead, SessionId, Url, connect
from kubifuri.console.address import link, origin_for
from kubifuri.envfile import user_settings
from kubifuri.errors import CommandError
from kubifuri.processes import LOOPBACK
from kubifuri.relay import Relay
from kubifuri.robots.home import LanRobots
from kubifuri.robots.pi_folder import SIMULATED
from kubifuri.stack import folder
from kubifuri.stack.local import Stack
from kubifuri.terminal import note, out, printable
from kubifuri.voice import terminal as voice_chat
from lambda_function.channels.slack import SlackSettings
from lambda_function.features.search import SearchSettings
from lambda_function.models import ModelSettings
from lambda_function.robot.settings import ROBOT

NO_VOICE = (
    "--voice starts a robot of its own, so it cannot go with --url, --no-head or a stack that is "
    "already running."
)


def chat(
    session: SessionId = "",
    url: Url = "",
    data: Data = DATA,
    no_head: NoHead = False,
    voice: Annotated[bool, typer.Option("--voice", help="Talk aloud, too.")] = False,
) -> None:
    """Chat in the terminal. Piped input is read a line at a time."""
    if voice and (url or no_head):
        raise CommandError(NO_VOICE)
    hint = voice_chat.prepare(user_settings().get("VOICE_CONFIG", "")) if voice else ""
    with (
        connect(url, data, head=not no_head, shared=True, voice=voice) as stack,
        origin_for(stack.client, data, remote=bool(url)) as origin,
    ):
        if voice and not stack.settings:
            raise CommandError(NO_VOICE)
        session = session or terminal_chat.current_session(data)
        note(_describe(stack))
        note(f"Console: {link(origin, stack.client, session)}", "bold")
        if voice:
            note(hint, "bold")
            voice_chat.follow(stack.client, f"{ROBOT}:{SIMULATED}", terminal_chat.interject)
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
    if not as_json:
        terminal_chat.save_files(body)


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    url: Url = "",
    data: Data = DATA,
    no_head: NoHead = False,
    lan: Annotated[bool, typer.Option("--lan", help="Let robots at home connect.")] = False,
    host: Annotated[str, typer.Option(help="Listen here too, such as 0.0.0.0 for all.")] = "",
) -> None:
    """Serve the console and the same routes as API Gateway, on loopback unless --host says more."""
    host = "" if host in (LOOPBACK, "localhost") else host
    if host and (url or not port):
        raise CommandError("--host needs a port, and cannot go with --url.")
    # Only the routes are passed on. The emulator and the models stay on loopback.
    own_port = 0 if host in ("0.0.0.0", "::") else port
    if lan and url:
        raise CommandError("--lan is for the stack on this computer, so it cannot go with --url.")
    with (
        connect(url, data, head=not no_head, shared=True, port=own_port, lan=lan) as stack,
        origin_for(stack.client, data, remote=bool(url), port=port) as origin,
        ExitStack() as parts,
    ):
        if not url and not stack.settings:
            raise CommandError(f"A stack is already running on {data}, at {stack.client.url}.")
        note(_describe(stack))
        parts.enter_context(_slack_socket(stack))
        for name, robot in LanRobots(data).robots().items() if lan else ():
            note(f"{name} can connect at {robot.host}:{robot.port}.")
        if host:
            relay = Relay(host, int(origin.rpartition(":")[2]), port)
            parts.callback(relay.close)
            note(
                f"Others can connect at port {port} of {host}. Without HTTPS, trust that network.",
                "yellow",
            )
            origin = f"http://{LOOPBACK}:{port}"
        out.print(f"Listening on {origin}")
        out.print(f"Console: {link(origin, stack.client, terminal_chat.current_session(data))}")
        stack.warm(terminal_chat.current_session(data))
        threading.Event().wait()


@contextmanager
def _slack_socket(stack: Stack) -> Iterator[None]:
    app_token = user_settings().get("SLACK_APP_TOKEN")
    if not app_token or not stack.settings:
        if app_token:
            note("SLACK_APP_TOKEN is not used with --url. That stack has a request URL.", "yellow")
        yield
        return
    from kubifuri.slack_socket import connected

    with connected(app_token, stack.settings.of(SlackSettings), stack.client.url):
        note("Connected to Slack by Socket Mode.")
        yield


def _describe(stack: Stack) -> str:
    if not (settings := stack.settings):
        return f"Kubifuri, on the stack at {stack.client.url}."
    model = settings.of(ModelSettings).model
    search = "on" if settings.of(SearchSettings).serpapi_api_key else "off (set SERPAPI_API_KEY)"
    notice = stack.model.notice() if stack.model else ""
    return f"Kubifuri, on this computer. Model: {model}. Search: {search}.\n{notice}".strip()
