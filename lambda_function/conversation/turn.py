"""One turn, from a message to a stored reply: a command, a reflex or the agent, and the save."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict, replace
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING

from lambda_function.coldstart.imports import importing_the_agent
from lambda_function.conversation.commands import answer_by_reflex, answer_command
from lambda_function.conversation.consent import note_foreign_words
from lambda_function.conversation.notices import Notices
from lambda_function.conversation.reply_check import failure_report
from lambda_function.conversation.toolbox import Toolbox
from lambda_function.core.bot import Bot
from lambda_function.core.clock import Deadline
from lambda_function.core.entries import (
    FILES,
    OURS,
    PICTURE,
    PICTURES,
    Entry,
    content_of,
    step_entries,
)
from lambda_function.core.errors import BotError, ErasedError, ExplainedError, TurnError
from lambda_function.core.message import CONSOLE, Message
from lambda_function.core.records import encode
from lambda_function.core.reply import Reply, SentFile
from lambda_function.core.text import as_code, to_json, well_formed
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
from lambda_function.services.telemetry import best_effort, measure, name_the_turn, report_turn
from lambda_function.storage import traces
from lambda_function.storage.access import NOTICES
from lambda_function.storage.idempotency import TurnRecord, turn_id
from lambda_function.storage.media import Pictures
from lambda_function.storage.people import CHOICES, LINKS, PROFILES, Choices, Links, Profiles
from lambda_function.storage.sessions import Appended, Session, Window
from lambda_function.storage.spaces import HOMES, Spaces
from lambda_function.storage.waiting import Inbox

if TYPE_CHECKING:
    from lambda_function.conversation.agent import Agent
    from lambda_function.models.profiles import Endpoint

Append = Callable[..., Appended]

LANGUAGE_MEMORY = 5  # Earlier messages that tell which language a person writes.


def new_turn(bot: Bot, message: Message, deadline: Deadline) -> Turn:
    timezone = message.person.timezone or bot.settings.zone
    id, language = turn_id(message.chat.session_id, message.id), _language(message, timezone, [])
    turn = Turn(bot, id, message, deadline, language, timezone, sink=bot.sink)
    turn.is_zone_a_guess = not message.person.timezone and not bot.settings.timezone
    turn.features, turn.tools = bot.features, Toolbox(turn)
    name_the_turn(turn)
    return turn


def recognise(turn: Turn) -> Turn:
    """Add what is stored about the person, their linked accounts and the chat."""
    chosen = CHOICES.of(turn.storage, turn.chat.room).get() or Choices()
    tools = None if chosen.tools is None else tuple(chosen.tools)
    chat = replace(turn.chat, persona=chosen.persona, model=chosen.model, tools=tools)
    person = replace(turn.person, linked=Links(turn.storage).others(turn.person.account))
    person = Profiles(turn.storage).shared(person)
    turn.message = replace(turn.message, person=person, chat=Spaces(turn.bot).reached(chat, person))
    if person.timezone:
        turn.timezone, turn.is_zone_a_guess = person.timezone, False
    return turn


def take_turn(turn: Turn) -> Reply:
    """Answer and store the turn, or raise a `BotError` and store nothing."""
    started = time.monotonic()
    try:
        record, is_watched = TurnRecord(turn.storage, turn.message), turn.person.account == CONSOLE
        with record.running(), record.stoppable() if is_watched else nullcontext():
            return _answer_and_save(turn)
    except Exception as error:
        failure = error if isinstance(error, BotError) else BotError("", code="internal")
        if not has_a_phrase(failure.code):
            raise
        why = turn.explain(failure)
        if turn.calls or turn.steps or isinstance(failure, ExplainedError):
            traces.note_failure(turn, why)
        report, is_owners = failure_report(turn, why), turn.person.is_owner
        raise TurnError(report, failure, turn.steps, is_owners=is_owners) from (
            error.__cause__ or error
        )
    finally:
        report_turn(turn, started)


def keep_reply(bot: Bot, message: Message, reply: Reply, failed: Turn | None = None) -> Reply:
    """Store a reply that no turn made, such as an apology, so that people can refer to it.

    What a `failed` turn has made, or has asked to have confirmed, goes with it.
    """
    session = Session(bot.storage, message.chat.session_id)
    turn = new_turn(bot, message, Deadline.after(0))
    turn.has_foreign_words = reply.has_foreign_words
    if failed:
        turn.photos, turn.files = failed.photos, failed.files
        turn.tools.waiting.update(failed.tools.waiting)
        turn.has_foreign_words |= failed.has_foreign_words
    return _save(turn, reply, reply, partial(session.append, window=Window()), None)


def summarise(bot: Bot, message: Message, deadline: Deadline, rounds: int = 1) -> None:
    """Bring the summary nearer to date. What fails is left for a later turn."""
    turn = new_turn(bot, message, deadline)
    with best_effort("summary put off"):
        new_agent(recognise(turn)).summarise(rounds)
    measure(InputTokens=turn.usage.input_tokens, OutputTokens=turn.usage.output_tokens)


def places_to_read(bot: Bot, message: Message) -> list[tuple[Table, Item]]:
    """Return the items with which a turn begins."""
    storage, person = bot.storage, message.person
    session = Session(storage, message.chat.session_id)
    places = [
        (session.table, session.key),
        CHOICES.of(storage, message.chat.room).place(),
        PROFILES.of(storage, person.id).place(),
        HOMES.of(storage).place(),
    ]
    for_an_account = [LINKS.of(storage, person.account).place(), NOTICES.of(storage).place()]
    return places + (for_an_account if person.account else [])


def _answer_and_save(turn: Turn) -> Reply:
    storage = turn.storage
    session, notices = Session(storage, turn.chat.session_id), Notices(turn.bot)
    with reading_together(places_to_read(turn.bot, turn.message)):
        recognise(turn)
        window = session.window()
        untold = notices.waiting_for(turn)
    message, recent = turn.message, session.live(window.entries)
    turn.language = _language(message, turn.timezone, recent)
    own = [entry for entry in _own(message, recent) if not entry.metadata.scheduled]
    turn.said_before = [entry.own_text for entry in reversed(own)]
    note_foreign_words(turn, recent, window.summary.text)
    postponed = [(texts[turn.language], mark) for texts, mark in untold]

    # A command or a reflex stores its turn without loading LangChain.
    append: Append = partial(session.append, window=window)
    if not (reply := _without_a_model(turn)):
        agent = new_agent(turn)
        history = agent.history(window)
        text = turn.settings.redact(well_formed(agent.answer(history)))
        reply, append = Reply(text, "model", turn.steps, turn.usage), history.add_turn

    if message.redo == "edit" and (deeds := turn.tools.earlier_deeds()):
        names = ", ".join(map(as_code, dict.fromkeys(step.tool for step in deeds)))
        turn.opening = f"{turn.opening}\n\n{turn.say('earlier_deeds', tools=names)}".strip()
    if not reply.text and turn.is_silent:  # It leaves no trace in the history.
        TurnRecord(storage, message).commit_alone(
            reply.as_kept(), traces.put_outline(turn, reply.via)
        )
        return reply
    if turn.bot.channels[turn.chat.channel].rations_pushes:
        postponed += Inbox(storage, session.id).postponed()
    # They stay out of the history: they may be another person's, who could not erase them.
    text = "\n\n".join(filter(None, [turn.opening, *(t for t, _ in postponed), reply.text]))
    sent = replace(reply, text=text, buttons=turn.all_buttons)
    removals = [removal for _, removal in postponed]
    if reply.via == "command" and not reply.steps:  # Else the model should know of the call.
        TurnRecord(storage, message).commit_alone(sent, removals)
        return sent
    return _save(turn, reply, sent, append, removals + traces.put_outline(turn, reply.via))


def _without_a_model(turn: Turn) -> Reply | None:
    """Answer a message that has only files, a command or an everyday sentence."""
    features = turn.features if turn.message.files else []
    if text := "".join(each.open_files(turn) for each in features):
        return Reply(text, "reflex", turn.steps)
    if (answer := answer_command(turn)) is not None:
        return Reply(answer, "command", turn.steps)
    if (answer := answer_by_reflex(turn)) is not None:
        return Reply(answer, "reflex", turn.steps)
    if text := next(filter(None, (each.answer(turn) for each in turn.features)), ""):
        return Reply(turn.settings.redact(text), "reflex", turn.steps)
    return None


def _save(
    turn: Turn, stored: Reply, reply: Reply, append: Append, more: list[Write] | None
) -> Reply:
    """Store the turn, its record and `more` in one transaction, and return the `reply`.

    `more` is None for a ready reply, whose turn has not read the conversation.
    """
    message, own = turn.message, len(turn.message.pictures)
    pictures = Pictures(turn.storage, message.chat.session_id)
    names = pictures.keep(message, turn.short_id, turn.photos)
    if turn.photos:
        stored, reply = (_with_photos(each, names[own:], turn) for each in (stored, reply))
    if turn.files:
        files = pictures.keep_files(message, turn.short_id, turn.files)
        stored, reply = (_with_files(each, files, turn) for each in (stored, reply))
    turn.reply, record = reply, TurnRecord(turn.storage, message)
    said = transcript(turn, stored.as_kept(), names[:own], is_checked=more is not None)
    try:
        added = append(said, together_with=[*record.commit(reply.as_kept()), *(more or [])])
    except ConditionFailedError:  # Another run has answered the message.
        return record.stored_reply() if message.redeliverable else reply
    except ErasedError:  # The erase may have looked into the bucket before they were there.
        pictures.discard(turn.short_id)  # Even with no names: an earlier attempt may have died.
        raise
    by_model = turn.usage.model_calls > 0
    for feature in turn.features:
        feature.stored(message, by_model=by_model, has_archived=added.has_archived)
    # A reflex must stay quick, and a model that has just failed is not asked again.
    return replace(reply, summary_due=added.is_summary_due and by_model)


def _with_photos(reply: Reply, names: list[str], turn: Turn) -> Reply:
    if names:
        return replace(reply, photos=names)
    return replace(reply, text=f"{reply.text}\n\n{turn.say('photo_not_kept')}")


def _with_files(reply: Reply, files: list[SentFile], turn: Turn) -> Reply:
    if files:
        return replace(reply, files=files)
    return replace(reply, text=f"{reply.text}\n\n{turn.say('file_not_kept')}")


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


def new_agent(turn: Turn, only: "Endpoint | None" = None) -> "Agent":
    """Return the agent for a turn. With `only`, no other model is asked."""
    mode = turn.settings.of(ModelSettings).tool_calling
    with importing_the_agent():  # Most of a cold start; commands and reflexes skip it.
        from lambda_function.conversation.agent import Agent

        if mode != "native":
            from lambda_function.conversation.small_model.agents import GuidedAgent, JsonAgent
    if mode == "native":
        return Agent(turn, only)
    return GuidedAgent(turn, only) if mode == "guided" else JsonAgent(turn, only)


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
    answered |= {FILES: encode(reply.files)} if reply.files else {}
    return [
        Entry.new("human", content=content_of(message), additional_kwargs=extras),
        *(entry for step in reply.steps for entry in step_entries(step)),
        Entry.new("ai", content=reply.text, additional_kwargs={OURS: ours | cost} | answered),
    ]
