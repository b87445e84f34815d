"""Timers that the robot keeps itself. One rings until someone stops it, or for a minute."""

import threading
import time
import uuid
from collections import deque
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace

from device.protocol import Speech, Status, Then
from device.voice.dialogue import OWN
from device.voice.mouth import Mouth
from device.voice.sound import Sound, chime

RINGING_SECONDS = 60
PAUSE_SECONDS = 3  # In which "stop" is easily heard.
KEPT_RINGS = 100


class Timers:
    def __init__(self, mouth: Mouth) -> None:
        self._mouth, self._lock = mouth, threading.Lock()
        self._stops: dict[str, threading.Event] = {}  # By the timer's name.
        self._rung: deque[str] = deque(maxlen=KEPT_RINGS)  # By each speech's `answer`.

    def set(self, name: str, seconds: float, speech: Speech | None) -> None:
        """Set or move a timer, or with no speech cancel it. One time of it rings only once."""
        with self._lock:
            if speech and speech.answer in self._rung:
                return
            if earlier := self._stops.pop(name, None):
                earlier.set()
            if speech:
                stop = self._stops[name] = threading.Event()
                threading.Thread(
                    target=self._run, args=[seconds, speech, stop], daemon=True
                ).start()

    def close(self) -> None:
        for name in list(self._stops):
            self.set(name, 0, None)

    def _run(self, seconds: float, speech: Speech, stop: threading.Event) -> None:
        stop.wait(seconds)
        with self._lock:
            if stop.is_set():
                return
            self._rung.append(speech.answer)
        ends_at = time.monotonic() + RINGING_SECONDS
        with suppress(RuntimeError):  # The mouth has closed, as the robot is shutting down.
            while time.monotonic() < ends_at and not stop.is_set() and self._ring(speech, stop):
                pass

    def _ring(self, speech: Speech, stop: threading.Event) -> bool:
        """Ring once, and return whether to go on. A hush during the pause ends it too."""
        words = replace(speech, answer=f"{OWN} {uuid.uuid4().hex}", then=Then.MORE)
        silent = replace(words, text="")
        if Status.INTERRUPTED in (self._say(silent, chime("timer")), self._say(words)):
            return False
        stop.wait(PAUSE_SECONDS)
        return self._say(replace(silent, then=Then.REST)) is not Status.INTERRUPTED

    def _say(self, speech: Speech, sound: Sound | None = None) -> Status:
        outcome: Future[Status] = Future()
        expires_at = time.time() + RINGING_SECONDS
        self._mouth.say(speech, expires_at, lambda status, _: outcome.set_result(status), sound)
        return outcome.result()
