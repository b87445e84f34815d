"""Collects what the bot says unasked: reminders, and a task's progress."""

import contextlib
import threading
import time
from collections.abc import Callable

from workbench.client import Client
from workbench.errors import WorkbenchError

POLL_SECONDS = 2
START_SECONDS = 5  # An overdue reminder fires while the stack is still starting.


class Reader:
    """Gives each message once, of those that come `after` a time."""

    def __init__(self, client: Client, session_id: str, after: float) -> None:
        self._client, self.session_id, self._after = client, session_id, after

    def news(self) -> list[str]:
        messages = self._client.inbox(self.session_id, self._after)
        self._after = max([self._after, *(message["time"] for message in messages)])
        return [message["text"] for message in messages]


class Listener(Reader):
    """Shows them from a thread of its own, except while `quiet` is held."""

    def __init__(self, client: Client, session_id: str, show: Callable[[str], None]) -> None:
        super().__init__(Client(client.url, client.token), session_id, time.time() - START_SECONDS)
        self.quiet, self._closed = threading.Lock(), threading.Event()
        threading.Thread(target=self._listen, args=[show], daemon=True).start()

    def close(self) -> None:
        with self.quiet:
            self._closed.set()

    def _listen(self, show: Callable[[str], None]) -> None:
        while not self._closed.wait(POLL_SECONDS):
            with contextlib.suppress(WorkbenchError):
                for text in self.news():
                    with self.quiet:
                        if not self._closed.is_set():
                            show(text)
