"""What features and channels have in common. Each marks its methods with what they handle."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar, cast

from lambda_function.core.bot import Bot

T = TypeVar("T")


class SwitchedOffError(Exception):
    """A part is off. The text says what turns it on."""


class Component:
    def __init__(self, bot: Bot) -> None:
        self.bot, self.storage = bot, bot.storage

    def switches(self) -> list[tuple[str, str, bool]]:
        """Return each part's name, the setting that turns it on, and whether it is on."""
        return []


def settings_of(group: type[T]) -> T:
    """Declare a component's attribute that holds one group of the settings."""
    return cast(T, property(lambda component: component.bot.settings.of(group)))


@dataclass(frozen=True)
class Handler:
    """A decorator for a component's method. Each subclass is one kind of thing to handle."""

    name: str
    run: Callable[..., Any] = field(default=NotImplemented, kw_only=True)

    def __call__(self, method: T) -> T:
        vars(method).setdefault("handles", []).insert(0, self)
        return method

    @classmethod
    def among(cls, components: Iterable[Component]) -> dict[str, Self]:
        """Return the components' handlers of this kind by name, each with its method as `run`."""
        return {
            handler.name: replace(handler, run=getattr(component, name))
            for component in components
            for name, method in vars(type(component)).items()
            for handler in getattr(method, "handles", ())
            if isinstance(handler, cls)
        }


@dataclass(frozen=True)
class route(Handler):
    """Answers a request. Its name is a method and a regular expression, as in `GET /usage`."""

    needs_token: bool = True
    for_any_token: bool = False  # Otherwise it must be an owner's.
    takes: str = ""  # The fields of its body, or of a GET's query. `?` marks an optional one.

    @property
    def method(self) -> str:
        return self.name.split()[0]

    @property
    def path(self) -> str:
        return self.name.split()[1]


class on_job(Handler):
    """Takes a queued job of this kind, with the message that it was queued for."""


class diagnostic(Handler):
    """Takes a deadline and tells `kubifuri doctor` how a part is, or raises what names the cure."""
