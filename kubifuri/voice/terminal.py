"""`kubifuri chat --voice`: gets the robot's senses ready, and shows what is said aloud."""

import contextlib
import threading
import time
from collections.abc import Callable

from rich.progress import BarColumn, Progress

from device.errors import DeviceError
from device.voice import parts
from kubifuri.client import Client
from kubifuri.errors import CommandError
from kubifuri.libraries import pip_lock
from kubifuri.terminal import err
from kubifuri.voice.engines import senses_in
from lambda_function.core.entries import Entry

POLL_SECONDS = 1
LAST_MESSAGES = 30


def prepare(voice_config: str) -> str:
    """Fetch what is missing, and return how to get the robot's attention."""
    senses = senses_in(voice_config)
    bar = Progress("{task.description}", BarColumn(), console=err, transient=True)
    with pip_lock(), bar:
        task = bar.add_task("Getting the ears and the voice ready", total=None)
        try:
            parts.install(
                senses,
                lambda what, share: bar.update(task, description=what, total=1, completed=share),
            )
        except DeviceError as error:
            raise CommandError(str(error)) from None
    ears = senses.ears
    call = "its name" if not ears or ears.wake == "name" else ears.wake.replace("_", " ").title()
    return f"Say “{call}”, and then speak. You can type too."


def follow(client: Client, session_id: str, show: Callable[[str], None]) -> None:
    """Show each new turn of the room's conversation, from a thread of its own."""
    own = Client(client.url, client.token)

    def latest() -> dict[object, str]:
        query = {"session_id": session_id, "last": LAST_MESSAGES}
        entries = own.call("GET", "/sessions/-/messages", params=query)["messages"]
        said = [each for each in map(Entry.from_item, entries) if each.metadata.turn]
        marks = {"human": "🎤", "ai": "🔊"}
        return {
            (e.metadata.turn, e.type): f"{marks[e.type]} {e.text}" for e in said if e.type in marks
        }

    def watch(seen: dict[object, str]) -> None:
        while True:
            time.sleep(POLL_SECONDS)
            with contextlib.suppress(CommandError):
                now = latest()
                if news := [line for key, line in now.items() if key not in seen]:
                    show("\n".join(news))
                seen = now

    threading.Thread(target=watch, args=[latest()], daemon=True).start()
