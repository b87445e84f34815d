"""One turn, from a message to a stored reply: a command, a reflex or the agent, and the save."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from lambda_function.coldstart.imports import without_collecting
from lambda_function.conversation.commands import Commands
from lambda_function.conversation.foreign_words import note_foreign_words
from lambda_function.conversation.modes import new_agent
from lambda_function.conversation.notices import Notices
from lambda_function.conversation.outcomes import account_of
from lambda_function.conversation.toolbox import Toolbox
from lambda_function.conversation.transcript import PICTURE, transcript
from lambda_function.core.bot import Bot
from lambda_function.core.deadline import Deadline
from lambda_function.core.errors import BotError, ErasedError, ExplainedError, TurnError
from lambda_function.core.message import Message
from lambda_function.core.reply import Reply
from lambda_function.core.text import well_formed
from lambda_function.core.turn import Turn
from lambda_function.language import detection
from lambda_function.language.phrases import catalogue, say
from lambda_function.services.dynamodb import Item, Table, Write, reading_together
from lambda_function.services.telemetry import log_failure, measure, name_the_turn, report_turn
from lambda_function.storage.appending import Appender
from lambda_function.storage.chats import Chats
from lambda_function.storage.entries import Entry, ours_of, own_text_of
from lambda_function.storage.idempotency import IdempotencyRecord
from lambda_function.storage.inbox import Inbox
from lambda_function.storage.ledger import Ledger
from lambda_function.storage.links import Links
from lambda_function.storage.pictures import Pictures
from lambda_function.storage.profiles import Profiles
from lambda_function.storage.running import shown_as_running
from lambda_function.storage.tables import Storage
from lambda_function.storage.traces import Traces

if TYPE_CHECKING:
    from lambda_function.conversation.agent.loop import Agent

LANGUAGE_MEMORY = 5  # Earlier messages that tell which language a person writes.


@dataclass
class Draft:
    """The reply that a turn is saving, for a caller who has stopped waiting for the save."""

    reply: Reply | None = None


class Conversation:
    def __init__(self, bot: Bot, storage: Storage) -> None:
        self._bot, self._storage, self._settings = bot, storage, bot.settings

    def new_turn(self, message: Message, deadline: Deadline) -> Turn:
        timezone = message.person.timezone or self._settings.zone
        turn_id = IdempotencyRecord(self._storage, message).id
        turn = Turn(turn_id, message, deadline, _language(message, timezone, []), timezone)
        turn.is_zone_a_guess = not message.person.timezone and not self._settings.timezone
        turn.tools = Toolbox(turn, self._bot, self._storage)
        turn.sink = self._bot.sink
        turn.own_sentences = self._settings.sentences
        name_the_turn(turn)
        return turn

    def recognise(self, turn: Turn) -> Turn:
        """Add what is stored about the person, their linked accounts and the chat."""
        chat = Chats(self._storage).as_chosen(turn.message.chat)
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
            with (
                Ledger(self._storage).waiting_for_the_save(turn),
                shown_as_running(turn, self._storage),
            ):
                return self._answer_and_save(turn)
        except Exception as error:
            failure = error if isinstance(error, BotError) else BotError("", code="internal")
            if failure.code not in catalogue():
                raise
            code, status, why = failure.code, failure.status, turn.explain(failure)
            if turn.calls or turn.steps or isinstance(failure, ExplainedError):
                self._traces(turn).note_failure(turn, why)
            text = account_of(turn, why)
            failed = TurnError(text, code=code, status=status, steps=turn.steps, reason=failure)
            raise failed from (error.__cause__ or error)
        finally:
            report_turn(turn, started)

    def keep(self, message: Message, reply: Reply) -> Reply:
        """Store a reply that no turn made, such as an apology, so that people can refer to it."""
        history = Appender(self._storage, message.chat.session_id)
        turn = self.new_turn(message, Deadline.after(0))
        turn.has_foreign_words = reply.has_foreign_words
        return self._save(turn, history, reply, reply)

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
        history = Appender(self._storage, turn.message.chat.session_id)
        with reading_together([(history.session.table, history.session.key), *self._about(turn)]):
            self.recognise(turn)
            window = history.recent()
            notices = Notices(self._bot, self._storage).waiting_for(turn)
        message, chat = turn.message, turn.message.chat
        turn.language = _language(message, turn.timezone, window)
        turn.said_before = [own_text_of(entry) for entry in reversed(_own(message, window))]
        note_foreign_words(turn, window, history.window.summary.text)
        postponed = [(texts[turn.language], mark) for texts, mark in notices]
        if told := message.files and "".join(each.open_files(turn) for each in self._bot.features):
            reply = Reply(told, "reflex", turn.steps)
        elif (text := Commands(self._bot, self._storage).answer(turn)) is not None:
            reply = Reply(text, "command", turn.steps)
        elif (text := self._reflex(turn, window)) is not None:
            reply = Reply(text, "reflex", turn.steps)
        else:
            text = self._settings.redact(
                well_formed(self.agent(turn).answer(window, history.window))
            )
            reply = Reply(text, "model", turn.steps, turn.usage)
        if self._bot.channels[chat.channel].rations_pushes:
            postponed += Inbox(self._storage, chat.session_id).postponed()
        # They stay out of the history: they may be another person's, who could not erase them.
        text = "\n\n".join(filter(None, [turn.opening, *(t for t, _ in postponed), reply.text]))
        sent = replace(reply, text=text, buttons=turn.all_buttons)
        removals = [removal for _, removal in postponed]
        if reply.via != "command" or reply.steps:  # The model should know what became of its call.
            more = [*removals, *self._traces(turn).put_outline(turn, reply.via)]
            if turn.person.account and not self._bot.channels[chat.channel].has_accounts:
                more += Chats(self._storage).note_visit(message)
            more += [write for each in self._bot.features for write in each.records_of(turn)]
            return self._save(turn, history, reply, sent, more, is_checked=True)
        IdempotencyRecord(self._storage, message).commit_alone(sent, removals)
        return sent

    def _about(self, turn: Turn) -> list[tuple[Table, Item]]:
        """Return the places of what every turn reads first."""
        links = [Links(self._storage).place_of(turn.person.account)] if turn.person.account else []
        return [
            Chats(self._storage).place_of_choices(turn.message.chat.room),
            Profiles(self._storage).place_of(turn.person),
            *links,
            *Notices(self._bot, self._storage).places_for(turn),
        ]

    def _traces(self, turn: Turn) -> Traces:
        return Traces(self._storage, turn.message.chat.session_id)

    def _reflex(self, turn: Turn, window: list[Entry]) -> str | None:
        if self._settings.reflex == "off" or not turn.message.is_plain:
            return None
        with without_collecting():
            from lambda_function.conversation import reflexes

        return reflexes.answer(turn, self._bot.features, window)

    def _save(
        self,
        turn: Turn,
        history: Appender,
        stored: Reply,
        reply: Reply,
        more: Sequence[Write] = (),
        is_checked: bool = False,
    ) -> Reply:
        pictures, own = Pictures(self._storage, history.session.id), len(turn.message.pictures)
        names = pictures.keep(turn.message, turn.short_id, turn.photos)
        if turn.photos:
            stored, reply = (_with_photos(each, names[own:], turn) for each in (stored, reply))
        turn.state(Draft).reply, record = reply, IdempotencyRecord(self._storage, turn.message)
        said = transcript(turn, stored.as_kept(), names[:own], is_checked=is_checked)
        try:
            with Ledger(self._storage).entering(turn) as counts:
                is_new = history.add_turn(said, [*record.commit(reply.as_kept()), *more, *counts])
        except ErasedError:  # The erase may have looked into the bucket before they were there.
            pictures.expire(turn.short_id)  # Even with no names: an earlier attempt may have died.
            raise
        if is_new:
            by_model, has_archived = turn.usage.model_calls > 0, history.has_archived
            for feature in self._bot.features:
                feature.stored(turn.message, by_model=by_model, has_archived=has_archived)
            # A reflex must stay quick, and a model that has just failed is not asked again.
            return replace(reply, summary_due=history.summary_due and by_model)
        return record.stored_reply() if turn.message.redeliverable else reply


def _with_photos(reply: Reply, names: list[str], turn: Turn) -> Reply:
    if names:
        return replace(reply, photos=names)
    return replace(reply, text=f"{reply.text}\n\n{say('photo_not_kept', turn.language)}")


def _own(message: Message, window: list[Entry]) -> list[Entry]:
    asked = [entry for entry in window if entry["type"] == "human"]
    return [each for each in asked if ours_of(each).get("author", "") == message.person.account]


def _language(message: Message, timezone: str, window: list[Entry]) -> detection.Language:
    """Return the message's language. If it leaves that open, the author's last one decides."""
    if len(possible := detection.candidates(message.text)) == 1:
        return possible[0]
    own = _own(message, window) or [entry for entry in window if entry["type"] == "human"]
    texts = [own_text_of(entry).replace(PICTURE, "") for entry in own[-LANGUAGE_MEMORY:]]
    preferred = [message.person.language]
    for text in [*texts, message.text]:
        preferred.insert(0, detection.detect(text, *preferred, timezone=timezone))
    return preferred[0]
