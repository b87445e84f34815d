"""What every route needs from the invocation: the settings, and the time that is left."""

import time
from functools import cached_property
from typing import Any

from lambda_function.core.deadline import Deadline
from lambda_function.core.messages import Outlet
from lambda_function.core.settings import Settings
from lambda_function.services.secret import load_settings

SAVING_SECONDS = 3


class Invocation:
    def __init__(self, context: Any) -> None:
        self._started = time.monotonic()
        self._context = context
        self.request_id: str | None = getattr(context, "aws_request_id", None)

    @cached_property
    def settings(self) -> Settings:
        return load_settings()

    @property
    def outlet(self) -> Outlet:
        """A host that can stream gives its context a `watch`. Lambda's has none."""
        return Outlet(self._push, getattr(self._context, "watch", None))

    def _push(self, chat: str, markdown: str, key: str, deadline: Deadline) -> None:
        from lambda_function.channels.outgoing import push  # Few turns need it.

        push(self.settings, chat, markdown, key, deadline)

    def deadline(self, usual_seconds: float) -> Deadline:
        """When a turn must stop, to be saved and answered before Lambda's own time-out."""
        seconds = self.settings.turn_seconds or usual_seconds
        return self.time_left(self._started + seconds - time.monotonic())

    def time_left(self, at_most_seconds: float) -> Deadline:
        deadline = Deadline.after(at_most_seconds)
        if remaining_ms := getattr(self._context, "get_remaining_time_in_millis", None):
            return deadline.capped(remaining_ms() / 1000 - SAVING_SECONDS)
        return deadline
