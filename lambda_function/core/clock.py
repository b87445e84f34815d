"""Deadlines for all that a turn waits on, and time zones as a model or a person has named them."""

import contextvars
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from datetime import datetime
from typing import Self, TypeVar
from zoneinfo import ZoneInfo, available_timezones

from lambda_function.core import parsers
from lambda_function.core.errors import ToolError

# What a turn has, unless TURN_SECONDS is set.
REQUEST_SECONDS = 25
JOB_SECONDS = 120
GATEWAY_SECONDS = 29  # API Gateway gives up at 30, counting the function's start.
SAVING_SECONDS = 3  # Kept back from that, and from Lambda's own time-out.
DELIVERY_SECONDS = 45

T = TypeVar("T")

# One for each `Deadline.run` that the code is inside. It is set when its caller stops waiting.
_GIVEN_UP = contextvars.ContextVar[tuple[threading.Event, ...]]("given_up", default=())

# Only these are cities. US/Pacific and Etc/GMT+1 are not what they seem.
AREAS = ("Africa/", "America/", "Asia/", "Australia/", "Europe/", "Pacific/")


STOP = contextvars.ContextVar[threading.Event]("stop")  # Set in a turn that can be stopped.
STOP_SECONDS = 0.1  # So often, a wait looks at it.


@dataclass(frozen=True)
class Deadline:
    ends_at: float

    @classmethod
    def after(cls, seconds: float) -> Self:
        return cls(time.monotonic() + seconds)

    @property
    def seconds_left(self) -> float:
        """There are none once the person has stopped the turn."""
        return 0.0 if is_stopped() else max(0.0, self.ends_at - time.monotonic())

    def capped(self, seconds: float) -> "Deadline":
        return Deadline(min(self.ends_at, time.monotonic() + seconds))

    def share(self, fraction: float) -> "Deadline":
        """Return a deadline that has only this share of the time that is left."""
        return self.capped(fraction * self.seconds_left)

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
            while STOP.get(None) and self.seconds_left > STOP_SECONDS and not outcome.done():
                wait([outcome], STOP_SECONDS)
            return outcome.result(self.seconds_left)
        except TimeoutError:
            given_up.set()
            raise


def is_stopped() -> bool:
    return bool((stop := STOP.get(None)) and stop.is_set())


def is_abandoned() -> bool:
    """Return whether this code runs on after a `Deadline.run` has given it up."""
    return any(each.is_set() for each in _GIVEN_UP.get())


def city_of(zone: str) -> str:
    return zone.rpartition("/")[2].replace("_", " ")


def zones_of(city: str) -> list[str]:
    ending = "/" + city.lower().replace(" ", "_")
    return [z for z in available_timezones() if z.lower().endswith(ending) and z.startswith(AREAS)]


def now_in(timezone: str) -> datetime:
    try:
        return datetime.now(ZoneInfo(parsers.timezone(timezone)))
    except ValueError:
        raise ToolError("Unknown time zone. Use an IANA name such as Europe/Paris.") from None
