"""The one place that wires things: it lists the channels and features, and builds them.

Each name is a folder with a `channel.py` or a `feature.py`. That is imported late, so a webhook
loads no feature. The folder's `__init__.py` may declare `SETTINGS`. A feature that needs setting up
declares `is_on` there too, and the names of its `TOOLS`.
"""

import time
from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from lambda_function.coldstart.imports import without_collecting
from lambda_function.core import parsers, settings
from lambda_function.core.channel import Channel
from lambda_function.core.clock import GATEWAY_SECONDS, SAVING_SECONDS, Deadline
from lambda_function.core.component import Component
from lambda_function.core.errors import SettingsError
from lambda_function.core.jobs import Job
from lambda_function.core.message import Attempt, Erasure, Message, Role, Sender
from lambda_function.core.settings import Settings
from lambda_function.language.detection import Language
from lambda_function.language.phrases import reword
from lambda_function.services.queue import Queue
from lambda_function.services.secret import setting_values
from lambda_function.storage.collection import Storage

if TYPE_CHECKING:
    from lambda_function.conversation.agent import Agent
    from lambda_function.core.feature import Feature
    from lambda_function.core.turn import Sink, Turn
    from lambda_function.delivery.replies import Delivery

API = "api"  # It has the sessions whose ids name no other channel.
CHANNELS = ("slack", "line", "robot", API)
# Tools are offered to the model in this order.
FEATURES = (
    *("clock", "memory", "documents", "search", "pages", "head", "camera", "weather", "stocks"),
    *("wolfram", "reminders", "lists", "calendar", "notify", "people", "access", "link"),
    *("persona", "usage", "why", "feedback", "hooks", "code", "tasks", "plugins", "robot_tools"),
)
# Modules that only answer requests, which the worker never loads.
ROUTES = (
    *(f"channels.api.{name}" for name in ("chat", "sessions", "operations", "console.routes")),
    *(f"channels.api.{name}" for name in ("tokens", "openai_api", "mcp_server", "description")),
    "channels.api.console.queued",
    *("features.documents.routes", "features.head.routes", "features.calendar.routes"),
)
# These declare collections, as may each part's main module and its `store.py`.
DECLARING = (
    *("conversation.erase", "storage.access", "storage.collection", "storage.removal"),
    *("storage.people", "storage.sessions", "storage.traces", "storage.idempotency"),
    *(
        "storage.spaces",
        "storage.tokens",
        "features.plugins.sign_ins",
        "storage.usage",
        "storage.waiting",
    ),
)


@cache
def setting_groups() -> list[type]:
    folders = ["models", *(f"channels.{n}" for n in CHANNELS), *(f"features.{n}" for n in FEATURES)]
    packages = [import_module(f"lambda_function.{folder}") for folder in folders]
    return [package.SETTINGS for package in packages if hasattr(package, "SETTINGS")]


def parse_settings(values: Mapping[str, str]) -> Settings:
    parsed = settings.parse(values, setting_groups())
    for name, ids in {"OWNER_IDS": parsed.owner_ids, "ALLOWED_IDS": parsed.allowed_ids}.items():
        if {each.partition(":")[0] for each in ids} - ({*CHANNELS} - {API}):
            raise SettingsError(f"{name} {parsers.ABOUT_IDS}.")
    return parsed


@cache
def _component_in(module: str) -> type[Component]:
    with without_collecting():
        found = import_module(f"lambda_function.{module}")
    own = [e for e in vars(found).values() if getattr(e, "__module__", "") == found.__name__]
    [kind] = [each for each in own if isinstance(each, type) and issubclass(each, Component)]
    return kind


class App:
    """The bot for one invocation. Features and channels reach the layers above them through it."""

    def __init__(self, context: Any = None, waited: float | None = None) -> None:
        """`waited` is how many seconds API Gateway has been waiting for the answer."""
        self._context, self._started = context, time.monotonic()
        self._gateway = None if waited is None else Deadline.after(GATEWAY_SECONDS - waited)
        self._built: dict[str, Any] = {}
        self.origin = ""  # Where this invocation's request was sent, if it is one.
        self.attempt = Attempt()  # The one that began with this invocation.

    @cached_property
    def settings(self) -> Settings:
        parsed = parse_settings(setting_values())
        reword(parsed.sentences.answers if parsed.sentences else {})
        return parsed

    @cached_property
    def storage(self) -> Storage:
        return Storage(self.settings)

    @cached_property
    def channels(self) -> dict[str, Channel]:
        return {name: self.component(f"channels.{name}.channel") for name in CHANNELS}

    @property
    def public_url(self) -> str:
        """The API's function cannot be told its own address, as the API is made after it."""
        return self.settings.public_url or self.origin

    @property
    def api(self) -> Channel:
        return self.channels[API]

    @cached_property
    def features(self) -> "list[Feature]":
        """Those that are on. A turn loads no other."""
        return [self.component(f"features.{n}.feature") for n in FEATURES if n not in self._off]

    @cached_property
    def all_features(self) -> "list[Feature]":
        return [self.component(f"features.{name}.feature") for name in FEATURES]

    @property
    def absent_tools(self) -> list[str]:
        """The tools of the features that are off, whose names no other tool may take."""
        return [name for each in self._off.values() for name in getattr(each, "TOOLS", ())]

    @property
    def watch(self) -> "Sink | None":
        """Only a host that can stream has one. It takes what is to be sent before the response."""
        return getattr(self._context, "watch", None)

    @property
    def sink(self) -> "Sink | None":
        """The readers of `/chat` know only of steps that have ended."""
        if not (watch := self.watch):
            return None
        return lambda news: None if "tool" in news else watch(news)

    def component(self, module: str) -> Any:
        """Return the one component that a module defines."""
        if module not in self._built:
            self._built[module] = _component_in(module)(self)
        return self._built[module]

    def components(self) -> Iterator[Component]:
        """Yield them all, building each only when it is reached."""
        yield from (self.component(f"channels.{name}.channel") for name in CHANNELS)
        yield from map(self.component, ROUTES)
        yield from self.all_features

    @staticmethod
    @cache
    def load_collections() -> None:
        """Import each module that may declare a collection."""
        mains = [f"channels.{name}.channel" for name in CHANNELS]
        mains += [f"features.{name}.feature" for name in FEATURES]
        for name in [*DECLARING, *mains, *(f"{each.rpartition('.')[0]}.store" for each in mains)]:
            if find_spec(f"lambda_function.{name}"):
                import_module(f"lambda_function.{name}")

    def api_message(self, session_id: str, text: str = "", account: str = "") -> Message:
        """Make a message for work that a holder of the API's token has asked for."""
        return self.api.message(Sender(session_id=session_id, account=account), text, self.attempt)

    def channel_of(self, session_id: str) -> Channel:
        return next((each for each in self.channels.values() if each.owns(session_id)), self.api)

    def deadline(self, usual_seconds: float) -> Deadline:
        """Return when a turn must stop, to be saved and answered before Lambda's own time-out."""
        seconds = self.settings.turn_seconds or usual_seconds
        return self.time_left(self._started + seconds - time.monotonic())

    def time_left(self, at_most_seconds: float) -> Deadline:
        deadline = Deadline.after(at_most_seconds)
        if remaining_ms := getattr(self._context, "get_remaining_time_in_millis", None):
            if self._gateway:
                deadline = deadline.capped(self._gateway.seconds_left - SAVING_SECONDS)
            return deadline.capped(remaining_ms() / 1000 - SAVING_SECONDS)
        return deadline

    def granted_role(self, id: str) -> Role | None:
        """Return what an owner has decided of an account or a group, if anything."""
        from lambda_function.storage.access import Access

        return Access(self.storage).role_of(id)

    def home_groups_of(self, account: str) -> list[str]:
        """Return the home's groups in which an account has written."""
        from lambda_function.storage.spaces import Spaces

        return Spaces(self).written_in(account, Spaces(self).home_rooms()) if account else []

    def tell_owners(self, name: str, text: Callable[[Language], str]) -> None:
        from lambda_function.conversation.notices import Notices

        Notices(self).tell(name, text)

    def ask_for_upkeep(self) -> None:
        Queue(self.settings).send(Job.for_the_bot("upkeep"), own_group=True)

    def new_turn(self, message: Message, deadline: Deadline) -> "Turn":
        from lambda_function.conversation.turn import new_turn, recognise

        return recognise(new_turn(self, message, deadline))

    def agent(self, turn: "Turn") -> "Agent":
        from lambda_function.conversation.turn import new_agent

        return new_agent(turn)

    def delivery(self, job: Job, message: Message) -> "Delivery":
        from lambda_function.delivery.replies import Delivery

        return Delivery(self, job, message)

    def erase(self, erasure: Erasure, attempt: Attempt) -> None:
        """Erase messages, and all that came from them."""
        from lambda_function.conversation.erase import Plan, erase

        erase(self, Plan([erasure]), attempt)

    @cached_property
    def _off(self) -> dict[str, Any]:
        """Return the packages of the features that the settings leave off."""
        found = {name: import_module(f"lambda_function.features.{name}") for name in FEATURES}
        return {
            n: p for n, p in found.items() if hasattr(p, "is_on") and not p.is_on(self.settings)
        }
