"""Answers a queued message: store the reply, then deliver it, and remember how far that got."""

import contextlib
import re
from collections.abc import Callable
from dataclasses import replace

from lambda_function.conversation.commands import command_in
from lambda_function.conversation.turn import keep_reply, new_turn, take_turn
from lambda_function.core.bot import Bot
from lambda_function.core.channel import Profile
from lambda_function.core.clock import DELIVERY_SECONDS, JOB_SECONDS
from lambda_function.core.errors import BotError, ErasedError, TurnError, is_a_fault
from lambda_function.core.jobs import Job
from lambda_function.core.message import Message
from lambda_function.core.reply import Button, Reply
from lambda_function.core.turn import Turn
from lambda_function.delivery import attachments
from lambda_function.language.detection import detect
from lambda_function.language.phrases import say
from lambda_function.language.text_files import expand
from lambda_function.services.queue import Queue
from lambda_function.services.telemetry import log_failure, measure
from lambda_function.storage.access import Access
from lambda_function.storage.idempotency import TurnRecord
from lambda_function.storage.people import Profiles

# Failures before a turn that have a phrase.
EXPLAINED = (
    *("picture_failed", "too_many_pictures", "document_not_fetched", "budget_spent"),
    *("voice_off", "voice_failed", "voice_empty", "voice_too_long"),
)

NAME = "Kubifuri"
IDEAS = ("set_reminder", "get_weather", "remember", "get_date_time")  # By the tool that each needs.


class Delivery:
    """The answer to one job's message."""

    def __init__(self, bot: Bot, job: Job, message: Message) -> None:
        self._bot, self._job, self._message = bot, job, message
        self._channel, self._record = bot.channels[job.channel], TurnRecord(bot.storage, message)
        self._messenger = self._channel.messenger(message, job.payload)

    def reply(self) -> Reply | None:
        """Take a turn on the message, unless that has been done, and deliver the reply once."""
        job, message = self._job, self._message
        if message.person.role == "stranger":
            command = command_in(self._bot, message)
            if not command or not command.for_strangers:
                return self._deliver(self._turn_away)
        if (reply := self._deliver(self._answer)) and reply.summary_due:
            with contextlib.suppress(BotError):  # The next turn asks again.
                summary = Job("summary", job.channel, replace(job.message, text=""))
                Queue(self._bot.settings).send(summary, own_group=True)
        return reply

    def announce(self, reply: Reply | None) -> None:
        """Store and deliver a ready reply once. With None, only finish an earlier delivery."""
        self._deliver(lambda: reply and keep_reply(self._bot, self._message, reply))

    def keep(self, reply: Reply) -> None:
        """Store a reply that has reached the chat in another way."""
        keep_reply(self._bot, self._message, reply)

    def apologise(self) -> None:
        """Say that DynamoDB is down, and so leave no record of it."""
        text = say("storage_failed", detect(self._message.text))
        [post] = self._messenger.posts(text, self._job.to_json(), is_answer=True)
        with contextlib.suppress(BotError):
            self._messenger.send(post, self._bot.time_left(10))

    def _deliver(self, answer: Callable[[], Reply | None]) -> Reply | None:
        """Send the parts that an earlier attempt has not, and record each."""
        messenger, record = self._messenger, self._record
        reply, sent = record.progress()
        is_resumed = bool(reply) or self._message.attempt.number > 1
        if not reply and not sent:
            reply = answer()
        if not reply or not reply.text:
            return reply
        texts = messenger.posts(reply.text, record.id, reply.buttons, is_answer=True)
        posts = messenger.with_files(texts, reply.attachments) if reply.attachments else texts
        if sent >= len(posts):
            return reply
        deadline = self._bot.time_left(DELIVERY_SECONDS)
        there = messenger.sent_keys(deadline) if is_resumed else set()
        if record.id in there or (not sent and messenger.finish(reply, record.id, deadline)):
            record.record_sent(sent := max(sent, len(texts)))
        for count, post in enumerate(posts[sent:], sent + 1):
            if post.key not in there:
                messenger.send(post, deadline)
            record.record_sent(count)
        return reply

    def _turn_away(self) -> Reply | None:
        """Give a stranger the code that lets them in, or nothing if they have just had it."""
        access, message = Access(self._bot.storage), self._message
        if not access.is_due_a_reply(message):
            return None
        profile = self._messenger.profile() or Profile()
        if not (code := access.add_waiting(message, profile.name)):
            return None
        text = "" if self._job.kind == "notice" else message.text
        reply = Reply(say("not_allowed", detect(text, profile.language or "en"), code=code))
        self._record.commit_alone(reply)
        return reply

    def _notice(self, message: Message, key: str) -> Reply:
        turn = self._bot.new_turn(replace(message, parts=()), self._bot.deadline(JOB_SECONDS))
        return greeting(turn) if key == "greeting" else Reply(say(key, turn.person.language))

    def _answer(self) -> Reply:
        message = self._message
        with self._messenger.working():
            if self._job.channel == message.chat.channel and (found := self._messenger.profile()):
                message = replace(
                    message, person=Profiles(self._bot.storage).complete(message, found)
                )
            if self._job.kind != "notice":
                return self._take_turn(message)
            self._record.commit_alone(reply := self._notice(message, message.text))
            return reply

    def _take_turn(self, message: Message) -> Reply:
        """Return a reply, whatever happens. Only a failure of storage is worth another attempt."""
        bot, messenger, channel = self._bot, self._messenger, self._channel
        deadline, turn = bot.deadline(JOB_SECONDS), None
        try:
            if message.attempt.is_last_attempt:
                raise BotError("", code="internal")
            whole = replace(message, parts=(*message.parts, *self._job.parts))
            whole = channel.complete(self._job, whole, deadline)
            if whole.person.role == "stranger":  # Nothing is fetched or transcribed for them.
                whole = message = replace(whole, parts=(whole.text,))
            elif len(whole.parts) > 1:
                whole = attachments.transcribed(whole, messenger, bot.storage, deadline)
                whole = attachments.opened(whole, messenger, bot.settings, deadline)
                # If the turn fails, "try again" should find its quotes in the history.
                message = replace(whole, parts=(whole.text, *whole.quotes))
            turn = new_turn(bot, whole, deadline)
            turn.sink = messenger.sink()
            if message.person.role != "stranger" and channel.greets(message):
                hello = self._notice(message, "greeting")
                turn.opening, turn.buttons = hello.text, [*hello.buttons]
            if whole.was_heard and not channel.is_spoken:
                turn.opening = f"{turn.opening}\n\n{attachments.as_shown(whole)}".strip()
            return take_turn(turn)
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
                language = new_turn(bot, message, deadline).language
                reply = Reply(say(code if code in EXPLAINED else "internal", language), "model")
        with contextlib.suppress(BotError):  # Unrecorded is better than unsaid.
            return keep_reply(bot, message, reply, turn)
        return reply


def persona_name(persona: str) -> str:
    """Return nothing if it gives none, rather than a name that is not its own."""
    found = re.search(expand("<persona_name>", persona), persona)
    return found[found.lastindex or 0] if found else "" if persona else NAME


def greeting(turn: Turn) -> Reply:
    """Return a hello in the persona's name, with three things that work for this person."""
    language, allowed = turn.person.language, turn.tools.allowed("model")
    name = persona_name(turn.chat.persona or turn.settings.persona)
    ideas = [say(f"try_{tool}", language) for tool in IDEAS if tool in allowed][:3]
    hello = say("greeting" if name else "greeting_unnamed", language, name=name)
    text = "\n\n".join(["\n- ".join([hello, *ideas]), say("greeting_help", language)])
    return Reply(text, buttons=[Button(idea, idea) for idea in ideas])
