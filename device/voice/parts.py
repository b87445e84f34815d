"""Puts ears and a voice together, on this computer's sound card."""

import subprocess
import sys
import threading
from collections.abc import Callable
from dataclasses import replace

from device.errors import DeviceError
from device.voice import packages
from device.voice.config import EarsConfig, Senses
from device.voice.dialogue import Dialogue, Send
from device.voice.ears import Detectors, Ears
from device.voice.engines import Progress, Transcript, open_recogniser, open_voices
from device.voice.sound import Sound
from device.voice.transcripts import tidied

PROBE = """import sys, sounddevice
sounddevice.check_output_settings(sys.argv[1] or None, 1, samplerate=48_000)
[sounddevice.check_input_settings(each or None, 1, samplerate=48_000) for each in sys.argv[2:]]"""


def install(senses: Senses, progress: Progress) -> None:
    """Install the chosen engines, and fetch their models."""
    packages.install(packages.for_all(senses))
    open_voices(senses, progress)
    if senses.ears:
        open_recogniser(senses, senses.ears, progress)


def require_packages(senses: Senses) -> None:
    if missing := packages.missing(packages.for_all(senses)):
        raise DeviceError(f"{missing[0]} is not installed. Run `python -m device install`.")


def has_sound_devices(senses: Senses) -> bool:
    """Ask another process, since PortAudio never sees what is plugged in after its start."""
    names = [senses.speaker, *([senses.ears.microphone] if senses.ears else [])]
    return not subprocess.run([sys.executable, "-c", PROBE, *names], capture_output=True).returncode


def transcriber(
    senses: Senses, ears: EarsConfig, progress: Progress
) -> Callable[[Sound], Transcript]:
    recogniser = open_recogniser(senses, ears, progress)
    return lambda sound: tidied(recogniser.transcribe(sound), [*senses.voices])


def with_names(ears: EarsConfig, robot: str) -> EarsConfig:
    return replace(ears, names=(robot, *ears.names)) if ears.wake == "name" else ears


class Parts:
    def __init__(self, senses: Senses, robot: str, send: Send, progress: Progress) -> None:
        require_packages(senses)
        from device.voice.hardware import SoundCard

        voices = open_voices(senses, progress)
        transcribe = senses.ears and transcriber(senses, senses.ears, progress)
        chosen = None
        if (config := senses.ears) and transcribe:
            from device.voice import detectors

            chosen = Detectors(
                detectors.wake_word_in(config, senses.folder),
                detectors.speech_detector(),
                detectors.button(config),
                transcribe,
            )
        self._card = SoundCard(senses)  # Last, so that no failure leaves it open.
        self.dialogue = Dialogue(voices, self._card, send)
        self.ears = config and chosen and Ears(with_names(config, robot), chosen, self.dialogue)
        self.dialogue.rehearse()

    def listen(self, on_failure: Callable[[Exception], None]) -> None:
        """Begin, in the background."""

        def work() -> None:
            try:
                self._feed(self.ears) if self.ears else self._card.watch()
            except Exception as error:
                on_failure(error)

        threading.Thread(target=work, daemon=True).start()

    def _feed(self, ears: Ears) -> None:
        from device.voice.detectors import without_echo

        for frame, raw in without_echo(self._card):
            ears.feed(frame, raw)

    def close(self) -> None:
        self._card.close()
