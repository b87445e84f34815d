"""The terminal chat."""

import base64
import io
import sys
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from itertools import count
from pathlib import Path
from typing import Any

from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from kubifuri.client import ApiError
from kubifuri.errors import CommandError
from kubifuri.inbox import INBOX_FILE, Listener, News
from kubifuri.model.embedded import HOW_TO_AVOID_IT
from kubifuri.stack.local import Stack
from kubifuri.terminal import err, note, out, printable
from lambda_function.core import feature
from lambda_function.core.files import safe_name
from lambda_function.core.text import cut, to_json

Step = dict[str, Any]

HEAD_TOOLS = {"look", "turn_pan_tilt", "gesture"}  # After these, the pose is shown.
FILES = Path("kubifuri-files")
FIRST_SESSION = "default"
HELP = """\
Type a message in Japanese, Traditional Chinese or English. Some to try:
  右を向いて    看左邊    set a timer for 2 minutes    What's the weather in Osaka?
/new        start a new conversation; the old one is kept
/memory     see what is kept; /forget erases it
/task GOAL  work on something longer; /stop ends it
/tools      the tools that the bot has built
/approve    with its code, make a call that is waiting; /deny drops it
/people     who is let in; /allow CODE lets someone in
/timezone   show or set your time zone
/usage      today's allowance
/exit       leave; so does Ctrl-D"""
PROMPT = "you> "
DOWNLOADING = "model_downloading"


def current_session(data: Path) -> str:
    path = data / "session"
    return path.read_text().strip() if path.exists() else FIRST_SESSION


def send(
    stack: Stack, session_id: str, text: str, on_steps: Callable[[list[Step]], None] | None = None
) -> dict[str, Any]:
    """Wait for any download. `on_steps` gets each step once: as it happens, or else at the end."""
    try:
        return _send(stack, session_id, text, on_steps)
    except ApiError as error:
        if error.code != DOWNLOADING or not stack.model:
            raise
    note(HOW_TO_AVOID_IT)
    stack.model.start()
    return _send(stack, session_id, text, on_steps)


def _send(
    stack: Stack, session_id: str, text: str, on_steps: Callable[[list[Step]], None] | None
) -> dict[str, Any]:
    if not on_steps:
        with err.status("Thinking…"):
            return stack.client.chat(session_id, text)
    waiting, seen, body = Spinner("dots", "Thinking…"), [], {}
    with Live(waiting, console=out, transient=True) if out.is_terminal else nullcontext() as live:

        def watch(news: dict[str, Any]) -> None:
            if "step" in news:
                seen.append(news["step"])
                on_steps(seen[-1:])
            if live:  # A draft, which the reply replaces.
                draft = printable(news.get("text", ""))
                live.update(Text(f"bot> {draft}", "dim") if draft else waiting)

        try:
            body = stack.client.chat(session_id, text, watch)
        except ApiError as error:
            body = error.body
            raise
        finally:
            on_steps(body.get("steps", [])[len(seen) :])
    return body


def chat(stack: Stack, data: Path, session_id: str) -> bool:
    """Chat until the input ends. Return whether every message was answered."""
    note(f"Session {session_id}. Type /help for help.")
    answered, is_typed = True, sys.stdin.isatty()
    with closing(Listener(stack.client, session_id, _show_news, data / INBOX_FILE)) as listener:
        backlog = _Backlog(stack, listener.quiet) if is_typed and stack.model else None
        if is_typed:
            stack.warm(session_id)
        for text in _lines():
            command = feature.plain(text)
            if command in ("/exit", "/quit"):
                break
            if command == "/help":
                out.print(HELP)
            elif command == "/new":
                session_id = listener.session_id = f"chat-{uuid.uuid4().hex[:8]}"
                (data / "session").write_text(session_id)
                note(f"Session {session_id}.")
            elif text:
                with listener.quiet:
                    answered &= _exchange(stack, session_id, text, backlog)
                if is_typed:
                    stack.warm(session_id)
        for _, text in list(backlog.waiting) if backlog else []:
            note(f"Not answered, as the model is not here yet: {text}", "yellow")
    return answered


class _Backlog:
    """Messages that wait for the download, while the person goes on with others."""

    def __init__(self, stack: Stack, quiet: threading.Lock) -> None:
        assert stack.model
        self._stack, self._model, self._quiet = stack, stack.model, quiet
        self.waiting: list[tuple[str, str]] = []
        self._model.tell_to(self._tell)

    def add(self, session_id: str, text: str) -> None:
        self.waiting.append((session_id, text))
        note("Your message will be answered when the download is done.")
        if len(self.waiting) == 1:
            threading.Thread(target=self._answer_all, daemon=True).start()

    def _tell(self, text: str) -> None:
        if self._quiet.locked():
            note(text)
        else:
            with _over_the_prompt():
                note(text)

    def _answer_all(self) -> None:
        try:
            self._model.start()
            failure = ""
        except CommandError as error:
            failure = str(error)
        with self._quiet, _over_the_prompt():
            while self.waiting:
                session_id, text = self.waiting.pop(0)
                out.print(f"{PROMPT}{printable(text)}", style="dim")
                if failure:
                    note(failure, "red")
                else:
                    _exchange(self._stack, session_id, text, None)


@contextmanager
def _over_the_prompt() -> Iterator[None]:
    """Clear the prompt, and then write it again with what had been typed."""
    readline = sys.modules.get("readline") if sys.stdin.isatty() else None
    print("\r\x1b[K" if readline else "\n", end="", flush=True)
    yield
    typed = readline.get_line_buffer() if readline else ""
    print(PROMPT + ("" if typed.endswith("\n") else typed), end="", flush=True)


def interject(text: str) -> None:
    with _over_the_prompt():
        _show_reply(text)


def _lines() -> Iterator[str]:
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")
    interactive = sys.stdin.isatty()
    if interactive:
        with suppress(ImportError):
            import readline  # noqa: F401  Importing it gives `input` editing and history.
    while True:
        try:
            text = input(PROMPT).lstrip("\ufeff").strip()
        except EOFError:
            out.print()
            return
        if not interactive:
            out.print(printable(text))
        yield text


def _exchange(stack: Stack, session_id: str, text: str, backlog: _Backlog | None) -> bool:
    try:
        body = (_send if backlog else send)(stack, session_id, text, _show_steps)
    except CommandError as error:
        if backlog and isinstance(error, ApiError) and error.code == DOWNLOADING:
            _show_reply(str(error))
            backlog.add(session_id, text)
            return True
        note(str(error), "red")
        return False
    if any(step["tool"] in HEAD_TOOLS for step in body["steps"]):
        _show_head(stack)
    _show_reply(body["reply"])
    if body.get("photos"):
        note("  The console shows the photo.")
    save_files(body)
    return True


def save_files(body: dict[str, Any]) -> None:
    """Write an answer's files into a folder here. None takes the place of another."""
    for file in body.get("files", []):
        wanted = FILES / safe_name(file["name"])
        paths = (wanted.with_stem(f"{wanted.stem} ({n})") if n > 1 else wanted for n in count(1))
        path = next(each for each in paths if not each.exists())
        try:
            FILES.mkdir(mode=0o700, exist_ok=True)
            path.write_bytes(base64.b64decode(file["base64"]))
            note(f"  Saved {path}")
        except OSError as error:
            note(f"  {path} could not be saved: {error.strerror}. The console has it.", "red")


def _show_news(news: News) -> None:
    interject(news["text"])
    if news["files"]:
        with _over_the_prompt():
            save_files(news)


def _show_reply(text: str) -> None:
    out.print("bot> ", style="bold cyan", end="")
    out.print(printable(text))


def _show_steps(steps: list[Step]) -> None:
    for step in steps:
        result = " ".join(step["result"].split())
        brief = result if len(result) <= 100 else f"{result[:99]}…"
        mark, arguments = "✓" if step["ok"] else "✗", cut(to_json(step["args"]), 300)
        line = f"  {mark} {step['tool']} {arguments} → {brief}"
        out.print(printable(line), style="dim" if step["ok"] else "yellow")


def _show_head(stack: Stack) -> None:
    with suppress(CommandError):  # The reply matters more.
        if head := stack.client.head():
            out.print(f"  head: ({head['pan']:g}, {head['tilt']:g})", style="magenta")
