"""Answers a queued message: store the reply, then deliver it, and remember how far that got."""

import contextlib
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from lambda_function.conversation.commands import Commands
from lambda_function.conversation.turn import Conversation
from lambda_function.core.bot import Bot
from lambda_function.core.channel import Messenger, Profile
from lambda_function.core.clock import DELIVERY_SECONDS, JOB_SECONDS
from lambda_function.core.errors import BotError, ErasedError, StorageError, TurnError, is_a_fault
from lambda_function.core.jobs import Job
from lambda_function.core.message import Message
from lambda_function.core.reply import Button, Reply
from lambda_function.core.turn import Turn
from lambda_function.delivery import attachments
from lambda_function.delivery.attachments import opened
from lambda_function.language.detection import detect
from lambda_function.language.phrases import say
from lambda_function.language.text_files import expand
from lambda_function.services.queue import Queue
from lambda_function.services.telemetry import log_failure, measure
from lambda_function.storage.access import Access
from lambda_function.storage.collection import Storage
from lambda_function.storage.idempotency import TurnRecord
from lambda_function.storage.people import Profiles

# Failures before a turn that have a phrase.
EXPLAINED = (
    *("picture_failed", "too_many_pictures", "document_not_fetched", "budget_spent"),
    *("voice_off", "voice_failed", "voice_empty", "voice_too_long"),
)

NAME = "Kubifuri"
IDEAS = ("set_reminder", "get_weather", "remember", "get_date_time")  # By the tool that each needs.


class Replies:
    def __init__(self, bot: Bot, storage: Storage) -> None:
        self._bot, self._storage, self._conversation = bot, storage, Conversation(bot)

    def reply(self, job: Job, message: Message) -> None:
        """Take a turn on a message, unless that has been done, and deliver the reply once."""

        def answer(messenger: Messenger) -> Reply:
            with messenger.working():
                return self._answer(job, message, messenger)

        if message.person.role == "stranger":
            command = Commands(self._bot, self._storage).named_by(message)
            if not command or not command.for_strangers:
                self._deliver(job, message, partial(self._turn_away, job, message))
                return
        if (reply := self._deliver(job, message, answer)) and reply.summary_due:
            with contextlib.suppress(BotError):  # The next turn asks again.
                summary = Job("summary", job.channel, replace(job.message, text=""))
                Queue(self._bot.settings).send(summary, own_group=True)

    def announce(self, job: Job, message: Message, reply: Reply | None) -> None:
        """Store and deliver a ready reply once. With None, only finish an earlier delivery."""
        self._deliver(job, message, lambda _: reply and self._conversation.keep(message, reply))

    def apologise(self, job: Job, message: Message) -> None:
        """Say that DynamoDB is down, and so leave no record of it."""
        if job.kind == "message":
            messenger, deadline = self._messenger(job, message), self._bot.time_left(10)
            text = say("storage_failed", detect(message.text))
            [post] = messenger.posts(text, job.to_json(), is_answer=True)
            with contextlib.suppress(BotError):
                messenger.send(post, deadline)

    def _messenger(self, job: Job, message: Message) -> Messenger:
        return self._bot.channels[job.channel].messenger(message, job.payload)

    def _deliver(
        self, job: Job, message: Message, answer: Callable[[Messenger], Reply | None]
    ) -> Reply | None:
        """Send the parts that an earlier attempt has not, and record each."""
        messenger, record = self._messenger(job, message), TurnRecord(self._storage, message)
        reply, sent = record.progress()
        is_resumed = bool(reply) or message.attempt.number > 1
        if not reply and not sent:
            reply = answer(messenger)
        if not reply:
            return None
        texts = messenger.posts(reply.text, record.id, reply.buttons, is_answer=True)
        posts = messenger.with_photos(texts, reply.photos) if reply.photos else texts
        if sent >= len(posts):
            return reply
        deadline = self._bot.time_left(DELIVERY_SECONDS)
        there = messenger.sent_keys(deadline) if is_resumed else set()
        if record.id in there or (not sent and messenger.finish(reply, record.id, deadline)):
            _record(record, sent := max(sent, len(texts)))
        for count, post in enumerate(posts[sent:], sent + 1):
            if post.key not in there:
                messenger.send(post, deadline)
            _record(record, count)
        return reply

    def _turn_away(self, job: Job, message: Message, messenger: Messenger) -> Reply | None:
        """Give a stranger the code that lets them in, or nothing if they have just had it."""
        access = Access(self._storage)
        if not access.is_due_a_reply(message):
            return None
        profile = messenger.profile() or Profile()
        if not (code := access.add_waiting(message, profile.name)):
            return None
        text = "" if job.kind == "notice" else message.text
        reply = Reply(say("not_allowed", detect(text, profile.language or "en"), code=code))
        TurnRecord(self._storage, message).commit_alone(reply)
        return reply

    def _notice(self, message: Message) -> Reply:
        turn = self._bot.new_turn(replace(message, parts=()), self._bot.deadline(JOB_SECONDS))
        if message.text != "greeting":
            return Reply(say(message.text, turn.person.language))
        return greeting(turn, turn.message.chat.persona or self._bot.settings.persona)

    def _answer(self, job: Job, message: Message, messenger: Messenger) -> Reply:
        """Return a reply, whatever happens. Only a failure of storage is worth another attempt."""
        if job.channel == message.chat.channel and (profile := messenger.profile()):
            message = replace(message, person=Profiles(self._storage).complete(message, profile))
        if job.kind == "notice":
            reply = self._notice(message)
            TurnRecord(self._storage, message).commit_alone(reply)
            return reply
        deadline, turn = self._bot.deadline(JOB_SECONDS), None
        try:
            if message.attempt.is_last_attempt:
                raise BotError("", code="internal")
            whole = replace(message, parts=(*message.parts, *job.parts))
            whole = self._bot.channels[job.channel].complete(job, whole, deadline)
            if whole.person.role == "stranger":  # Nothing is fetched or transcribed for them.
                whole = message = replace(whole, parts=(whole.text,))
            elif len(whole.parts) > 1:
                whole = attachments.transcribed(whole, messenger, self._storage, deadline)
                whole = opened(whole, messenger, self._bot.settings, deadline)
                # If the turn fails, "try again" should find its quotes in the history.
                message = replace(whole, parts=(whole.text, *whole.quotes))
            turn = self._conversation.new_turn(whole, deadline)
            turn.sink, channel = messenger.sink(), self._bot.channels[job.channel]
            if message.person.role != "stranger" and channel.greets(message):
                hello = self._notice(replace(message, parts=("greeting",)))
                turn.opening, turn.buttons = hello.text, [*hello.buttons]
            if whole.was_heard and not channel.is_spoken:
                turn.opening = f"{turn.opening}\n\n{attachments.as_shown(whole)}".strip()
            return self._conversation.take_turn(turn)
        except ErasedError:  # It was unsent, and its author wants no answer.
            raise
        except Exception as error:
            code = error.code if isinstance(error, BotError) else "internal"
            if code == "storage_failed":
                raise
            if code == "erased" and message.scheduled:
                raise ErasedError("") from None
            log_failure("turn failed", error)
            measure(Errors=int(is_a_fault(error)))
            if isinstance(error, TurnError) and turn:
                reply = Reply(str(error), "model", error.steps, buttons=turn.all_buttons)
            else:
                language = self._conversation.new_turn(message, deadline).language
                reply = Reply(say(code if code in EXPLAINED else "internal", language), "model")
        with contextlib.suppress(BotError):  # Unrecorded is better than unsaid.
            return self._conversation.keep(message, reply)
        return reply


def _record(record: TurnRecord, parts: int) -> None:
    try:
        record.record_sent(parts)
    except StorageError as error:  # Failing now would only send the part again.
        log_failure("delivery not recorded", error)


def persona_name(persona: str) -> str:
    """Return nothing if it gives none, rather than a name that is not its own."""
    found = re.search(expand("<persona_name>", persona), persona)
    return found[found.lastindex or 0] if found else "" if persona else NAME


def greeting(turn: Turn, persona: str) -> Reply:
    """Return a hello in the persona's name, with three things that work for this person."""
    language, allowed = turn.person.language, turn.tools.allowed("model")
    name = persona_name(persona)
    ideas = [say(f"try_{tool}", language) for tool in IDEAS if tool in allowed][:3]
    hello = say("greeting" if name else "greeting_unnamed", language, name=name)
    text = "\n\n".join(["\n- ".join([hello, *ideas]), say("greeting_help", language)])
    buttons = [Button(idea, idea) for idea in ideas]
    return Reply(text, buttons=buttons)
