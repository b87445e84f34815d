"""The terminal chat."""

import contextlib
import io
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lambda_function.conversation.accounts import HEAD_TOOLS
from lambda_function.conversation.commands import COMMANDS
from lambda_function.conversation.reflex import recognise
from lambda_function.text import to_json
from workbench.client import ApiError
from workbench.errors import WorkbenchError
from workbench.stack.local import Stack
from workbench.terminal import err, note, out, printable

FIRST_SESSION = "default"
HELP = """\
Type a message in Japanese, Traditional Chinese or English. Some to try:
  右を向いて    看左邊    look down a little    What time is it?
/new   start a new conversation; the old one is kept
/memory, /forget  see and erase what is kept
/usage, /whoami  your allowance and your id
/help  show this
/exit  leave; so does Ctrl-D"""


def current_session(data: Path) -> str:
    path = data / "session"
    return path.read_text().strip() if path.exists() else FIRST_SESSION


def send(stack: Stack, session_id: str, text: str) -> dict[str, Any]:
    # The function would fetch the model too, by calling it, but on the turn's clock.
    by_command = text.startswith("/") and text.split()[0] in COMMANDS
    by_reflex = stack.settings and stack.settings.reflex == "on" and recognise(text)
    if stack.model and text.strip() and not by_reflex and not by_command:
        stack.model.start()
    with err.status("Thinking…"):
        return stack.client.chat(session_id, text)


def chat(stack: Stack, data: Path, session_id: str) -> bool:
    """Chat until the input ends. Return whether every message was answered."""
    note(f"Session {session_id}. Type /help for help.")
    answered = True
    for text in _lines():
        if text in ("/exit", "/quit"):
            break
        if text == "/help":
            out.print(HELP)
        elif text == "/new":
            session_id = f"chat-{uuid.uuid4().hex[:8]}"
            (data / "session").write_text(session_id)
            note(f"Session {session_id}.")
        elif text:
            answered &= _exchange(stack, session_id, text)
    return answered


def _lines() -> Iterator[str]:
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")
    interactive = sys.stdin.isatty()
    if interactive:
        with contextlib.suppress(ImportError):
            import readline  # noqa: F401  Importing it gives `input` editing and history.
    while True:
        try:
            text = input("you> ").lstrip("\ufeff").strip()
        except EOFError:
            out.print()
            return
        if not interactive:
            out.print(printable(text))
        yield text


def _exchange(stack: Stack, session_id: str, text: str) -> bool:
    try:
        body = send(stack, session_id, text)
    except WorkbenchError as error:
        _show_steps(error.body.get("steps", []) if isinstance(error, ApiError) else [])
        note(str(error), "red")
        return False
    _show_steps(body["steps"])
    if any(step["tool"] in HEAD_TOOLS for step in body["steps"]):
        _show_head(stack)
    out.print("bot> ", style="bold cyan", end="")
    out.print(printable(body["reply"]))
    return True


def _show_steps(steps: list[dict[str, Any]]) -> None:
    for step in steps:
        result = " ".join(step["result"].split())
        brief = result if len(result) <= 100 else f"{result[:99]}…"
        line = f"  {'✓' if step['ok'] else '✗'} {step['tool']} {to_json(step['args'])} → {brief}"
        out.print(printable(line), style="dim" if step["ok"] else "yellow")


def _show_head(stack: Stack) -> None:
    with contextlib.suppress(WorkbenchError):  # The reply matters more.
        if head := stack.client.head():
            out.print(f"  head: ({head['pan']:g}, {head['tilt']:g})", style="magenta")
