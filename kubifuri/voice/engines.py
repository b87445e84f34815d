"""The robot's engines, each installed, fetched and loaded at its first use."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock

from device import tables
from device.cache import cache_folder
from device.errors import DeviceError
from device.voice import packages
from device.voice.config import EarsConfig, Senses, take_senses
from device.voice.engines import Transcript, Voice, open_voices
from device.voice.parts import transcriber
from device.voice.sound import Sound
from device.voice.transcripts import tidied
from device.voice.utterances import LONGEST_SECONDS
from kubifuri.libraries import pip_lock

LIBRARIES = "libraries"


def senses_in(file: str) -> Senses:
    """Read the file that VOICE_CONFIG names. With none, all is built in."""
    path = Path(file).expanduser().resolve()
    values: dict[str, Any] = {"ears": {}} | (tables.read(path) if file else {})
    try:
        senses = take_senses(values, path.parent)
        if values or not senses:
            raise DeviceError(f"only [ears] and [voice] belong here, not {', '.join(values)}")
    except DeviceError as error:
        raise DeviceError(f"{path}: {error}.") from None
    return senses


class Engines:
    def __init__(self, senses: Senses) -> None:
        self._senses, self._ears = senses, senses.ears or EarsConfig()
        self.voices: dict[str, Voice] = {}  # Those that are loaded.
        self.fetching: dict[str, Any] | None = None
        self._transcribe: Callable[[Sound], Transcript] | None = None
        self._whisper: Any = None
        self._installed: set[str] = set()
        self._lock = threading.Lock()

    def hear(self, data: bytes) -> Transcript:
        """Recognise the start of a recording, as the robot would."""
        with self._working({"whisper", *packages.for_recognition(self._ears)}):
            from device.voice.engines.whisper import decode, has_speech

            self._transcribe = self._transcribe or transcriber(self._senses, self._ears, self._tell)
        sound = decode(data)
        sound = replace(sound, pcm=sound.pcm[: 2 * sound.rate * LONGEST_SECONDS])
        return self._transcribe(sound) if has_speech(sound) else Transcript("")

    def transcribe(self, data: bytes) -> str:
        """Recognise a whole voice message, with the built-in Whisper."""
        config = self._ears if self._ears.is_built_in else EarsConfig()
        with self._working(packages.for_recognition(config)):
            from device.voice.engines import whisper

            self._whisper = self._whisper or whisper.recogniser(config, self._senses, self._tell)
        found = self._whisper.transcribe_long(whisper.decode(data))
        return tidied(found, [*self._senses.voices]).text

    def load_voice(self, language: str) -> None:
        if language in self._senses.voices and language not in self.voices:
            one = replace(self._senses, ears=None, voices={language: self._senses.voices[language]})
            with self._working(packages.for_engines(one)):
                self.voices |= open_voices(one, self._tell)

    @contextmanager
    def _working(self, parts: set[str]) -> Iterator[None]:
        cache_folder().mkdir(parents=True, exist_ok=True)
        with self._lock, FileLock(cache_folder() / "voice.lock"):
            try:
                if not parts <= self._installed and packages.missing(parts):
                    self.fetching = {"what": LIBRARIES, "share": None}
                    with pip_lock():
                        packages.install(parts)
                self._installed |= parts
                yield
            finally:
                self.fetching = None

    def _tell(self, what: str, share: float) -> None:
        self.fetching = {"what": what, "share": share}
