"""Collects what the bot says unasked: reminders, and a task's progress."""

import contextlib
import threading
import time
from collections.abc import Callable

from kubifuri.client import Client
from kubifuri.errors import CommandError

POLL_SECONDS = 2
REMINDERS_SECONDS = 20
START_SECONDS = 5  # An overdue reminder fires while the stack is still starting.


class Reader:
    """Gives each message once, of those that come `after` a time."""

    def __init__(self, client: Client, session_id: str, after: float) -> None:
        self._client, self.session_id, self._after = client, session_id, after
        self._read_until: dict[str, float] = {}

    def news(self) -> list[str]:
        messages = []
        for session_id in self._sessions():
            after = self._read_until.get(session_id, self._after)
            found = self._client.inbox(session_id, after)
            self._read_until[session_id] = max([after, *(each["time"] for each in found)])
            messages += found
        return [message["text"] for message in messages]

    def _sessions(self) -> list[str]:
        return [self.session_id]


class Listener(Reader):
    """Shows them from a thread of its own, except while `quiet` is held.

    A reminder rings in the conversation where it was set, so it listens to those too.
    """

    def __init__(self, client: Client, session_id: str, show: Callable[[str], None]) -> None:
        super().__init__(Client(client.url, client.token), session_id, time.time() - START_SECONDS)
        self._look_again_at = 0.0
        self.quiet, self._closed = threading.Lock(), threading.Event()
        threading.Thread(target=self._listen, args=[show], daemon=True).start()

    def close(self) -> None:
        with self.quiet:
            self._closed.set()

    def _sessions(self) -> list[str]:
        found = [self.session_id, *self._read_until]
        if time.monotonic() >= self._look_again_at:
            found += [each["session_id"] for each in self._client.own_reminders(self.session_id)]
            self._look_again_at = time.monotonic() + REMINDERS_SECONDS
        return list(dict.fromkeys(found))

    def _listen(self, show: Callable[[str], None]) -> None:
        while not self._closed.wait(POLL_SECONDS):
            with contextlib.suppress(CommandError):
                for text in self.news():
                    with self.quiet:
                        if not self._closed.is_set():
                            show(text)
