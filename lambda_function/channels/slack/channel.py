"""Slack as a channel: its webhook, its threads, and the way back."""

from lambda_function.channels.setup import need_all, signed_in
from lambda_function.channels.slack import SlackSettings, events
from lambda_function.channels.slack.threads import Threads
from lambda_function.core.bot import Bot
from lambda_function.core.channel import Channel, Messenger
from lambda_function.core.component import Check, Route
from lambda_function.core.deadline import Deadline
from lambda_function.core.errors import MALFORMED, BadRequestError, BotError
from lambda_function.core.gateway import Request, Response, respond
from lambda_function.core.jobs import Job
from lambda_function.core.message import Message, Sender
from lambda_function.core.settings import Settings
from lambda_function.services.queue import Queue
from lambda_function.storage.tables import Storage


class Slack(Channel):
    name = "slack"

    def __init__(self, settings: Settings, queue: Queue, threads: Threads) -> None:
        super().__init__(settings)
        self._settings, self._queue, self._threads = settings.of(SlackSettings), queue, threads

    @property
    def is_on(self) -> bool:
        return bool(self._settings.slack_bot_token)

    def routes(self) -> list[Route]:
        return [Route("POST", "/slack/events", self._webhook, needs_token=False)]

    def checks(self) -> dict[str, Check]:
        return {self.name: self._check}

    def switches(self) -> list[tuple[str, str, bool]]:
        return [(self.name, "SLACK_BOT_TOKEN", self.is_on)]

    def messenger(self, message: Message, address: dict[str, str]) -> Messenger:
        from lambda_function.channels.slack.messenger import SlackMessenger  # Slow for a webhook.

        return SlackMessenger(self._settings, message, address)

    def address(self, session_id: str) -> dict[str, str]:
        channel, _, thread = session_id.removeprefix("slack:").partition(":")
        return {"channel": channel, "thread_ts": thread}

    def room(self, sender: Sender) -> str:
        return ":".join(sender.session_id.split(":")[:2])

    def admit(self, job: Job, message: Message) -> bool:
        """Take a mention, or anything that is said in a thread which the bot has joined."""
        is_let_in = message.person.role != "stranger"
        if job.kind == "aside" and not (is_let_in and self._threads.has_joined(message)):
            return False
        if is_let_in and message.chat.is_group:
            self._threads.join(message)
        return True

    def sessions_in_room(self, message: Message) -> set[str]:
        return {message.chat.session_id, *self._threads.of_author(message)}

    def _webhook(self, request: Request) -> Response:
        events.verify(request, self._settings)
        body = request.json_object()
        if body.get("type") == "url_verification":
            return respond({"challenge": body.get("challenge")})
        try:
            job = events.parse(body)
        except MALFORMED:
            raise BadRequestError("This is not an event as Slack sends them.") from None
        if job:
            self._queue.send(job)
        return respond({})

    def _check(self, deadline: Deadline) -> str:
        from lambda_function.channels.slack.messenger import call

        need_all(self._settings, "SLACK_SIGNING_SECRET", "SLACK_BOT_TOKEN")
        found = call(self._settings, "auth.test", deadline).json_object()
        if not found.get("ok"):
            raise BotError(
                "Slack refused SLACK_BOT_TOKEN. Copy the xoxb- token from OAuth & Permissions."
            )
        return signed_in(self, self._general, found.get("user"))


def build(bot: Bot, storage: Storage) -> Channel:
    return Slack(bot.settings, Queue(bot.settings), Threads(storage))
