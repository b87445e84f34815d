"""The way to each kind of chat, for answers and for messages that nobody asked for."""

from contextlib import AbstractContextManager, nullcontext

from lambda_function.channels.invocation import Invocation
from lambda_function.channels.line.messenger import LineMessenger
from lambda_function.channels.messenger import Messenger, Profile
from lambda_function.channels.slack.messenger import SlackMessenger
from lambda_function.core.deadline import Deadline
from lambda_function.core.errors import StorageError
from lambda_function.core.jobs import Job
from lambda_function.core.messages import Answer, Incoming
from lambda_function.core.settings import Settings
from lambda_function.core.text import digest
from lambda_function.services.telemetry import log_failure
from lambda_function.storage.idempotency import Receipt
from lambda_function.storage.inbox import Inbox

DELIVERY_SECONDS = 45


class InboxMessenger:
    """An API session's client collects its messages."""

    def __init__(self, job: Job, settings: Settings) -> None:
        self._inbox = Inbox(settings, job.message.session_id)
        self._language = job.message.language

    def working(self) -> AbstractContextManager[None]:
        return nullcontext()

    def profile(self) -> Profile:
        return Profile(language=self._language)

    def picture(self, reference: str, deadline: Deadline) -> bytes:
        return b""

    def parts(self, markdown: str) -> list[list[str]]:
        return [[markdown]]

    def send(self, texts: list[str], *, first: bool, key: str, deadline: Deadline) -> None:
        self._inbox.add(key, texts[0])


def messenger_for(job: Job, settings: Settings) -> Messenger:
    if job.channel == "api":
        return InboxMessenger(job, settings)
    return (SlackMessenger if job.channel == "slack" else LineMessenger)(job, settings)


def deliver(
    messenger: Messenger, receipt: Receipt, answer: Answer, sent: int, invocation: Invocation
) -> None:
    """Send the parts that an earlier run has not, and record each."""
    deadline, parts = invocation.time_left(DELIVERY_SECONDS), messenger.parts(answer.reply)
    for index in range(sent, len(parts)):
        key = digest(receipt.id, str(index))
        messenger.send(parts[index], first=index == 0, key=key, deadline=deadline)
        try:
            receipt.record_sent(index + 1)
        except StorageError as error:  # Failing now would only send the part again.
            log_failure("delivery not recorded", error)


def push(settings: Settings, chat: str, markdown: str, key: str, deadline: Deadline) -> None:
    job = Job.unprompted("notice", Incoming(session_id=chat, text=""))
    messenger = messenger_for(job, settings)
    for index, part in enumerate(messenger.parts(markdown)):
        messenger.send(part, first=False, key=digest(key, str(index)), deadline=deadline)
