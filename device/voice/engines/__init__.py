"""What turns speech into text and text into speech: built in, or on a server."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Protocol

from device.errors import DeviceError
from device.voice.config import EarsConfig, Senses, VoiceConfig
from device.voice.sound import Sound

Progress = Callable[[str, float], None]  # What is being downloaded, and the share that has come.
Voice = Callable[[str], Sound]

SERVERS = {"wyoming": "wyoming_server", "openai": "openai_server", "voicevox": "voicevox"}
BUILT_IN_VOICES = {"en": "english", "ja": "japanese", "zh-TW": "chinese"}


class EngineError(DeviceError):
    """A server failed. Another try may work."""


@dataclass(frozen=True)
class Transcript:
    text: str
    language: str = ""  # Empty if the engine does not say.
    is_sure: bool = True


class Recogniser(Protocol):
    def transcribe(self, sound: Sound) -> Transcript: ...


def open_recogniser(senses: Senses, ears: EarsConfig, progress: Progress) -> Recogniser:
    module = import_module(f"{__name__}.{SERVERS.get(ears.engine, 'whisper')}")
    recogniser: Recogniser = module.recogniser(ears, senses, progress)
    return recogniser


def open_voices(senses: Senses, progress: Progress) -> dict[str, Voice]:
    def opened(language: str, config: VoiceConfig) -> Voice:
        name = SERVERS.get(config.engine) or BUILT_IN_VOICES[language]
        voice: Voice = import_module(f"{__name__}.{name}").voice(config, language, senses, progress)
        return voice

    return {language: opened(language, config) for language, config in senses.voices.items()}
