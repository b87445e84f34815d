"""Answers queued messages: store the answer, then deliver it, and remember how far that got."""

import base64
import contextlib
from dataclasses import replace

from aws_lambda_powertools.utilities.batch import SqsFifoPartialProcessor, process_partial_response
from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSRecord

from lambda_function.access import is_allowed, is_owner
from lambda_function.channels.gateway import Event, Response
from lambda_function.channels.invocation import Invocation
from lambda_function.channels.messenger import Messenger, UndeliverableError
from lambda_function.channels.outgoing import deliver, messenger_for
from lambda_function.conversation.turns import keep, summarise, take_turn
from lambda_function.deadline import Deadline
from lambda_function.errors import BotError, StorageError
from lambda_function.language import detect
from lambda_function.loading import without_building_models
from lambda_function.messages import Answer, Incoming, TurnError
from lambda_function.phrases import say
from lambda_function.services import queue
from lambda_function.services.jobs import Job
from lambda_function.settings import Settings
from lambda_function.storage import budgets, threads
from lambda_function.storage.erasure import erase_turns
from lambda_function.storage.receipts import Receipt
from lambda_function.storage.reminders import Reminders
from lambda_function.storage.sessions import Session
from lambda_function.telemetry import log_failure, measure
from lambda_function.text import digest

TURN_SECONDS = 120
# From this delivery on, apologise rather than run the turn: it may be what kills the worker. The
# queue's maxReceiveCount leaves a few more, for sending the apology.
LAST_TRY = 5
LAST_DELIVERY = 8
SUMMARY_ROUNDS = 5
MAX_PICTURES = 4
PICTURE_TYPES = {b"\xff\xd8\xff": "jpeg", b"\x89PNG": "png", b"GIF8": "gif", b"RIFF": "webp"}


def work(event: Event, invocation: Invocation) -> Response:
    processor = SqsFifoPartialProcessor()
    processor.raise_on_entire_batch_failure = False  # Lambda would log the exceptions' texts.
    return dict(
        process_partial_response(event, lambda record: _work(record, invocation), processor)
    )


def _work(record: SQSRecord, invocation: Invocation) -> None:
    settings, tries = invocation.settings, int(record.attributes.approximate_receive_count)
    try:
        _handle(_decode(record.body), tries, invocation)
    except UndeliverableError as error:
        log_failure("undeliverable", error, reason=str(error))
        measure(Errors=1)
        group = record.attributes.message_group_id or "unknown"  # So that a redrive keeps order.
        letter = queue.Letter(record.body, group=group, id=record.message_id)
        queue.send(settings, [letter], dead=True)
    except Exception as error:
        log_failure("delivery put off", error, tries=tries)
        if isinstance(error, StorageError) and tries == LAST_DELIVERY:
            _apologise(_decode(record.body), invocation)
        queue.retry_in(settings, record.receipt_handle, min(2 ** (tries - 1), 60))
        raise


def _apologise(job: Job, invocation: Invocation) -> None:
    """With DynamoDB down, and so with no record of it."""
    if job.kind == "message":
        messenger, deadline = messenger_for(job, invocation.settings), invocation.time_left(10)
        [part] = messenger.parts(say("storage_failed", detect(job.message.text)))
        with contextlib.suppress(BotError):
            messenger.send(part, first=True, key=digest(job.encode()), deadline=deadline)


def _decode(body: str) -> Job:
    try:
        return Job.decode(body)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise UndeliverableError("The queued message is not a job.") from None


def _handle(job: Job, tries: int, invocation: Invocation) -> None:
    settings, message = invocation.settings, job.message
    if job.kind == "summary":
        summarise(message, settings, invocation.deadline(TURN_SECONDS), SUMMARY_ROUNDS)
    elif job.kind == "retraction":
        session = Session(settings, message.session_id)
        erase_turns(session, lambda notes: notes.get("message_id") == message.channel_id)
    elif job.kind == "reminder":
        _remind(job, tries, invocation)
    elif job.kind == "task":
        with without_building_models():
            from lambda_function.channels.task_jobs import carry_on

        carry_on(job, invocation, TURN_SECONDS, give_up=tries >= LAST_TRY)
    elif _concerns_us(job, settings):
        _reply(job, tries, invocation)


def _remind(job: Job, tries: int, invocation: Invocation) -> None:
    settings = invocation.settings
    reminders, due = Reminders(settings), int(job.address["due"])
    if not (reminder := reminders.fire(job.address["reminder"], due)):
        return
    message = reminder.message(due)
    allowed, kind = is_allowed(message, settings), "message" if reminder.routine else job.kind
    finished = [reminder] if not allowed or not reminder.cron else []
    try:
        if allowed and (tries > 1 or _may_push(job, message, settings)):
            _reply(replace(job, kind=kind, message=message), tries, invocation)
    except UndeliverableError:
        reminders.remove(finished)
        raise
    reminders.remove(finished)


def _may_push(job: Job, message: Incoming, settings: Settings) -> bool:
    """Members' reminders must not use up the pushes that LINE allows the owners."""
    try:
        if job.channel == "line" and not is_owner(message, settings):
            budgets.pushes(message, settings).reserve(1)
    except budgets.BudgetError as error:
        log_failure("reminder skipped", error)
        return False
    return True


def _reply(job: Job, tries: int, invocation: Invocation) -> None:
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


def _concerns_us(job: Job, settings: Settings) -> bool:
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
