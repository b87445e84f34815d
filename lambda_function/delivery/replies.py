"""Answers a queued message: store the reply, then deliver it, and remember how far that got."""

import base64
import contextlib
from collections.abc import Callable
from dataclasses import replace

from lambda_function.conversation.turns import Conversation
from lambda_function.core.bot import Bot
from lambda_function.core.channel import Messenger
from lambda_function.core.deadline import DELIVERY_SECONDS, JOB_SECONDS, Deadline
from lambda_function.core.errors import BotError, ErasedError, StorageError, TurnError
from lambda_function.core.jobs import Job
from lambda_function.core.language import detect
from lambda_function.core.message import Message, Picture
from lambda_function.core.phrases import say
from lambda_function.core.reply import Reply
from lambda_function.core.text import digest
from lambda_function.services.queue import Queue
from lambda_function.services.telemetry import log_failure, measure
from lambda_function.storage.idempotency import IdempotencyRecord
from lambda_function.storage.profiles import Profiles
from lambda_function.storage.tables import Storage

MAX_PICTURES = 4
PICTURE_TYPES = {b"\xff\xd8\xff": "jpeg", b"\x89PNG": "png", b"GIF8": "gif", b"RIFF": "webp"}


class Replies:
    def __init__(self, bot: Bot, storage: Storage) -> None:
        self._bot, self._storage, self._conversation = bot, storage, Conversation(bot, storage)

    def reply(self, job: Job, message: Message) -> None:
        """Take a turn on a message, unless that has been done, and deliver the reply once."""

        def answer(messenger: Messenger) -> Reply:
            with messenger.working():
                return self._answer(job, message, messenger)

        if (reply := self._deliver(job, message, answer)) and reply.summary_due:
            later = replace(job.message, text="")
            with contextlib.suppress(BotError):  # The next turn asks again.
                summary = replace(job, kind="summary", message=later, pictures=[])
                Queue(self._bot.settings).send(summary, apart=True)

    def announce(self, job: Job, message: Message, reply: Reply | None) -> None:
        """Store and deliver a ready reply once. With None, only finish an earlier delivery."""
        self._deliver(job, message, lambda _: reply and self._conversation.keep(message, reply))

    def apologise(self, job: Job, message: Message) -> None:
        """Say that DynamoDB is down, and so leave no record of it."""
        if job.kind == "message":
            messenger, deadline = self._messenger(job, message), self._bot.time_left(10)
            [part] = messenger.parts(say("storage_failed", detect(message.text)))
            with contextlib.suppress(BotError):
                messenger.send(part, first=True, key=digest(job.to_json()), deadline=deadline)

    def _messenger(self, job: Job, message: Message) -> Messenger:
        return self._bot.channels[job.channel].messenger(message, job.address)

    def _deliver(
        self, job: Job, message: Message, answer: Callable[[Messenger], Reply | None]
    ) -> Reply | None:
        """Send the parts that an earlier attempt has not, and record each."""
        messenger, record = self._messenger(job, message), IdempotencyRecord(self._storage, message)
        reply, sent = record.progress()
        if not reply and not sent:
            reply = answer(messenger)
        parts = messenger.parts(reply.text) if reply else []
        deadline = self._bot.time_left(DELIVERY_SECONDS)
        for index in range(sent, len(parts)):
            key = digest(record.id, str(index))
            messenger.send(parts[index], first=index == 0, key=key, deadline=deadline)
            try:
                record.record_sent(index + 1)
            except StorageError as error:  # Failing now would only send the part again.
                log_failure("delivery not recorded", error)
        return reply

    def _answer(self, job: Job, message: Message, messenger: Messenger) -> Reply:
        """Return a reply, whatever happens. Only a failure of storage is worth another attempt."""
        if profile := messenger.profile():
            message = replace(message, person=Profiles(self._storage).complete(message, profile))
        if job.kind == "notice":
            reply = Reply(say(message.text, message.person.language))
            IdempotencyRecord(self._storage, message).commit_alone(reply)
            return reply
        deadline = self._bot.deadline(JOB_SECONDS)
        try:
            if message.attempt.is_past_hope:
                raise BotError("", code="internal")
            pictures = [_picture(each, messenger, deadline) for each in job.pictures[:MAX_PICTURES]]
            seen = replace(message, parts=(*message.parts, *pictures))
            return self._conversation.take_turn(self._conversation.new_turn(seen, deadline))
        except ErasedError:  # It was unsent, and its author wants no answer.
            raise
        except Exception as error:
            code = error.code if isinstance(error, BotError) else "internal"
            if code == "storage_failed":
                raise
            if code == "erased" and message.scheduled:
                raise ErasedError("") from None
            log_failure("turn failed", error)
            measure(Errors=int(code != "erased"))
            if isinstance(error, TurnError):
                reply = Reply(str(error), "model", error.steps)
            else:
                language = self._conversation.new_turn(message, deadline).language
                reply = Reply(
                    say(code if code == "picture_failed" else "internal", language), "model"
                )
        with contextlib.suppress(BotError):  # Unrecorded is better than unsaid.
            return self._conversation.keep(message, reply)
        return reply


def _picture(reference: str, messenger: Messenger, deadline: Deadline) -> Picture:
    try:
        data = messenger.picture(reference, deadline)
        [kind] = [name for magic, name in PICTURE_TYPES.items() if data.startswith(magic)]
    except (BotError, ValueError) as error:
        raise BotError("", code="picture_failed") from error
    return Picture(f"data:image/{kind};base64,{base64.b64encode(data).decode()}")
