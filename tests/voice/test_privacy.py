import socket
import threading
from contextlib import suppress
from urllib.parse import urlsplit

import psutil
import pytest

from tests.support import eventually
from tests.voice.studio import pause, repeated, speech

pytestmark = pytest.mark.slow

PING_BYTES = 8  # MQTT's, in a WebSocket frame.
TALK = [
    ("Turn your head to the left.", "en"),
    ("My brother Travis is coming to dinner on Friday.", "en"),
    ("I told Oliver that the password is under the mat.", "en"),
    ("右を向いてください", "ja"),
    ("明日の会議は十時からです", "ja"),
    ("請把頭轉向左邊。", "zh-TW"),
]


class Meter:
    """Relays one connection, and counts the bytes that the robot sends."""

    def __init__(self, target):
        self.sent, self._listener = 0, socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._relay, args=[urlsplit(target).port], daemon=True).start()

    def _relay(self, port):
        with self._listener, self._listener.accept()[0] as robot:
            broker = socket.create_connection(("127.0.0.1", port))
            threading.Thread(target=self._copy, args=[broker, robot, 0], daemon=True).start()
            with broker:
                self._copy(robot, broker, 1)

    def _copy(self, source, target, weight):
        with suppress(OSError):
            while data := source.recv(65_536):
                self.sent += weight * len(data)
                target.sendall(data)


def test_a_minute_of_talk_sends_nothing_off_the_device(studio, brain):
    """One robot waits for a wake word. The other recognises everything, to find its name."""
    talk = [sound for each in TALK for sound in (speech(*each), pause(1))]
    talk *= 1 + int(60 / sum(sound.seconds for sound in talk))
    meters, voice = [Meter(brain[2]), Meter(brain[2])], '[voice]\nlanguages = ["en", "ja"]'
    urls = [f"{brain[2].rpartition(':')[0]}:{meter.port}" for meter in meters]
    with (
        studio.robot("waits", urls[0], f"[ears]\n{voice}") as (first, _),
        studio.robot("Oliver", urls[1], f'[ears]\nwake = "name"\n{voice}') as (second, folder),
    ):
        studio.play(pause(1))
        before = [meter.sent for meter in meters]
        studio.play(*talk, pause(3))
        for meter, process, sent in zip(meters, (first, second), before, strict=True):
            assert meter.sent - sent <= 3 * PING_BYTES
            others = [c for c in psutil.Process(process.pid).net_connections() if c.raddr]
            assert {c.raddr.ip for c in others} == {"127.0.0.1"}
        assert "password" not in (folder / "log").read_text()

        def call_both():
            """The meters would have noticed."""
            studio.play(speech("Hey Jarvis."), pause(0.6), speech("Turn your head to the left."))
            studio.play(pause(1), speech("Oliver, what time is it?"))
            counts = [*zip(meters, before, strict=True)]
            eventually(lambda: all(meter.sent - sent > 100 for meter, sent in counts), 15)

        repeated(call_both)
