"""One clock for everything that a turn waits on."""

import contextvars
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Self, TypeVar

# What a turn has, unless TURN_SECONDS is set.
REQUEST_SECONDS = 25
JOB_SECONDS = 120
GATEWAY_SECONDS = 29  # API Gateway gives up at 30, counting the function's start.
SAVING_SECONDS = 3  # Kept back from that, and from Lambda's own time-out.
DELIVERY_SECONDS = 45

T = TypeVar("T")

# One for each `Deadline.run` that the code is inside. It is set when its caller stops waiting.
_GIVEN_UP = contextvars.ContextVar[tuple[threading.Event, ...]]("given_up", default=())


@dataclass(frozen=True)
class Deadline:
    ends_at: float

    @classmethod
    def after(cls, seconds: float) -> Self:
        return cls(time.monotonic() + seconds)

    @property
    def seconds_left(self) -> float:
        return max(0.0, self.ends_at - time.monotonic())

    def capped(self, seconds: float) -> "Deadline":
        return Deadline(min(self.ends_at, time.monotonic() + seconds))

    def run(self, work: Callable[[], T]) -> T:
        """Return `work()`, or raise `TimeoutError` at the deadline and abandon it.

        A socket's time-out starts again with each byte, so it cannot stop a server that trickles.
        """
        if not self.seconds_left:
            raise TimeoutError
        outcome: Future[T] = Future()
        given_up = threading.Event()

        def attempt() -> None:
            _GIVEN_UP.set((*_GIVEN_UP.get(), given_up))
            try:
                outcome.set_result(work())
            except Exception as error:
                outcome.set_exception(error)

        threading.Thread(target=contextvars.copy_context().run, args=[attempt], daemon=True).start()
        try:
            return outcome.result(self.seconds_left)
        except TimeoutError:
            given_up.set()
            raise


def is_abandoned() -> bool:
    """Return whether this code runs on after a `Deadline.run` has given it up."""
    return any(each.is_set() for each in _GIVEN_UP.get())
