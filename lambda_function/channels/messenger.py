"""What the worker needs from Slack or LINE, and the calling that the two share."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

from lambda_function.core import parsers as forms
from lambda_function.core.deadline import Deadline
from lambda_function.core.errors import BotError
from lambda_function.core.language import Language
from lambda_function.services.http import Reply

COURTESY_SECONDS = 2  # For calls that a turn can do without.
TRIES = 3


class UndeliverableError(BotError):
    """The service said no, and would say it again."""

    code = "undeliverable"


class TryLaterError(BotError):
    code = "delivery_delayed"
    status = 503


@dataclass(frozen=True)
class Profile:
    name: str = ""
    language: Language = "en"
    timezone: str = ""

    @classmethod
    def of(cls, name: object, locale: object, zone: object = "") -> "Profile":
        languages: dict[str, Language] = {"ja": "ja", "zh": "zh-TW"}
        try:
            timezone = forms.timezone(str(zone))
        except ValueError:
            timezone = ""
        short_name = " ".join(str(name or "").split())[:40]
        return cls(short_name, languages.get(str(locale)[:2], "en"), timezone)


class Messenger(Protocol):
    """One job's line to its chat."""

    def working(self) -> AbstractContextManager[None]:
        """Show that an answer is on its way."""

    def profile(self) -> Profile: ...

    def picture(self, reference: str, deadline: Deadline) -> bytes: ...

    def parts(self, markdown: str) -> list[list[str]]:
        """The texts to send, grouped by call."""

    def send(self, texts: list[str], *, first: bool, key: str, deadline: Deadline) -> None:
        """`key` is the same whenever this part is sent again."""


def persist(call: Callable[[], Reply], deadline: Deadline) -> Reply:
    """Call until the reply is neither a rate limit nor a server's fault."""
    faults = 0
    while True:
        try:
            reply = call()
        except BotError:
            reply = Reply(503, {}, b"")
        # LINE gives 429 for a spent quota too, and waiting does not cure that.
        if reply.status < 500 and (reply.status != 429 or b"monthly limit" in reply.body):
            return reply
        asked = reply.headers.get("retry-after", "")
        faults += not asked.isdigit()
        pause = max(0.1, int(asked)) if asked.isdigit() else 0.2 * 2**faults
        if faults == TRIES or pause >= deadline.seconds_left:
            raise TryLaterError(f"The chat service is unavailable (HTTP {reply.status}).")
        time.sleep(pause)
