"""Any Wyoming server, such as Home Assistant's Whisper and Piper."""

import socket
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from urllib.parse import urlsplit

from wyoming import asr, audio, info, tts
from wyoming.event import Event, read_event, write_event

from device.voice.config import EarsConfig, Engine, Senses, VoiceConfig
from device.voice.engines import EngineError, Transcript, Voice
from device.voice.sound import Sound

SECONDS = 30
CHUNK_BYTES = 32_000


def _exchange(server: Engine, sent: Iterable[Event], last: str) -> Iterator[Event]:
    """Yield the answering events, up to the first of the type `last`."""
    address = urlsplit(server.url)
    try:
        with (
            socket.create_connection((address.hostname, address.port or 0), SECONDS) as connection,
            connection.makefile("rwb") as stream,
        ):
            for each in sent:
                write_event(each, stream)
            while (event := read_event(stream)) and event.type != "error":
                yield event
                if event.type == last:
                    return
    except OSError:
        raise EngineError("The wyoming server could not be reached. Check url.") from None
    raise EngineError("The wyoming server gave no answer. Check model and name, and its log.")


@dataclass(frozen=True)
class _Recogniser:
    config: EarsConfig
    language: str

    def transcribe(self, sound: Sound) -> Transcript:
        starts = range(0, len(sound.pcm), CHUNK_BYTES)
        sent = [
            asr.Transcribe(name=self.config.model or None, language=self.language[:2] or None),
            audio.AudioStart(sound.rate, 2, 1),
            *(audio.AudioChunk(sound.rate, 2, 1, sound.pcm[n : n + CHUNK_BYTES]) for n in starts),
            audio.AudioStop(),
        ]
        *_, last = _exchange(self.config, (each.event() for each in sent), "transcript")
        return Transcript(str(last.data.get("text", "")), self.language)


def recogniser(config: EarsConfig, senses: Senses, _: object) -> _Recogniser:
    return _Recogniser(config, senses.only_language)


def voice(config: VoiceConfig, language: str, *_: object) -> Voice:
    @cache
    def name() -> str:
        """Piper goes by the name alone, and would read every language with its default voice."""
        *_, about = _exchange(config, [info.Describe().event()], "info")
        voices = [each for program in about.data.get("tts", []) for each in program["voices"]]
        matches = [v for v in voices if any(e.startswith(language[:2]) for e in v["languages"])]
        if not matches:
            raise EngineError(f"The wyoming server has no voice for {language}. Check its name.")
        return str(max(matches, key=lambda each: bool(each.get("installed")))["name"])

    def say(text: str) -> Sound:
        chosen = tts.SynthesizeVoice(config.name or name())
        events = _exchange(config, [tts.Synthesize(text, chosen).event()], "audio-stop")
        chunks = [audio.AudioChunk.from_event(e) for e in events if e.type == "audio-chunk"]
        if not chunks or chunks[0].width != 2:
            raise EngineError("The wyoming server gave no 16-bit sound.")
        samples = array("h", b"".join(chunk.audio for chunk in chunks))
        return Sound(samples[:: chunks[0].channels].tobytes(), chunks[0].rate)

    return say
