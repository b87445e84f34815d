"""Collects what the bot says unasked: reminders, and a task's progress."""

import contextlib
import json
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from kubifuri.client import Client
from kubifuri.errors import CommandError

INBOX_FILE = "inbox.json"  # In the data folder.
POLL_SECONDS = 2
REMINDERS_SECONDS = 20
START_SECONDS = 5  # An overdue reminder fires while the stack is still starting.

News = dict[str, Any]  # Its text, and any files as `POST /chat` gives them.


def _read_before(file: Path) -> dict[str, float]:
    try:
        return dict(json.loads(file.read_text()))
    except (FileNotFoundError, ValueError):
        return {}


class Reader:
    """Gives each message once, of those that come `after` a time."""

    def __init__(self, client: Client, session_id: str, after: float) -> None:
        self._client, self.session_id, self._after = client, session_id, after
        self._read_until: dict[str, float] = {}

    def news(self) -> list[News]:
        messages, read_until = [], {}
        for session_id in self._sessions():
            after = self._read_until.get(session_id, self._after)
            found = self._client.inbox(session_id, after)
            read_until[session_id] = max([after, *(each["time"] for each in found)])
            messages += [self._with_files(session_id, each) for each in found]
        self._read_until |= read_until  # Only now, since a call may fail.
        return messages

    def note_as_read(self, file: Path) -> None:
        """Keep the next `Listener` from showing the same again."""
        file.write_text(json.dumps(_read_before(file) | self._read_until))

    def _with_files(self, session_id: str, message: News) -> News:
        files = []
        for file in message.get("files", []):
            query = {"session_id": session_id, "name": file["id"]}
            files.append(file | self._client.call("GET", "/console/picture", params=query))
        return message | {"files": [each for each in files if each["base64"]]}

    def _sessions(self) -> list[str]:
        return [self.session_id]


class Listener(Reader):
    """Shows them from a thread of its own, except while `quiet` is held.

    A reminder rings in the conversation where it was set, so it listens to those too. How far it
    has read is kept in a file, since one may ring during a command that shows none.
    """

    def __init__(
        self, client: Client, session_id: str, show: Callable[[News], None], file: Path
    ) -> None:
        super().__init__(Client(client.url, client.token), session_id, time.time() - START_SECONDS)
        self._file, self._look_again_at = file, 0.0
        self._read_until = _read_before(file)
        self._shown_until = dict(self._read_until)
        self.quiet, self._closed = threading.Lock(), threading.Event()
        threading.Thread(target=self._listen, args=[show], daemon=True).start()

    def close(self) -> None:
        with self.quiet:
            self._closed.set()
            with contextlib.suppress(CommandError):
                waiting = [e["session_id"] for e in self._client.own_reminders(self.session_id)]
                read = {
                    e: self._shown_until.get(e, self._after) for e in [self.session_id, *waiting]
                }
                self._file.write_text(json.dumps(read))

    def _sessions(self) -> list[str]:
        found = [self.session_id, *self._read_until]
        if time.monotonic() >= self._look_again_at:
            found += [each["session_id"] for each in self._client.own_reminders(self.session_id)]
            self._look_again_at = time.monotonic() + REMINDERS_SECONDS
        return list(dict.fromkeys(found))

    def _listen(self, show: Callable[[News], None]) -> None:
        while not self._closed.wait(POLL_SECONDS):
            with contextlib.suppress(CommandError):
                news = self.news()
                with self.quiet:
                    if not self._closed.is_set():
                        for each in news:
                            show(each)
                        self._shown_until = dict(self._read_until)
