"""`kubifuri task`: start a task, and follow it to its end."""

import sys
import time
from typing import Any

import typer

from kubifuri import chat
from kubifuri.client import Client
from kubifuri.commands.options import DATA, Data, NoHead, SessionId, Url, connect
from kubifuri.errors import CommandError
from kubifuri.inbox import INBOX_FILE, Reader
from kubifuri.stack import folder
from kubifuri.terminal import err, note, out, printable

POLL_SECONDS = 0.5
ACTIVE = ("running", "waiting")


def task(
    goal: str, session: SessionId = "", url: Url = "", data: Data = DATA, no_head: NoHead = False
) -> None:
    """Work on a goal and print the result. Ctrl-C stops it. Exits with 1 if it is not done."""
    if not goal.strip():
        raise CommandError("Give the task a goal.")
    with connect(url, data, head=not no_head, shared=True) as stack:
        client, session = stack.client, session or chat.current_session(data)
        (inbox := Reader(client, session, 0)).news()  # First, so that no final message is missed.
        before = client.overview(session)["task"]
        if before and before["status"] in ACTIVE:
            if not stack.settings:
                raise CommandError(f"{session} has a task already. End it with /stop.")
            note("Ending the task that an earlier command left behind.")
            client.chat(session, "/stop")
            note(_follow(client, inbox)["reply"])
        chat.send(stack, session, f"/task {goal}")
        try:
            ended = _follow(client, inbox)
        except (KeyboardInterrupt, typer.Abort):
            note(client.chat(session, "/stop")["reply"])
            ended = _follow(client, inbox)
    inbox.note_as_read(folder.prepare(data) / INBOX_FILE)
    out.print(printable(ended["reply"]))
    raise typer.Exit(0 if ended["status"] == "done" else 1)


def _follow(client: Client, inbox: Reader) -> dict[str, Any]:
    """Follow the task, and return it once its final message has come."""
    while True:
        with err.status("Working…"):
            while not (news := inbox.news()):
                time.sleep(POLL_SECONDS)
        state = client.overview(inbox.session_id)
        if not state["task"]:
            raise CommandError("The task was erased.")
        texts = [each["text"] for each in news]
        for each in news:
            chat.save_files(each)
        for text in texts:
            if text == state["task"]["reply"]:
                return dict(state["task"])
            note(text, "none")
        for approval in state["approvals"] if sys.stdin.isatty() else []:
            if approval["code"] in "".join(texts):
                yes = typer.confirm(f"Approve {approval['code']}?", err=True)
                command = f"/{'approve' if yes else 'deny'} {approval['code']}"
                note(client.chat(inbox.session_id, command)["reply"], "none")
