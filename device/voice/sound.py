"""Sound as plain bytes, and the robot's own chimes."""

import io
import math
import wave
from array import array
from dataclasses import dataclass
from typing import Any, Self

HEARING_RATE = 16_000
RATES = range(4_000, 384_001)
FRAME_SAMPLES = 512
FRAME_SECONDS = FRAME_SAMPLES / HEARING_RATE
LOUDEST = 32_767
NOTE_SECONDS = 0.07
CHIMES = {  # In hertz.
    "listening": (660, 990),
    "thinking": (520,),
    "failed": (330, 260, 200),
    "timer": (1320, 990, 1320, 0) * 2,
}


@dataclass(frozen=True)
class Sound:
    """One channel of 16-bit samples."""

    pcm: bytes
    rate: int = HEARING_RATE

    @property
    def seconds(self) -> float:
        return len(self.pcm) / 2 / self.rate

    @classmethod
    def of_floats(cls, samples: Any, rate: int) -> Self:
        """Take a numpy array whose values run from -1 to 1."""
        return cls((samples.ravel().clip(-1, 1) * LOUDEST).astype("int16").tobytes(), rate)

    @classmethod
    def of_wav(cls, data: bytes) -> Self:
        """Take the first channel, or raise `wave.Error`."""
        try:
            with wave.open(io.BytesIO(data)) as file:
                form, pcm = file.getparams(), file.readframes(file.getnframes())
        except (EOFError, RuntimeError):
            raise wave.Error("its header is damaged") from None
        if form.sampwidth != 2 or form.framerate not in RATES:
            raise wave.Error("it must have 16-bit samples, at a usual rate")
        samples = array("h", pcm[: len(pcm) // 2 * 2])  # It may be cut off in mid-sample.
        return cls(samples[:: form.nchannels].tobytes(), form.framerate)

    def wav(self) -> bytes:
        with wave.open(data := io.BytesIO(), "wb") as file:
            file.setparams((1, 2, self.rate, 0, "NONE", ""))
            file.writeframes(self.pcm)
        return data.getvalue()


def chime(name: str) -> Sound:
    length = int(NOTE_SECONDS * HEARING_RATE)
    swell = [LOUDEST / 5 * math.sin(math.pi * n / length) for n in range(length)]
    samples = (
        int(level * math.sin(math.tau * hertz * n / HEARING_RATE))
        for hertz in CHIMES[name]
        for n, level in enumerate(swell)
    )
    return Sound(array("h", samples).tobytes())
