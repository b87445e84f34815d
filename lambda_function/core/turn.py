"""A turn and its tools: all that a feature is handed while it answers a message."""

import inspect
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from lambda_function.core.bot import Bot
from lambda_function.core.change import Action, Approval, Change, ToolResult
from lambda_function.core.clock import Deadline, city_of
from lambda_function.core.entries import Entry
from lambda_function.core.errors import BotError, ExplainedError, Question
from lambda_function.core.message import Asker, Chat, File, Message, Person, Photo
from lambda_function.core.reply import Button, ModelCall, Reply, Step, Usage
from lambda_function.core.text import folded
from lambda_function.language import templates
from lambda_function.language.detection import Language
from lambda_function.language.grammar import without_questions
from lambda_function.language.phrases import has_a_phrase, say
from lambda_function.language.ranking import keywords, shared_keywords

if TYPE_CHECKING:
    from lambda_function.conversation.toolbox import Toolbox
    from lambda_function.core.feature import Feature
    from lambda_function.core.settings import Settings
    from lambda_function.storage.collection import Storage

Arguments = dict[str, Any]
Slots = dict[str, Any]  # What a sentence template has read from a message.
Caller = Literal["model", "code", "person"]
# Told of each `{"tool": …}` that starts, its `{"step": …}`, and the checked `{"text": …}` so far.
Sink = Callable[[dict[str, Any]], None]

MAX_RESULT_CHARACTERS = 8_000
SHORT_ID = 12
OWN_SHARE = 0.66
NO_RESULT = "The tool ran, and returned nothing."
UNREADABLE = "unreadable_arguments"  # The one argument of a call whose JSON was broken.

T = TypeVar("T")


@dataclass
class Turn:
    bot: Bot
    id: str  # The same each time that the message is tried.
    message: Message
    deadline: Deadline
    language: Language
    timezone: str
    is_zone_a_guess: bool = False  # Neither the person nor TIMEZONE has given it.
    sink: Sink | None = None
    steps: list[Step] = field(default_factory=list)
    calls: list[ModelCall] = field(default_factory=list)
    started_at: float = field(default_factory=time.time)
    task_id: str = ""  # With `earlier_steps`, set if the turn is one of a task's.
    earlier_steps: list[Step] = field(default_factory=list)
    said_before: list[str] = field(default_factory=list)  # By this person, the newest first.
    history: list[Entry] = field(default_factory=list)  # The chat's recent messages.
    # The model sees words from a file, a page, a quote, a picture or another program.
    has_foreign_words: bool = False
    overheard: list[str] = field(default_factory=list)  # Foreign only for a call that follows them.
    is_in_own_words: bool = False  # The reply is the tools' `user_text`, and no words of a model's.
    is_silent: bool = False  # The model has chosen to say nothing.
    question: Question | None = None  # What the reply asks, if a reflex can read the answer.
    opening: str = ""  # It goes before the reply, and not into the history.
    buttons: list[Button] = field(default_factory=list)  # Beside those of its approvals.
    photos: list[Photo] = field(default_factory=list)  # They go to the chat with the reply.
    files: list[File] = field(default_factory=list)  # So do these.
    reply: Reply | None = None  # Once it is being saved, for a caller who has stopped waiting.
    approval: Approval | None = None  # While the call that it allows is running.
    features: "list[Feature]" = field(default_factory=list)
    tools: "Toolbox" = field(init=False)
    _state: dict[type, Any] = field(default_factory=dict)

    @property
    def person(self) -> Person:
        return self.message.person

    @property
    def chat(self) -> Chat:
        return self.message.chat

    @property
    def settings(self) -> "Settings":
        return self.bot.settings

    @property
    def usage(self) -> Usage:
        answered = [call for call in self.calls if not call.error]
        read = sum(call.input_tokens for call in answered)
        written = sum(call.output_tokens for call in answered)
        return Usage(read, written, read + written, len(answered))

    @property
    def storage(self) -> "Storage":
        return self.bot.storage

    @property
    def cause(self) -> Message:
        """The message that the running call is for, which is not an approver's."""
        if not self.approval:
            return self.message
        sender = self.approval.sender
        return self.bot.channel_of(sender.session_id).message(sender, "", self.message.attempt)

    @property
    def asker(self) -> Asker:
        if self.approval and self.approval.asker:
            return self.approval.asker
        return Asker(
            id=self.person.account,
            name=self.person.name,
            is_owner=self.person.is_owner,
            language=self.language,
            timezone=self.timezone,
            session_id=self.message.chat.session_id,
        )

    @property
    def short_id(self) -> str:
        """The turn's name in the history, the logs and the traces."""
        return self.id[:SHORT_ID]

    @property
    def all_buttons(self) -> list[Button]:
        waiting = [e for e in self.tools.waiting.values() if e.in_group or not e.is_passed_on]
        return [button for each in waiting for button in each.buttons(self.language)] + self.buttons

    @property
    def may_stay_silent(self) -> bool:
        return (self.message.scheduled or self.message.is_aside) and not self.task_id

    @property
    def own_words(self) -> str:
        """What the person has written, now and just before."""
        return "\n".join([self.message.text, *self.said_before[:1]])

    def names(self, thing: str) -> bool:
        """Return whether the person has just spoken of it."""
        return bool(shared_keywords(thing, self.own_words)) or self.was_said(thing)

    def supplies(self, words: str) -> bool:
        """Return whether the person has stated these words, but for a few that a model may add."""
        stated = without_questions(self.own_words)
        if not (every := keywords(words)):  # A name in hiragana has none.
            return not words.isascii() and words in stated
        return len(shared_keywords(words, stated)) >= OWN_SHARE * len(every)

    def is_copied(self, words: str) -> bool:
        """Return whether words that are about to be stored may be someone else's.

        One word that the person has not said is a model's label, and too little for an order.
        """
        added = keywords(words) - shared_keywords(words, self.own_words)
        overheard = shared_keywords(words, "\n".join(self.overheard))
        return len(added if self.has_foreign_words else added & overheard) > 1

    def was_said(self, words: object) -> bool:
        """Return whether the person has written these words, now or just before."""
        said = " ".join([self.message.text, *self.said_before[:2]])
        return isinstance(words, str) and bool(words.strip()) and folded(words) in folded(said)

    def find(self, pattern: str) -> str:
        """Return what an entry of `[patterns]` finds in the message, in the turn's language."""
        return templates.find(pattern, self.message.text, self.language)

    def say(self, key: str, /, **values: object) -> str:
        """Return a phrase in the turn's language."""
        return say(key, self.language, **values)

    def in_zone(self, time: str, zone: str = "") -> str:
        """Return a time in words, with its zone unless that is known to be the person's."""
        zone = zone or self.timezone
        if zone == self.timezone and not self.is_zone_a_guess:
            return time
        return f"{time} ({city_of(zone) if self.message.chat.is_spoken else zone})"

    def run_and_tell(self, tool: str, args: Arguments) -> str:
        """Call a tool for a reflex, and return the answer."""
        step = self.tools.execute(tool, args, "person")
        return step.user_text or self.say("done" if step.ok else "failed", why=step.result)

    def explain(self, error: BotError) -> str:
        """Return what went wrong, in the person's language and as fully as they may know it."""
        if isinstance(error, ExplainedError):
            in_private = not self.message.chat.is_group
            return error.explain(self.language, self.person.is_owner, in_private)
        return say(error.code if has_a_phrase(error.code) else "internal", self.language)

    def state(self, kind: type[T]) -> T:
        """Return a feature's own object for this turn, which is made on first use."""
        if kind not in self._state:
            self._state[kind] = kind()
        found: T = self._state[kind]
        return found


@dataclass
class Supervision:
    """How a task steers the code that it runs. It is found with `Turn.state`."""

    interruption: Callable[[], str] = str  # Gives the reason, if code may call no more tools.
    replay: deque[Step] = field(default_factory=deque)  # What code that is run again has done.


@dataclass(frozen=True)
class Hints:
    """How a tool helps a small model. No other model needs any of it."""

    cues: Callable[[], list[str]] = list  # Words that put the tool before it.
    is_sensible: Callable[[Turn], bool] | None = None  # If not, it is kept from the tool.
    preset_args: Callable[[Turn], Arguments] | None = None  # What it need not be asked for.
    check_args: Callable[[Turn, Arguments], Arguments] | None = None  # Drops what it invents.


@dataclass
class Tool:
    """Something that a model, a reflex or code can call. Its traits are all the policy there is.

    `run` takes the turn and the arguments. Its name is the tool's, its docstring the description
    and its signature the schema, unless those are given.
    """

    run: Callable[..., str | ToolResult | Change]
    name: str = ""
    description: str = ""
    schema: dict[str, Any] | None = None

    # Who may call it.
    enabled: bool = True
    is_there: Callable[[], bool] = lambda: True  # Asked only when needed, as it may read a table.
    owners_only: bool = False
    unattended: bool = True  # A routine may.
    for_code: bool = True  # Sandboxed code may.
    for_model: bool = True

    # What it does.
    changes: bool = False  # So a failure is reported, and a new tool's test holds it back.
    is_harmless: bool = False  # It changes something, but foreign words need not hold it back.
    is_foreign: bool = False  # Its result may hold a stranger's words.
    # The pattern in `text/` of a message that asks for it. It needs consent if it has one.
    asked_by: str = ""
    # Takes what `run` takes, and says what it would do. None means that it would change nothing.
    action: Callable[..., Action | None] | None = None
    needs_approval: bool = False
    asker_approves: bool = False  # Whoever asked for the call may, though they are no owner.
    may_retry: bool = False  # If its server could not be reached.
    runs_code: bool = False  # It calls other tools.
    store_result: bool = True  # Not if it quotes what may be erased elsewhere.
    is_work: bool = True  # It counts towards a task.
    proves: tuple[str, ...] = ()  # The kinds of claim that its success makes true.
    is_dynamic: bool = False  # A plugin's, or self-built. There may be more than a model is shown.

    # Seldom needed.
    choices: Callable[[], dict[str, list[str]]] = dict  # An argument with none is hidden.
    offered_for: str = ""  # A pattern. Without it in the message, the model is not shown the tool.
    is_spare: bool = False  # With a small context, it is offered only if it is `asked_by`.
    gives_way: bool = False  # An owner's own tool that has its name keeps that.
    is_choosable: bool = True  # A chat's list of tools can leave it out.
    explains_failure: bool = False  # Its feature words the failure, in `Feature.correct`.
    target: Callable[[Turn, Arguments], str] | None = None  # Success at one mends no other.
    prepare: Callable[[Turn, Arguments], Arguments] | None = None  # Rewrites a model's arguments.
    hints: Hints = field(default_factory=Hints)

    def __post_init__(self) -> None:
        self.name = self.name or self.run.__name__
        written = self.run.__doc__ if inspect.isroutine(self.run) else ""  # Not `partial`'s own.
        self.description = self.description or " ".join((written or self.name).split())

    @property
    def needs_consent(self) -> bool:
        return bool(self.asked_by) or (self.changes and not self.is_harmless)

    def is_for(self, message: Message) -> bool:
        may = message.person.is_owner or not self.owners_only
        may = may and (self.unattended or not message.scheduled)
        return self.enabled and may and self.is_there()

    def change_name(self, turn: Turn, args: Arguments) -> str:
        """Name what a call tries to change, such as `notify (line)`."""
        target = self.target(turn, args) if self.target else ""
        return f"{self.name} ({target})" if target else self.name
