"""Whisper on this device."""

import io
import platform
import re
from collections.abc import Sequence
from dataclasses import replace
from multiprocessing import cpu_count
from pathlib import Path
from typing import Any

import av
import numpy
from faster_whisper import WhisperModel, decode_audio
from faster_whisper.audio import pad_or_trim
from faster_whisper.tokenizer import Tokenizer
from faster_whisper.vad import get_speech_timestamps

from device.errors import DeviceError
from device.voice.config import EarsConfig, Senses
from device.voice.engines import Progress, Transcript
from device.voice.engines.whisper_files import whisper_folder
from device.voice.sound import HEARING_RATE, LOUDEST, Sound
from device.voice.words import PAUSES

# The larger one mishears about half as often, and takes three times as long. A Pi has no time.
IS_A_BOARD = platform.system() == "Linux" and platform.machine().startswith(("arm", "aarch"))
DEFAULT = "openai/whisper-base" if IS_A_BOARD else "openai/whisper-small"
# Whisper pads all speech to 30 s, which is most of its cost. With much less than this, it stutters.
SHORT_SECONDS, SILENCE_SECONDS, WHOLE_SECONDS = 10, 3, 30
FRAMES_A_SECOND = 100
# Of the least likely token. Below the first it listens again, and below the second it asks.
DOUBTFUL, UNSURE = 0.4, 0.3
CAREFUL_BEAM = 5
STUTTER = re.compile(r"(.{3,}?)\W*\1\W*\1")
LONGEST_FILE_SECONDS = 600
THREADS = min(4, cpu_count())
TOKENS_A_SECOND = 12  # More than anyone says. It ends a decoder that goes in circles.
LEAST_LOG_PROBABILITY = -1.0  # These two are the thresholds of Whisper's makers.
MOST_NO_SPEECH = 0.6
# Whisper takes these for what came before. Should it repeat one, that is no command.
CONTEXTS = {
    "en": "Set a timer for ten minutes. Pause the timer. Cancel all timers. What's the weather?"
    " Add milk to my shopping list. Turn on the lights. Look left. Stop.",
    "ja": "3分のタイマー。30秒のタイマーを止めて。今日の天気は？買い物リストに牛乳を追加して。"
    "右を向いて。ストップ。",
    "zh-TW": "計時3分鐘。取消計時器。今天天氣如何？把牛奶加到購物清單。提醒我。向右轉頭。停。",
}


class Whisper:
    def __init__(self, folder: Path, languages: Sequence[str], words: Sequence[str] = ()) -> None:
        self._expected = "".join(f"{word}. " for word in words)
        self._whisper = WhisperModel(
            str(folder), device="cpu", compute_type="int8", cpu_threads=THREADS
        )
        self._languages = {f"<|{each[:2]}|>": each for each in languages}
        if not self._whisper.model.is_multilingual and [*languages] != ["en"]:
            raise DeviceError('This Whisper knows only English, so it needs languages = ["en"].')

    def transcribe(self, sound: Sound) -> Transcript:
        """Take up to 30 s. Only what sounds doubtful is given Whisper's whole window."""
        seconds = min(WHOLE_SECONDS, max(SHORT_SECONDS, sound.seconds + SILENCE_SECONDS))
        heard, least = self._heard(sound, seconds, beam=1)
        if heard.text and (least < DOUBTFUL or STUTTER.search(heard.text)):
            heard, _ = self._heard(sound, WHOLE_SECONDS, CAREFUL_BEAM)
        return replace(heard, is_sure=least >= UNSURE)

    def _heard(self, sound: Sound, seconds: float, beam: int) -> tuple[Transcript, float]:
        """Return the words, and with a beam of 1 the probability of the least likely.

        The library's own method would encode twice to find the language.
        """
        whisper, encoded = self._whisper, self._encoded(sound, seconds)
        language = self._language(encoded)
        words = Tokenizer(
            whisper.hf_tokenizer, whisper.model.is_multilingual, "transcribe", language[:2]
        )
        context = words.encode(self._expected + CONTEXTS[language])
        prompt = whisper.get_prompt(words, context, without_timestamps=True)
        most = int(TOKENS_A_SECOND * (sound.seconds + 2))
        [result] = whisper.model.generate(
            encoded,
            [prompt],
            beam_size=beam,
            return_logits_vocab=beam == 1,
            max_length=min(whisper.max_length, max(2 * most, len(prompt) + most)),
            return_scores=True,
            return_no_speech_prob=True,
        )
        is_noise = (
            result.no_speech_prob > MOST_NO_SPEECH and result.scores[0] < LEAST_LOG_PROBABILITY
        )
        text = "" if is_noise else words.decode(result.sequences_ids[0])
        steps = zip(result.sequences_ids[0], result.logits[0] if beam == 1 else [], strict=False)
        spoken = (_chance(id, logits) for id, logits in steps if words.decode([id]).strip(PAUSES))
        return Transcript(text, language), min(spoken, default=1)

    def transcribe_long(self, sound: Sound) -> Transcript:
        if not has_speech(sound):
            return Transcript("")
        language = self._language(self._encoded(sound, WHOLE_SECONDS))
        segments, _ = self._whisper.transcribe(
            _floats(sound), language[:2], beam_size=1, temperature=0, vad_filter=True
        )
        return Transcript("".join(segment.text for segment in segments), language)

    def _encoded(self, sound: Sound, seconds: float) -> Any:
        padded = pad_or_trim(_floats(sound), int(seconds * HEARING_RATE))
        frames = int(seconds * FRAMES_A_SECOND) // 2 * 2
        return self._whisper.encode(self._whisper.feature_extractor(padded)[:, :frames])

    def _language(self, encoded: Any) -> str:
        if len(self._languages) == 1:
            return next(iter(self._languages.values()))
        [ranked] = self._whisper.model.detect_language(encoded)
        return next(self._languages[token] for token, _ in ranked if token in self._languages)


def _chance(token: int, logits: Any) -> float:
    scores = numpy.array(logits).ravel()
    return float(1 / numpy.exp(scores - scores[token]).sum())


def decode(data: bytes) -> Sound:
    """Take a file in any format that FFmpeg reads."""
    try:
        with av.open(io.BytesIO(data)) as file:
            if (file.duration or 0) > LONGEST_FILE_SECONDS * av.time_base:
                raise DeviceError("A recording may have up to 10 minutes.")
        return Sound.of_floats(decode_audio(io.BytesIO(data)), HEARING_RATE)
    except (av.FFmpegError, IndexError, ValueError):
        raise DeviceError("This is no sound file.") from None


def has_speech(sound: Sound) -> bool:
    return bool(get_speech_timestamps(_floats(sound)))


def _floats(sound: Sound) -> Any:
    return numpy.frombuffer(sound.pcm, "int16").astype("float32") / LOUDEST


def recogniser(config: EarsConfig, senses: Senses, progress: Progress) -> Whisper:
    folder = whisper_folder(config.model or DEFAULT, senses.folder, progress)
    return Whisper(folder, [*senses.voices], config.words)
