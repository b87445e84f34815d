"""The one place that wires things: it lists the channels and features, and builds them.

Each name is a folder, whose `__init__.py` may declare `SETTINGS`. Its `channel.py` or `feature.py`
names its class as `CHANNEL` or `FEATURE`. It is imported late, so a webhook loads no feature.
A feature that needs setting up declares `is_on` there too, and the names of its `TOOLS`.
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
from lambda_function.core.clock import GATEWAY_SECONDS, JOB_SECONDS, SAVING_SECONDS, Deadline
from lambda_function.core.component import Component
from lambda_function.core.errors import SettingsError
from lambda_function.core.gateway import Event, Response
from lambda_function.core.jobs import Job
from lambda_function.core.message import Attempt, Erasure, Message, Role, Sender
from lambda_function.core.settings import Settings
from lambda_function.language.detection import Language
from lambda_function.language.phrases import reword
from lambda_function.services.queue import Queue
from lambda_function.services.secret import setting_values
from lambda_function.storage.collection import Storage

if TYPE_CHECKING:
    from lambda_function.conversation.turn import Conversation
    from lambda_function.core.feature import Brief, Feature, Proposal
    from lambda_function.core.reply import Reply
    from lambda_function.core.turn import Sink, Turn
    from lambda_function.delivery.replies import Replies

# These declare collections, as may each part's main module and its `store.py`.
DECLARING = (
    *("conversation.erase", "storage.access", "storage.collection", "storage.removal"),
    *("storage.people", "storage.sessions", "storage.traces", "storage.idempotency"),
    *("storage.usage", "storage.waiting"),
)
API = "api"  # It has the sessions whose ids name no other channel.
CHANNELS = (
    "slack",
    "line",
    "robot",
    API,
)
# Tools are offered to the model in this order.
FEATURES = (
    "clock",
    "memory",
    "documents",
    "search",
    "pages",
    "head",
    "camera",
    "weather",
    "stocks",
    "wolfram",
    "reminders",
    "notify",
    "people",
    "access",
    "link",
    "persona",
    "usage",
    "why",
    "code",
    "tasks",
    "plugins",
    "robot_tools",
)


@cache
def setting_groups() -> list[type]:
    folders = ["models", *(f"channels.{n}" for n in CHANNELS), *(f"features.{n}" for n in FEATURES)]
    packages = [import_module(f"lambda_function.{folder}") for folder in folders]
    return [package.SETTINGS for package in packages if hasattr(package, "SETTINGS")]


@cache
def load_collections() -> None:
    """Import each module that may declare a collection."""
    mains = [f"channels.{name}.channel" for name in CHANNELS]
    mains += [f"features.{name}.feature" for name in FEATURES]
    stores = [f"{each.rpartition('.')[0]}.store" for each in mains]
    for name in [*DECLARING, *mains, *(s for s in stores if find_spec(f"lambda_function.{s}"))]:
        import_module(f"lambda_function.{name}")


def parse_settings(values: Mapping[str, str]) -> Settings:
    parsed = settings.parse(values, setting_groups())
    for name, ids in {"OWNER_IDS": parsed.owner_ids, "ALLOWED_IDS": parsed.allowed_ids}.items():
        if {each.partition(":")[0] for each in ids} - ({*CHANNELS} - {API}):
            raise SettingsError(f"{name} {parsers.ABOUT_IDS}.")
    return parsed


class App:
    """The bot for one invocation. `core.bot.Bot` says what each method is for."""

    def __init__(self, context: Any = None, waited: float | None = None) -> None:
        """`waited` is how many seconds API Gateway has been waiting for the answer."""
        self._context, self._started = context, time.monotonic()
        self._gateway = None if waited is None else Deadline.after(GATEWAY_SECONDS - waited)
        self._built: dict[str, Any] = {}
        self.attempt = Attempt()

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
        return {name: self._channel(name) for name in CHANNELS}

    @cached_property
    def features(self) -> "list[Feature]":
        return [self._feature(name) for name in FEATURES if name not in self._off]

    @cached_property
    def all_features(self) -> "list[Feature]":
        return [self._feature(name) for name in FEATURES]

    @property
    def absent_tools(self) -> list[str]:
        return [name for each in self._off.values() for name in getattr(each, "TOOLS", ())]

    @property
    def sink(self) -> "Sink | None":
        """Only a host that can stream has one. Its readers know only of steps that have ended."""
        watch = getattr(self._context, "watch", None)
        return watch and (lambda news: None if "tool" in news else watch(news))

    def components(self) -> Iterator[Component]:
        """Yield each channel and then each feature, building it only when it is reached."""
        yield from map(self._channel, CHANNELS)
        yield from self.all_features

    def channel_of(self, session_id: str) -> Channel:
        return next((c for c in self.channels.values() if c.owns(session_id)), self.channels[API])

    def granted_role(self, id: str) -> Role | None:
        from lambda_function.storage.access import Access

        return Access(self.storage).role_of(id)

    def tell_owners(self, name: str, text: Callable[[Language], str]) -> None:
        from lambda_function.conversation.notices import Notices

        Notices(self).tell(name, text)

    def deadline(self, usual_seconds: float) -> Deadline:
        seconds = self.settings.turn_seconds or usual_seconds
        return self.time_left(self._started + seconds - time.monotonic())

    def time_left(self, at_most_seconds: float) -> Deadline:
        deadline = Deadline.after(at_most_seconds)
        if remaining_ms := getattr(self._context, "get_remaining_time_in_millis", None):
            if self._gateway:
                deadline = deadline.capped(self._gateway.seconds_left - SAVING_SECONDS)
            return deadline.capped(remaining_ms() / 1000 - SAVING_SECONDS)
        return deadline

    def work(self, event: Event) -> Response:
        with without_collecting():
            from lambda_function.delivery.worker import Worker

        return Worker(self, self.storage).work(event)

    def ask_for_upkeep(self) -> None:
        Queue(self.settings).send(Job.for_the_bot("upkeep"), own_group=True)

    def hear(self, robot: object, event: Event) -> None:
        """Take an event that the IoT rule has brought."""
        room: Any = self._channel("robot")
        room.receive(robot, event)

    def invoke(self, event: Event) -> Response:
        """Answer a direct event, `{session_id, prompt}`."""
        with without_collecting():
            from lambda_function.channels.api.chat import Chat

        return Chat(self, self.storage, self._channel(API)).direct(event)

    def new_turn(self, message: Message, deadline: Deadline) -> "Turn":
        return self._conversation.recognise(self._conversation.new_turn(message, deadline))

    def propose(self, turn: "Turn", brief: "Brief | None" = None) -> "Proposal":
        return self._conversation.agent(turn).propose(brief)

    def warm(self, session_id: str) -> None:
        """Prepare a guided model for the session's next message."""
        message = self._channel(API).message(Sender(session_id=session_id), "Hi", self.attempt)
        self._conversation.agent(self.new_turn(message, self.deadline(JOB_SECONDS))).warm()

    def false_claims(self, turn: "Turn", text: str) -> str:
        from lambda_function.conversation.reply_check import ClaimCheck

        return ClaimCheck(turn, [], has_more=False).false_claims(text)

    def reply(self, job: Job, message: Message) -> None:
        self._replies.reply(job, message)

    def announce(self, job: Job, message: Message, reply: "Reply | None") -> None:
        self._replies.announce(job, message, reply)

    def erase(self, erasure: Erasure, attempt: Attempt) -> None:
        from lambda_function.conversation.erase import Plan, erase

        erase(self, Plan([erasure]), attempt)

    def load_collections(self) -> None:
        load_collections()

    @cached_property
    def _conversation(self) -> "Conversation":
        from lambda_function.conversation.turn import Conversation

        return Conversation(self)

    @cached_property
    def _replies(self) -> "Replies":
        from lambda_function.delivery.replies import Replies

        return Replies(self, self.storage)

    @cached_property
    def _off(self) -> dict[str, Any]:
        """Return the packages of the features that the settings leave off."""
        found = {name: import_module(f"lambda_function.features.{name}") for name in FEATURES}
        return {
            name: package
            for name, package in found.items()
            if hasattr(package, "is_on") and not package.is_on(self.settings)
        }

    def _channel(self, name: str) -> Channel:
        channel: Channel = self._build(f"channels.{name}.channel")
        return channel

    def _feature(self, name: str) -> "Feature":
        feature: Feature = self._build(f"features.{name}.feature")
        return feature

    def _build(self, module: str) -> Any:
        if module not in self._built:
            with without_collecting():
                found = import_module(f"lambda_function.{module}")
            self._built[module] = getattr(found, module.rpartition(".")[2].upper())(self)
        return self._built[module]
