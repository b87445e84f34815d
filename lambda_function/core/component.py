"""What features and channels have in common: routes, checks, and settings that switch them on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from lambda_function.core.clock import Deadline
from lambda_function.core.gateway import Request, Response
from lambda_function.core.jobs import Job
from lambda_function.core.message import Attempt

if TYPE_CHECKING:
    from lambda_function.core.bot import Bot

# Says how a part is, or raises `SwitchedOffError` or a `BotError` that names the cure.
Check = Callable[[Deadline], str]


class SwitchedOffError(Exception):
    """A part is off. The text says what turns it on."""


@dataclass(frozen=True)
class Route:
    method: str
    path: str  # A regular expression.
    handle: Callable[[Request], Response]
    needs_token: bool = True


class Component:
    def __init__(self, bot: "Bot") -> None:
        self.bot, self.storage = bot, bot.storage

    def routes(self) -> list[Route]:
        return []

    def jobs(self) -> dict[str, Callable[[Job, Attempt], None]]:
        """Return what the worker does with each of its kinds of job."""
        return {}

    def checks(self) -> dict[str, Check]:
        """Return what `kubifuri doctor` tries, by name."""
        return {}

    def switches(self) -> list[tuple[str, str, bool]]:
        """Return each part's name, the setting that turns it on, and whether it is on."""
        return []
