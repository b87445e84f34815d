"""This computer's microphone and speaker."""

import queue
import threading
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy
import soxr

from device.errors import DeviceError, SoundDeviceError
from device.voice.config import Senses
from device.voice.sound import FRAME_SAMPLES, HEARING_RATE, LOUDEST, Sound, chime

try:
    import sounddevice
except OSError:
    raise DeviceError("PortAudio is missing: run `sudo apt install libportaudio2`.") from None

RATE = 48_000  # The one that nearly every device has.
BLOCK = FRAME_SAMPLES * RATE // HEARING_RATE
LATENCY_SECONDS = 0.064
DEAD_SECONDS = 5
KEPT_BLOCKS = 100
PLAYED_BLOCKS = 4  # If more waited for their frames, an echo would come before its cause.
GONE = "The sound device has stopped. Is it still plugged in?"


@dataclass
class _Track:
    samples: Any
    stop: threading.Event | None = None
    go: threading.Event | None = None
    played: int = 0

    def next(self) -> Any:
        if (self.stop and self.stop.is_set()) or (self.go and not self.go.is_set()):
            return self.samples[:0]
        block = self.samples[self.played : self.played + BLOCK]
        self.played += len(block)
        return block


class SoundCard:
    def __init__(self, senses: Senses) -> None:
        self._tracks: dict[str, _Track] = {}
        self._played: deque[Any] = deque(maxlen=PLAYED_BLOCKS)
        self._recorded: queue.Queue[Any] = queue.Queue(KEPT_BLOCKS)
        self._ticked, self._ticked_at = threading.Event(), time.monotonic()
        options: dict[str, Any] = {
            "samplerate": RATE,
            "blocksize": BLOCK,
            "latency": LATENCY_SECONDS,
        }
        options |= {"channels": 1, "dtype": "int16"}
        self._streams: list[Any] = []
        try:
            # Two streams: in one, each hiccup of the speaker would delay the microphone for good.
            if ears := senses.ears:
                device = ears.microphone or None
                self._streams += [
                    sounddevice.InputStream(device=device, callback=self._in, **options)
                ]
            device = senses.speaker or None
            self._streams += [
                sounddevice.OutputStream(device=device, callback=self._out, **options)
            ]
            for stream in self._streams:
                stream.start()
        except (sounddevice.PortAudioError, ValueError) as error:
            self.close()
            there = ", ".join(each["name"] for each in sounddevice.query_devices()) or "none"
            raise SoundDeviceError(
                f"The microphone or the speaker cannot be opened: {error}. Plug it in, close what"
                f" else uses it, or give part of its name in robot.toml. The devices are: {there}."
            ) from None

    def play(self, sound: Sound, stop: threading.Event, go: threading.Event) -> float:
        track = self._tracks["speech"] = _Track(_samples(sound), stop, go)
        while track.played < len(track.samples) and not stop.is_set():
            self._ticked.clear()
            if not self._ticked.wait(DEAD_SECONDS):
                raise SoundDeviceError(GONE)
        return track.played / len(track.samples) if sound.pcm else 1

    def chime(self, name: str) -> None:
        self._tracks["chime"] = _Track(_samples(chime(name)))

    def frames(self) -> Iterator[tuple[Any, Any]]:
        """Yield each frame from the microphone, with what the speaker was given meanwhile."""
        lower = soxr.ResampleStream(RATE, HEARING_RATE, 2, "int16", "MQ")
        kept = numpy.zeros((0, 2), "int16")
        while True:
            try:
                block = self._recorded.get(timeout=DEAD_SECONDS)
            except queue.Empty:
                raise SoundDeviceError(GONE) from None
            if time.monotonic() > self._ticked_at + DEAD_SECONDS:
                raise SoundDeviceError(GONE)
            kept = numpy.concatenate([kept, lower.resample_chunk(block)])
            while len(kept) >= FRAME_SAMPLES:
                frame, kept = kept[:FRAME_SAMPLES], kept[FRAME_SAMPLES:]
                yield frame[:, 0].copy(), frame[:, 1].copy()

    def watch(self) -> None:
        """Wait until the device stops, and raise then."""
        while time.monotonic() < self._ticked_at + DEAD_SECONDS:
            time.sleep(1)
        raise SoundDeviceError(GONE)

    def close(self) -> None:
        for stream in self._streams:
            stream.close()

    def _out(self, output: Any, *_: object) -> None:
        mixed = numpy.zeros(BLOCK, "int32")
        for track in [*self._tracks.values()]:
            block = track.next()
            mixed[: len(block)] += block
        output[:, 0] = mixed.clip(-LOUDEST, LOUDEST)
        self._played.append(output.copy())
        self._ticked_at = time.monotonic()
        self._ticked.set()

    def _in(self, heard: Any, *_: object) -> None:
        played = self._played.popleft() if self._played else numpy.zeros_like(heard)
        if not self._recorded.full():
            self._recorded.put(numpy.hstack([heard, played]))


def _samples(sound: Sound) -> Any:
    return soxr.resample(numpy.frombuffer(sound.pcm, "int16"), sound.rate, RATE)
