"""Answers a queued message: store the answer, then deliver it, and remember how far that got."""

import base64
import contextlib
from dataclasses import replace

from lambda_function.access import is_allowed
from lambda_function.channels.invocation import Invocation
from lambda_function.channels.messenger import Messenger
from lambda_function.channels.outgoing import deliver, messenger_for
from lambda_function.channels.slack import threads
from lambda_function.conversation.turns import keep, take_turn
from lambda_function.core.deadline import Deadline
from lambda_function.core.errors import BotError
from lambda_function.core.jobs import Job
from lambda_function.core.language import detect
from lambda_function.core.messages import Answer, Incoming, TurnError
from lambda_function.core.phrases import say
from lambda_function.core.settings import Settings
from lambda_function.core.text import digest
from lambda_function.services import queue
from lambda_function.services.telemetry import log_failure, measure
from lambda_function.storage.idempotency import Receipt

TURN_SECONDS = 120
# From this delivery on, apologise rather than run the turn: it may be what kills the worker. The
# queue's maxReceiveCount leaves a few more, for sending the apology.
LAST_TRY = 5
MAX_PICTURES = 4
PICTURE_TYPES = {b"\xff\xd8\xff": "jpeg", b"\x89PNG": "png", b"GIF8": "gif", b"RIFF": "webp"}


def reply(job: Job, tries: int, invocation: Invocation) -> None:
    settings = invocation.settings
    messenger = messenger_for(job, settings)
    receipt = Receipt(settings, job.message)
    answer, sent = receipt.progress()
    if answer is None and sent:
        return
    if answer is None:
        with messenger.working():
            answer = _answer(job, messenger, tries, invocation)
    deliver(messenger, receipt, answer, sent, invocation)
    if answer.summary_due:
        later = replace(job, kind="summary", message=replace(job.message, text=""), pictures=[])
        with contextlib.suppress(BotError):  # The next turn asks again.
            queue.send(settings, [later.letter()])


def concerns_us(job: Job, settings: Settings) -> bool:
    if job.channel != "slack" or not job.message.in_group:
        return True
    allowed = is_allowed(job.message, settings)
    if job.kind == "aside" and not (allowed and threads.has_joined(job.message, settings)):
        return False
    if allowed:
        threads.join(job.message, settings)
    return True


def _answer(job: Job, messenger: Messenger, tries: int, invocation: Invocation) -> Answer:
    """Whatever happens, an answer; only a failure of storage is worth running the job again."""
    settings, profile = invocation.settings, messenger.profile()
    message = replace(
        job.message, author_name=profile.name, language=profile.language, timezone=profile.timezone
    )
    if job.kind == "notice":
        answer = Answer(say(message.text, profile.language), "command")
        Receipt(settings, message).commit_alone(answer)
        return answer
    if job.kind == "reminder":
        due = replace(message, text=say("reminder_due", job.message.language))
        return keep(due, settings, Answer(f"⏰ {message.text}", "command"))
    deadline = invocation.deadline(TURN_SECONDS)
    try:
        if tries >= LAST_TRY:
            raise BotError("", code="internal")
        seen = _with_pictures(message, job, messenger, deadline)
        return take_turn(seen, settings, deadline, invocation.outlet)
    except Exception as error:
        code = error.code if isinstance(error, BotError) else "internal"
        if code == "storage_failed":
            raise
        log_failure("turn failed", error)
        measure(Errors=1)
        language = detect(message.text, profile.language)
        if isinstance(error, TurnError):
            answer = Answer(str(error), "model", error.steps)
        else:
            answer = Answer(
                say(code if code == "picture_failed" else "internal", language), "model"
            )
    with contextlib.suppress(BotError):  # Unrecorded is better than unsaid.
        return keep(message, settings, answer)
    return answer


def _with_pictures(
    message: Incoming, job: Job, messenger: Messenger, deadline: Deadline
) -> Incoming:
    urls = []
    for reference in job.pictures[:MAX_PICTURES]:
        try:
            data = messenger.picture(reference, deadline)
            [kind] = [name for magic, name in PICTURE_TYPES.items() if data.startswith(magic)]
        except (BotError, ValueError) as error:
            raise BotError("", code="picture_failed") from error
        urls.append(f"data:image/{kind};base64,{base64.b64encode(data).decode()}")
    return replace(message, pictures=urls)


def apologise(job: Job, invocation: Invocation) -> None:
    """With DynamoDB down, and so with no record of it."""
    if job.kind == "message":
        messenger, deadline = messenger_for(job, invocation.settings), invocation.time_left(10)
        [part] = messenger.parts(say("storage_failed", detect(job.message.text)))
        with contextlib.suppress(BotError):
            messenger.send(part, first=True, key=digest(job.encode()), deadline=deadline)
