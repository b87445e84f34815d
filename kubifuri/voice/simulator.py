"""The child process of the simulated robot: the real client, with the console for its senses."""

import base64
import contextlib
import json
import secrets
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from device import config as configuration
from device.errors import DeviceError
from device.faults import Faults
from device.link import Link
from device.running import log_to_the_terminal, run, run_with_senses
from device.servos import open_servos
from device.voice.config import Senses
from device.voice.dialogue import Dialogue, Send
from device.voice.engines import Transcript
from device.voice.sound import HEARING_RATE, Sound
from kubifuri.voice.engines import Engines, senses_in

URL_FILE = "url"
KEPT_SENTENCES, KEPT_SOUNDS = 100, 10
SAMPLES_A_BYTE = HEARING_RATE // 40  # Of a sentence that is only shown, as no voice is loaded.


class Simulator:
    """The robot's ears and speaker. It takes as long as a real one, and keeps what it played."""

    def __init__(self, senses: Senses, send: Send) -> None:
        self._engines = Engines(senses)
        voices = {language: partial(self._voice, language) for language in senses.voices}
        self.dialogue = Dialogue(voices, self, send)
        self._spoken: deque[str] = deque(maxlen=KEPT_SENTENCES)
        self._sounds: deque[tuple[int, Sound]] = deque(maxlen=KEPT_SOUNDS)
        self._is_recognising, self._failure = False, ""

    def play(self, sound: Sound, stop: threading.Event, go: threading.Event) -> float:
        sentence, started = self.dialogue.mouth.sentence, time.monotonic()
        if sound.pcm and sentence and sentence.language in self._engines.voices:
            self._sounds.append((time.time_ns() // 1000, sound))
        if stop.wait(sound.seconds):
            self._sounds.clear()
            return min(0.99, (time.monotonic() - started) / (sound.seconds or 1))
        self._spoken.extend([sentence.text] if sentence and sentence.text else [])
        return 1

    def chime(self, name: str) -> None:
        """Play nothing, since the console's drawing shows a chime."""

    def state(self, _: bytes) -> dict[str, Any]:
        sentence = self.dialogue.mouth.sentence
        is_busy = self._is_recognising or self.dialogue.is_waiting
        voice = {
            "activity": "speaking" if sentence else "thinking" if is_busy else "idle",
            "sentence": sentence.text if sentence else "",
            "sounds": [number for number, _ in [*self._sounds]],
            "fetching": self._engines.fetching,
            "failure": self._failure,
        }
        return {"spoken": [*self._spoken], "voice": voice}

    def sound(self, number: bytes) -> dict[str, Any]:
        sound = dict([*self._sounds]).get(int(number))
        return {"wav": sound and base64.b64encode(sound.wav()).decode()}

    def hush(self, _: bytes) -> dict[str, Any]:
        if self.dialogue.mouth.answering:
            self.dialogue.mouth.hush()
        return {}

    def hear(self, recording: bytes) -> dict[str, Any]:
        self.hush(b"")
        self._is_recognising = True
        try:
            if (heard := self._engines.hear(recording)).text:
                self._load_voice(heard.language)
            return self._tell(heard)
        finally:
            self._is_recognising = False

    def read(self, transcript: bytes) -> dict[str, Any]:
        self.hush(b"")
        return self._tell(Transcript(**json.loads(transcript)))

    def _tell(self, heard: Transcript) -> dict[str, Any]:
        is_sent = bool(heard.text) and self.dialogue.tell(heard.text, heard.language, heard.is_sure)
        return {
            "text": heard.text,
            "language": heard.language,
            "sent": is_sent,
            "sure": heard.is_sure,
        }

    def _load_voice(self, language: str) -> None:
        try:
            self._engines.load_voice(language)
            self._failure = ""
        except DeviceError as error:  # The answer is then only shown.
            self._failure = str(error)

    def _voice(self, language: str, text: str) -> Sound:
        if self._engines.voices:  # Someone is listening.
            self._load_voice(language)
        if voice := self._engines.voices.get(language):
            return voice(text)
        return Sound(bytes(2 * SAMPLES_A_BYTE * len(text.encode())))


def serve(*actions: Callable[[bytes], dict[str, Any]]) -> str:
    """Return an address that only those who can read the data folder will know."""
    secret = secrets.token_hex(16)
    routes = {f"/{secret}/{action.__name__}": action for action in actions}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            if not (action := routes.get(self.path)):
                self.send_error(404)
                return
            try:
                answer = action(self.rfile.read(int(self.headers["Content-Length"])))
            except DeviceError as error:
                answer = {"error": str(error)}
            with contextlib.suppress(ConnectionError):
                self.send_response(200)
                self.end_headers()
                self.wfile.write(json.dumps(answer).encode())

        def log_message(self, *_: object) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/{secret}"


def main(path: str, voice_config: str, senses_are: str) -> None:
    """Run the simulated robot; with `real`, on this computer's microphone and speaker."""
    log_to_the_terminal()
    config, senses = configuration.load(Path(path)), senses_in(voice_config)
    url_file, room, room_actions = config.folder / URL_FILE, None, []
    if config.eyes:
        from kubifuri.voice.room import RoomView  # It needs OpenCV.

        view = RoomView(config.eyes.field_of_view)
        room, room_actions = view.room, view.actions()
    with closing(open_servos(config)) as servos:
        if senses_are == "real":
            url_file.write_text(serve(*room_actions))
            run_with_senses(replace(config, senses=senses), servos, lambda *_: None, room)
            return
        link = Link(config)
        simulator = Simulator(senses, link.send_event)
        voice = simulator.state, simulator.sound, simulator.hush, simulator.hear, simulator.read
        url_file.write_text(serve(*voice, *room_actions))
        run(config, servos, link, simulator.dialogue.mouth, Faults(link), has_ears=True, room=room)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except DeviceError as error:
        sys.exit(str(error))
