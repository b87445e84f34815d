"""What the layers above do for a feature or a channel, which may not import them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:  # A webhook needs none of these.
    from lambda_function.core.channel import Channel
    from lambda_function.core.clock import Deadline
    from lambda_function.core.feature import Brief, Feature, Proposal
    from lambda_function.core.jobs import Job
    from lambda_function.core.message import Attempt, Erasure, Message, Role
    from lambda_function.core.reply import Reply
    from lambda_function.core.settings import Settings
    from lambda_function.core.turn import Sink, Turn
    from lambda_function.language.detection import Language
    from lambda_function.storage.collection import Storage


class Bot(Protocol):
    """The bot for one invocation. `app.App` is the implementation."""

    @property
    def settings(self) -> Settings: ...

    @property
    def storage(self) -> Storage: ...

    @property
    def channels(self) -> Mapping[str, Channel]: ...

    @property
    def features(self) -> Sequence[Feature]:
        """Those that are on. A turn loads no other."""

    @property
    def all_features(self) -> Sequence[Feature]: ...

    @property
    def absent_tools(self) -> Sequence[str]:
        """The tools of the features that are off, whose names no other tool may take."""

    @property
    def sink(self) -> Sink | None: ...

    @property
    def attempt(self) -> Attempt:
        """The attempt that began with this invocation."""

    def channel_of(self, session_id: str) -> Channel: ...

    def granted_role(self, id: str) -> Role | None:
        """Return what an owner has decided of an account or a group, if anything."""

    def tell_owners(self, name: str, text: Callable[[Language], str]) -> None:
        """Tell the owners something, once for each name."""

    def deadline(self, usual_seconds: float) -> Deadline:
        """Return when a turn must stop, to be saved and answered before Lambda's own time-out."""

    def time_left(self, at_most_seconds: float) -> Deadline: ...

    def new_turn(self, message: Message, deadline: Deadline) -> Turn: ...

    def propose(self, turn: Turn, brief: Brief | None = None) -> Proposal:
        """Ask the model once, and run no tool."""

    def false_claims(self, turn: Turn, text: str) -> str:
        """Return the sentences that report an action which none of the turn's steps bears out."""

    def reply(self, job: Job, message: Message) -> None:
        """Take a turn on a message, unless that has been done, and deliver the reply once."""

    def announce(self, job: Job, message: Message, reply: Reply | None) -> None:
        """Store and deliver a ready reply once. With None, only finish an earlier delivery."""

    def ask_for_upkeep(self) -> None:
        """Queue the job that makes lost schedules anew."""

    def erase(self, erasure: Erasure, attempt: Attempt) -> None:
        """Erase messages, and all that came from them."""

    def load_collections(self) -> None:
        """Import each module that may declare a collection."""
