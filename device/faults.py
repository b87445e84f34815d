"""Tells the bot of a sense that has failed, so that it can tell its owners. The head goes on."""

import logging
import threading
import time
import uuid

from device.errors import DeviceError
from device.link import Link
from device.protocol import MAX_EVENT_CHARACTERS, SENDING_SECONDS, Event

RETRY_SECONDS = 2

log = logging.getLogger(__name__)


class Faults:
    def __init__(self, link: Link) -> None:
        self._link = link

    def add(self, sense: str, error: Exception) -> None:
        """`sense` is "ears", "voice" or "eyes"."""
        is_explained = isinstance(error, DeviceError)
        why = str(error) if is_explained else f"{type(error).__name__}: {error}"
        log.error(
            "Going on without the %s. %s", sense, why, exc_info=None if is_explained else error
        )
        text = why[:MAX_EVENT_CHARACTERS]
        event = Event(
            id=uuid.uuid4().hex, kind="broken", text=text, sent_at=time.time(), answer=sense
        )
        threading.Thread(target=self._send, args=[event], daemon=True).start()

    def _send(self, event: Event) -> None:
        while not self._link.send_event(event)(SENDING_SECONDS):
            time.sleep(RETRY_SECONDS)
