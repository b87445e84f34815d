"""The `[ears]` and `[voice]` tables of robot.toml."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from device.errors import DeviceError
from device.protocol import LANGUAGES
from device.tables import build, table

BUILT_IN_WAKE_WORDS = ("hey_jarvis", "hey_mycroft", "okay_nabu", "alexa")
SCHEMES = {"wyoming": ("tcp",), "openai": ("http", "https"), "voicevox": ("http", "https")}


@dataclass(frozen=True)
class Engine:
    """`model` is a hub's repository or a folder, or else a name that the server knows."""

    engine: str = "builtin"
    model: str = ""
    url: str = ""
    api_key: str = field(default="", repr=False)

    @property
    def is_built_in(self) -> bool:
        return self.engine == "builtin"

    def check(self, *servers: str) -> None:
        if self.engine not in ("builtin", *servers):
            raise DeviceError(f"engine must be one of: builtin, {', '.join(servers)}")
        if self.is_built_in and self.url:
            raise DeviceError(f"url needs an engine that is a server: {', '.join(servers)}")
        if self.api_key and self.engine != "openai":
            raise DeviceError('api_key is only for engine = "openai"')
        if not self.is_built_in and not _is_address(self.url, SCHEMES[self.engine]):
            example = f"{SCHEMES[self.engine][0]}://host:port"
            raise DeviceError(f"the {self.engine} engine needs a url such as {example}")
        if self.engine == "openai" and not self.model:
            raise DeviceError("the openai engine needs the name of a model")


@dataclass(frozen=True)
class EarsConfig(Engine):
    wake: str = "hey_jarvis"
    names: tuple[str, ...] = ()
    words: tuple[str, ...] = ()  # The household's names, which the recogniser should expect.
    button_pin: int = -1
    microphone: str = ""
    end_seconds: float = 0.7
    follow_up_seconds: float = 5.0

    def __post_init__(self) -> None:
        self.check("wyoming", "openai")
        if self.wake not in (*BUILT_IN_WAKE_WORDS, "name", "button") and not self.wake_file:
            raise DeviceError(
                f"wake must be name, button, {', '.join(BUILT_IN_WAKE_WORDS)},"
                " or a model's .json or .tflite file"
            )
        if self.wake == "name" and not self.is_built_in:
            raise DeviceError(
                'wake = "name" needs the builtin engine, or all that is said in the room would go'
                " to the server"
            )
        if self.names and self.wake != "name":
            raise DeviceError('names needs wake = "name"')
        if self.words and (not self.is_built_in or len(" ".join(self.words).encode()) > 200):
            raise DeviceError("words needs the builtin engine, and may have 200 bytes in all")
        if self.wake == "button" and self.button_pin < 0:
            raise DeviceError('wake = "button" needs a button_pin')
        if not 0.2 <= self.end_seconds <= 5 or not 0 <= self.follow_up_seconds <= 30:
            raise DeviceError("end_seconds must be from 0.2 to 5, and follow_up_seconds up to 30")

    @property
    def wake_file(self) -> str:
        return self.wake if self.wake.endswith((".json", ".tflite")) else ""


@dataclass(frozen=True)
class VoiceConfig(Engine):
    name: str = ""  # Which of the engine's voices.

    def __post_init__(self) -> None:
        self.check("wyoming", "openai", "voicevox")
        if self.engine == "openai" and not self.name:
            raise DeviceError("the openai engine needs the name of a voice")
        if self.engine == "voicevox" and not self.name.isdecimal():
            raise DeviceError('the voicevox engine needs a style\'s number, as in name = "3"')
        if self.model and self.engine in ("wyoming", "voicevox"):
            raise DeviceError(f"a {self.engine} voice takes a name, and no model")


@dataclass(frozen=True)
class Senses:
    folder: Path
    voices: dict[str, VoiceConfig]  # By language. It hears the same ones.
    speaker: str = ""
    ears: EarsConfig | None = None

    @property
    def only_language(self) -> str:
        return next(iter(self.voices)) if len(self.voices) == 1 else ""


@dataclass(frozen=True)
class _Shared(Engine):
    name: str = ""
    languages: tuple[str, ...] = LANGUAGES
    speaker: str = ""


def take_senses(values: dict[str, Any], folder: Path) -> Senses | None:
    """Take the two tables out of the file's values. Ears bring a voice with them."""
    if not {"ears", "voice"} & values.keys():
        return None
    ears = build(EarsConfig, table(values, "ears")) if "ears" in values else None
    voice = table(values, "voice")
    own = {language: table(voice, language) for language in LANGUAGES if language in voice}
    shared = build(_Shared, voice)
    if not shared.languages or not {*own} <= {*shared.languages} <= {*LANGUAGES}:
        raise DeviceError(
            f"languages must be some of {', '.join(LANGUAGES)}, with each that has a table"
        )
    usual = {name: voice[name] for name in voice.keys() - {"languages", "speaker"}}
    voices = {each: _voice(each, usual, own.get(each, {})) for each in shared.languages}
    return Senses(folder, voices, shared.speaker, ears)


def _voice(language: str, usual: dict[str, Any], own: dict[str, Any]) -> VoiceConfig:
    voice = build(VoiceConfig, own if "engine" in own else usual | own)
    if voice.engine == "voicevox" and language != "ja":
        raise DeviceError("voicevox speaks only Japanese, so choose it under [voice.ja]")
    if voice.is_built_in and language == "ja" and (voice.model or voice.name):
        raise DeviceError("the builtin Japanese voice takes no model and no name")
    return voice


def _is_address(url: str, schemes: tuple[str, ...]) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in schemes and bool(
            parts.hostname and (parts.port or "http" in schemes)
        )
    except ValueError:
        return False
