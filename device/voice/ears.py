"""Decides which sound is meant for the robot. Nothing else is recognised by a server, or kept."""

import logging
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from enum import Enum, auto

from device.voice import words
from device.voice.config import EarsConfig
from device.voice.dialogue import Dialogue
from device.voice.engines import EngineError, Transcript
from device.voice.sound import FRAME_SECONDS, Sound
from device.voice.utterances import Utterances

WAIT_SECONDS = 6  # For speech to begin, after the wake word.
ECHO_SECONDS = 0.25  # Of quiet, before it listens again after its own voice.
SAME_WORD_SECONDS = 1.5  # One wake word may be found in each form of the sound.
EARLY_SECONDS = 0.2  # Of quiet. Recognition begins then, in case the person has finished.
MOST_FOLLOW_UPS = 5  # In a row, or a television could keep it talking.
MOST_PAUSES = 2  # For talk that was not meant for it, in one answer. It may be its own echo.

log = logging.getLogger(__name__)


class Why(Enum):
    """Why an utterance is recognised."""

    ADDRESSED = auto()
    OVERHEARD = auto()  # It may begin with the robot's name.
    TALKED_OVER = auto()  # It may be "stop".


@dataclass(frozen=True)
class Detectors:
    wake_word_in: Callable[[bytes, bytes], bool]  # A frame without its echo, and with it.
    speech_in: Callable[[bytes], float]
    is_pressed: Callable[[], bool]
    transcribe: Callable[[Sound], Transcript]


class Ears:
    """Its clock is the microphone's: all of its state changes in `feed`, on one thread."""

    def __init__(self, config: EarsConfig, detectors: Detectors, dialogue: Dialogue) -> None:
        self._config, self._detectors, self._dialogue = config, detectors, dialogue
        self._mouth, self._chime = dialogue.mouth, dialogue.speaker.chime
        self._utterances = Utterances(detectors.speech_in, config.end_seconds)
        self._recognition = ThreadPoolExecutor(1)
        self._pending: list[tuple[Why, str, Future[Transcript]]] = []
        self._early: Future[Transcript] | None = None  # Of all that has been said so far.
        self._follow_ups = 0
        self._since_woken = SAME_WORD_SECONDS
        self._window = 0.0  # Seconds in which speech is taken as addressed to it.
        self._why: Why | None = None  # Of the utterance that is under way.
        self._talked_over = ""  # The sentence that it was saying then.
        self._was_pressed = self._has_cut = self._is_settling = False
        self._pauses: Counter[str] = Counter()  # By answer.

    @property
    def is_listening(self) -> bool:
        return self._window > 0 or self._why is Why.ADDRESSED

    def feed(self, frame: bytes, raw: bytes = b"") -> None:
        is_pressed = self._detectors.is_pressed()
        self._since_woken += FRAME_SECONDS
        is_woken = (
            self._detectors.wake_word_in(frame, raw) and self._since_woken > SAME_WORD_SECONDS
        )
        if is_woken or (is_pressed and not self._was_pressed):
            self._wake()
        elif self._was_pressed and not is_pressed and self._why:
            self._recognise(self._utterances.end())
        elif self._wants_speech():
            self._follow(frame, is_pressed)
        self._was_pressed = is_pressed
        while self._pending and self._pending[0][2].done():
            self._take(*self._pending.pop(0))
        reasons = {self._why, *(why for why, *_ in self._pending)}
        if self._window > 0 or reasons & {Why.ADDRESSED, Why.TALKED_OVER}:
            self._mouth.go.clear()
        else:
            self._mouth.go.set()

    def _wake(self) -> None:
        self._has_cut, self._since_woken = self._mouth.answering is not None, 0
        if self._has_cut:
            self._mouth.hush()
        self._utterances.after_wake_word()
        self._why, self._window, self._is_settling = None, WAIT_SECONDS, False
        self._early = None
        self._follow_ups = 0
        self._chime("listening")

    def _wants_speech(self) -> bool:
        if self._dialogue.expects_more.is_set():
            self._dialogue.expects_more.clear()
            self._follow_ups += 1
            if not self.is_listening and self._follow_ups <= MOST_FOLLOW_UPS:
                self._utterances.end()
                self._why, self._window = None, self._config.follow_up_seconds
                self._is_settling, self._has_cut = True, False
        return bool(self._window > 0 or self._why or self._config.names or self._may_be_stopped())

    def _may_be_stopped(self) -> bool:
        """A server is sent the room's talk only during an answer that someone asked for."""
        is_private = self._config.is_built_in or self._dialogue.is_waiting
        sentence = self._mouth.answering
        return sentence is not None and is_private and self._pauses[sentence.answer] < MOST_PAUSES

    def _follow(self, frame: bytes, is_pressed: bool) -> None:
        utterance = self._utterances.feed(frame, is_held=is_pressed)
        if self._is_settling:
            self._is_settling = self._utterances.quiet_seconds < ECHO_SECONDS
            if self._utterances.has_begun:
                self._utterances.end()
        elif self._utterances.has_begun and not self._why:
            self._begin()
        elif self._why is Why.OVERHEARD and self._mouth.sentence:  # Its own voice is in it now.
            self._why = None
            self._utterances.end()
        elif utterance:
            self._recognise(utterance)
        elif self._why is Why.ADDRESSED and self._config.is_built_in:
            self._recognise_early()
        self._window -= 0 if is_pressed else FRAME_SECONDS
        self._is_settling &= self._window > 0

    def _begin(self) -> None:
        if self._window > 0:
            self._why, self._window = Why.ADDRESSED, 0
        elif not (sentence := self._mouth.answering):
            self._why = Why.OVERHEARD if self._config.names else None
        elif self._may_be_stopped():
            self._why, self._talked_over = Why.TALKED_OVER, sentence.text
            self._pauses = Counter({sentence.answer: self._pauses[sentence.answer] + 1})
        if not self._why:
            self._utterances.end()

    def _recognise_early(self) -> None:
        if self._early and not self._utterances.quiet_seconds:  # They have gone on.
            self._early.cancel()
            self._early = None
        elif not self._early and self._utterances.quiet_seconds >= EARLY_SECONDS:
            self._early = self._recognition.submit(
                self._detectors.transcribe, self._utterances.so_far
            )

    def _recognise(self, utterance: Sound | None) -> None:
        why, early, self._why, self._early = self._why, self._early, None, None
        is_behind = why is Why.OVERHEARD and len(self._pending) > 1  # As with a television on.
        if why and utterance and not is_behind:
            if why is Why.ADDRESSED:
                self._chime("thinking")
            coming = early or self._recognition.submit(self._detectors.transcribe, utterance)
            talked_over = self._talked_over if why is Why.TALKED_OVER else ""
            self._pending.append((why, talked_over, coming))

    def _take(self, why: Why, own_words: str, coming: "Future[Transcript]") -> None:
        try:
            transcript = coming.result()
        except EngineError as error:
            log.warning("%s", error)
            if why is Why.ADDRESSED:
                self._dialogue.apologise("offline")
            return
        text = "" if words.is_part_of(transcript.text, own_words) else transcript.text
        request = words.after_name(text, self._config.names)
        is_stop = words.is_stop(request or text)
        if why is Why.TALKED_OVER:
            self._has_cut = is_stop or request is not None
            if self._has_cut:
                self._mouth.hush()
        elif why is Why.OVERHEARD:
            self._has_cut = False
        if request is not None:
            self._follow_ups = 0
        if request == "":
            self._called()
        elif (said := request or (text if why is Why.ADDRESSED else "")) and not (
            is_stop and self._has_cut
        ):
            if why is not Why.ADDRESSED:
                self._chime("thinking")
            arguments = said, transcript.language, transcript.is_sure
            threading.Thread(target=self._dialogue.tell, args=arguments, daemon=True).start()

    def _called(self) -> None:
        """Its name was said alone. The request may have begun while that was recognised."""
        if self._pending:
            self._pending[0] = (Why.ADDRESSED, "", self._pending[0][2])
        elif self._why:
            self._why = Why.ADDRESSED
        else:
            self._window = WAIT_SECONDS
            self._chime("listening")
