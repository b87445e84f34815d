"""One turn, from a message to a stored reply: a command, a reflex or the agent, and the save."""

import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING

from lambda_function.coldstart.imports import importing_the_agent
from lambda_function.conversation.commands import Commands, answer_by_reflex
from lambda_function.conversation.consent import note_foreign_words
from lambda_function.conversation.notices import Notices
from lambda_function.conversation.reply_check import failure_report
from lambda_function.conversation.toolbox import Toolbox
from lambda_function.core.bot import Bot
from lambda_function.core.clock import Deadline
from lambda_function.core.entries import (
    OURS,
    PICTURE,
    PICTURES,
    Entry,
    content_of,
    step_entries,
)
from lambda_function.core.errors import BotError, ErasedError, ExplainedError, TurnError
from lambda_function.core.feature import Feature
from lambda_function.core.message import Message
from lambda_function.core.reply import Reply
from lambda_function.core.text import to_json, well_formed
from lambda_function.core.turn import Turn
from lambda_function.language import detection
from lambda_function.language.phrases import has_a_phrase
from lambda_function.models import ModelSettings
from lambda_function.services.dynamodb import (
    ConditionFailedError,
    Item,
    Table,
    Write,
    reading_together,
)
from lambda_function.services.telemetry import log_failure, measure, name_the_turn, report_turn
from lambda_function.storage.collection import Storage
from lambda_function.storage.idempotency import TurnRecord, turn_id
from lambda_function.storage.media import Pictures
from lambda_function.storage.people import CHOICES, LINKS, PROFILES, Choices, Links, Profiles
from lambda_function.storage.sessions import Appended, Session, Window
from lambda_function.storage.traces import Traces
from lambda_function.storage.waiting import Inbox

if TYPE_CHECKING:
    from lambda_function.conversation.agent import Agent
    from lambda_function.models.profiles import Endpoint

Append = Callable[..., Appended]

LANGUAGE_MEMORY = 5  # Earlier messages that tell which language a person writes.


class Conversation:
    def __init__(self, bot: Bot) -> None:
        self._bot, self._storage, self._settings = bot, bot.storage, bot.settings

    def new_turn(self, message: Message, deadline: Deadline) -> Turn:
        timezone = message.person.timezone or self._settings.zone
        id, language = (
            turn_id(message.chat.session_id, message.id),
            _language(message, timezone, []),
        )
        turn = Turn(self._bot, id, message, deadline, language, timezone)
        turn.is_zone_a_guess = not message.person.timezone and not self._settings.timezone
        turn.tools = Toolbox(turn, self._bot, self._storage)
        turn.sink = self._bot.sink
        name_the_turn(turn)
        return turn

    def recognise(self, turn: Turn) -> Turn:
        """Add what is stored about the person, their linked accounts and the chat."""
        chosen = CHOICES.of(self._storage, turn.message.chat.room).get() or Choices()
        tools = None if chosen.tools is None else tuple(chosen.tools)
        chat = replace(turn.message.chat, persona=chosen.persona, model=chosen.model, tools=tools)
        person = replace(turn.person, linked=Links(self._storage).others(turn.person.account))
        person = Profiles(self._storage).shared(person)
        turn.message = replace(turn.message, person=person, chat=chat)
        if person.timezone:
            turn.timezone, turn.is_zone_a_guess = person.timezone, False
        return turn

    def take_turn(self, turn: Turn) -> Reply:
        """Answer and store the turn, or raise a `BotError` and store nothing."""
        started = time.monotonic()
        try:
            with TurnRecord(self._storage, turn.message).running():
                return self._answer_and_save(turn)
        except Exception as error:
            failure = error if isinstance(error, BotError) else BotError("", code="internal")
            if not has_a_phrase(failure.code):
                raise
            code, status, why = failure.code, failure.status, turn.explain(failure)
            if turn.calls or turn.steps or isinstance(failure, ExplainedError):
                self._traces(turn).note_failure(turn, why)
            text = failure_report(turn, why)
            failed = TurnError(text, code=code, status=status, steps=turn.steps, reason=failure)
            raise failed from (error.__cause__ or error)
        finally:
            report_turn(turn, started)

    def keep(self, message: Message, reply: Reply) -> Reply:
        """Store a reply that no turn made, such as an apology, so that people can refer to it."""
        session = Session(self._storage, message.chat.session_id)
        turn = self.new_turn(message, Deadline.after(0))
        turn.has_foreign_words = reply.has_foreign_words
        return self._save(turn, reply, reply, partial(session.append, window=Window()))

    def summarise(self, message: Message, deadline: Deadline, rounds: int = 1) -> None:
        """Bring the summary nearer to date. What fails is left for a later turn."""
        turn = self.new_turn(message, deadline)
        try:
            self.agent(self.recognise(turn)).summarise(rounds)
        except BotError as error:
            log_failure("summary put off", error)
        measure(InputTokens=turn.usage.input_tokens, OutputTokens=turn.usage.output_tokens)

    def agent(self, turn: Turn) -> "Agent":
        return new_agent(turn, self._bot.features, self._storage)

    def _answer_and_save(self, turn: Turn) -> Reply:
        session, notices = Session(self._storage, turn.message.chat.session_id), Notices(self._bot)
        with reading_together([(session.table, session.key), *self._about(turn, notices)]):
            self.recognise(turn)
            window = session.window()
            untold = notices.waiting_for(turn)
        message, recent = turn.message, session.live(window.entries)
        turn.language = _language(message, turn.timezone, recent)
        turn.said_before = [entry.own_text for entry in reversed(_own(message, recent))]
        note_foreign_words(turn, recent, window.summary.text)
        postponed = [(texts[turn.language], mark) for texts, mark in untold]

        # A command or a reflex stores its turn without loading LangChain.
        append: Append = partial(session.append, window=window)
        if not (reply := self._without_a_model(turn)):
            agent = self.agent(turn)
            history = agent.history(window)
            text, append = (
                self._settings.redact(well_formed(agent.answer(history))),
                history.add_turn,
            )
            reply = Reply(text, "model", turn.steps, turn.usage)

        if self._bot.channels[message.chat.channel].rations_pushes:
            postponed += Inbox(self._storage, session.id).postponed()
        # They stay out of the history: they may be another person's, who could not erase them.
        text = "\n\n".join(filter(None, [turn.opening, *(t for t, _ in postponed), reply.text]))
        sent = replace(reply, text=text, buttons=turn.all_buttons)
        removals = [removal for _, removal in postponed]
        if reply.via == "command" and not reply.steps:  # Else the model should know of the call.
            TurnRecord(self._storage, message).commit_alone(sent, removals)
            return sent
        more = [*removals, *self._traces(turn).put_outline(turn, reply.via)]
        return self._save(turn, reply, sent, append, more, is_checked=True)

    def _without_a_model(self, turn: Turn) -> Reply | None:
        """Answer a message that has only files, a command or an everyday sentence."""
        features = self._bot.features if turn.message.files else []
        if text := "".join(each.open_files(turn) for each in features):
            return Reply(text, "reflex", turn.steps)
        if (answer := Commands(self._bot, self._storage).answer(turn)) is not None:
            return Reply(answer, "command", turn.steps)
        if (answer := answer_by_reflex(turn)) is not None:
            return Reply(answer, "reflex", turn.steps)
        return None

    def _about(self, turn: Turn, notices: Notices) -> list[tuple[Table, Item]]:
        """Return the places of what every turn reads first."""
        storage, person = self._storage, turn.person
        return [
            CHOICES.of(storage, turn.message.chat.room).place(),
            PROFILES.of(storage, person.id).place(),
            *([LINKS.of(storage, person.account).place()] if person.account else []),
            *notices.places_for(turn),
        ]

    def _traces(self, turn: Turn) -> Traces:
        return Traces(self._storage, turn.message.chat.session_id)

    def _save(
        self,
        turn: Turn,
        stored: Reply,
        reply: Reply,
        append: Append,
        more: Sequence[Write] = (),
        is_checked: bool = False,
    ) -> Reply:
        """Store the turn, its record and `more` in one transaction, and return the `reply`."""
        message, own = turn.message, len(turn.message.pictures)
        pictures = Pictures(self._storage, message.chat.session_id)
        names = pictures.keep(message, turn.short_id, turn.photos)
        if turn.photos:
            stored, reply = (_with_photos(each, names[own:], turn) for each in (stored, reply))
        turn.reply, record = reply, TurnRecord(self._storage, message)
        said = transcript(turn, stored.as_kept(), names[:own], is_checked=is_checked)
        try:
            added = append(said, together_with=[*record.commit(reply.as_kept()), *more])
        except ConditionFailedError:  # Another run has answered the message.
            return record.stored_reply() if message.redeliverable else reply
        except ErasedError:  # The erase may have looked into the bucket before they were there.
            pictures.discard(turn.short_id)  # Even with no names: an earlier attempt may have died.
            raise
        by_model = turn.usage.model_calls > 0
        for feature in self._bot.features:
            feature.stored(message, by_model=by_model, has_archived=added.has_archived)
        # A reflex must stay quick, and a model that has just failed is not asked again.
        return replace(reply, summary_due=added.is_summary_due and by_model)


def _with_photos(reply: Reply, names: list[str], turn: Turn) -> Reply:
    if names:
        return replace(reply, photos=names)
    return replace(reply, text=f"{reply.text}\n\n{turn.say('photo_not_kept')}")


def _own(message: Message, window: list[Entry]) -> list[Entry]:
    asked = [entry for entry in window if entry.type == "human"]
    return [each for each in asked if each.metadata.author == message.person.account]


def _language(message: Message, timezone: str, window: list[Entry]) -> detection.Language:
    """Return the message's language. If it leaves that open, the author's last one decides."""
    if len(possible := detection.candidates(message.text)) == 1:
        return possible[0]
    own = _own(message, window) or [entry for entry in window if entry.type == "human"]
    texts = [entry.own_text.replace(PICTURE, "") for entry in own[-LANGUAGE_MEMORY:]]
    preferred = [message.person.language]
    for text in [*texts, message.text]:
        preferred.insert(0, detection.detect(text, *preferred, timezone=timezone))
    return preferred[0]


def new_agent(
    turn: Turn, features: Sequence[Feature], storage: Storage, only: "Endpoint | None" = None
) -> "Agent":
    """Return the agent for a turn. With `only`, no other model is asked."""
    with importing_the_agent():  # Most of a cold start; commands and reflexes skip it.
        kind = _agent_class(storage.settings.of(ModelSettings).tool_calling)
    return kind(turn, features, storage, only)


def _agent_class(mode: str) -> "type[Agent]":
    if mode == "native":
        from lambda_function.conversation.agent import Agent

        return Agent
    from lambda_function.conversation.small_model.agents import GuidedAgent, JsonAgent

    return GuidedAgent if mode == "guided" else JsonAgent


def transcript(turn: Turn, reply: Reply, pictures: list[str], *, is_checked: bool) -> list[Entry]:
    """`pictures` are the names under which the message's are kept. `is_checked` says that the turn
    has looked for foreign words in the conversation."""
    message = turn.message
    ours = {"turn": turn.short_id, "time": datetime.now(UTC).isoformat(timespec="seconds")}
    sender = {
        "author": message.person.account,
        "speaker": message.speaker,
        "message_id": message.external_id,
        "scheduled": message.scheduled,
    }
    asked = ours | {name: value for name, value in sender.items() if value}
    extras: dict[str, object] = {OURS: asked, PICTURES: pictures} if pictures else {OURS: asked}
    cost: dict[str, object] = {"via": reply.via, "tokens": reply.usage.total_tokens}
    if turn.question:  # As text, which DynamoDB gives back unchanged.
        cost["question"] = to_json(asdict(turn.question))
    if is_checked or turn.has_foreign_words:
        cost["foreign"] = turn.has_foreign_words
    if codes := [code for code, approval in turn.tools.waiting.items() if approval.calls]:
        cost["confirm"] = codes[0]
    answered: dict[str, object] = {PICTURES: reply.photos} if reply.photos else {}
    return [
        Entry.new("human", content=content_of(message), additional_kwargs=extras),
        *(entry for step in reply.steps for entry in step_entries(step)),
        Entry.new("ai", content=reply.text, additional_kwargs={OURS: ours | cost} | answered),
    ]
