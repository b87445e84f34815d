"""Finds where someone begins and ends speaking."""

from collections import deque
from collections.abc import Callable

from device.voice.sound import FRAME_SECONDS, Sound

LONGEST_SECONDS = 30
FRAMES_BEFORE = 12  # Kept from before the voice was noticed.
FRAMES_TO_BEGIN = 3  # A knock or a click is shorter.
TO_BEGIN, TO_GO_ON = 0.5, 0.35  # Probabilities of speech.


class Utterances:
    def __init__(self, speech_in: Callable[[bytes], float], end_seconds: float) -> None:
        self._speech_in, self._end_seconds = speech_in, end_seconds
        self._before: deque[bytes] = deque(maxlen=FRAMES_BEFORE)
        self._frames: list[bytes] = []
        self._loud = self._quiet = 0  # Frames in a row.
        self._ignored = 0

    @property
    def has_begun(self) -> bool:
        return bool(self._frames)

    @property
    def quiet_seconds(self) -> float:
        return self._quiet * FRAME_SECONDS

    @property
    def so_far(self) -> Sound:
        return Sound(b"".join(self._frames))

    def feed(self, frame: bytes, *, is_held: bool = False) -> Sound | None:
        """Return the utterance that this frame ends. While a button `is_held`, no pause does."""
        is_speech = self._speech_in(frame) > (TO_GO_ON if self._frames else TO_BEGIN)
        is_speech, self._ignored = is_speech and not self._ignored, max(0, self._ignored - 1)
        self._loud, self._quiet = (self._loud + 1, 0) if is_speech else (0, self._quiet + 1)
        if not self._frames:
            self._before.append(frame)
            if self._loud >= FRAMES_TO_BEGIN:
                self._frames = [*self._before]
            return None
        self._frames.append(frame)
        is_over = not is_held and self.quiet_seconds >= self._end_seconds
        is_full = (len(self._frames) + 1) * FRAME_SECONDS > LONGEST_SECONDS
        return self.end() if is_over or is_full else None

    def after_wake_word(self) -> None:
        """Begin afresh. The word's own end is no utterance, though it may be the start of one."""
        self.end()
        self._ignored = FRAMES_BEFORE - FRAMES_TO_BEGIN

    def end(self) -> Sound | None:
        """Return what there is of an utterance, and begin afresh."""
        frames, self._frames, self._loud, self._quiet = self._frames, [], 0, 0
        self._before.clear()
        return Sound(b"".join(frames)) if frames else None
