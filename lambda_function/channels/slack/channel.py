"""Slack as a channel: its webhook, its threads, and the way back."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from lambda_function.channels.setup import need_all, signed_in
from lambda_function.channels.slack import SlackSettings, events
from lambda_function.channels.slack.store import GREETED, MEMBERSHIPS, Threads
from lambda_function.core.channel import Channel, Messenger
from lambda_function.core.clock import Deadline
from lambda_function.core.component import diagnostic, on_job, route, settings_of
from lambda_function.core.errors import MALFORMED, BadRequestError, BotError
from lambda_function.core.gateway import Request, Response, respond
from lambda_function.core.jobs import Job
from lambda_function.core.message import Message, Sender
from lambda_function.language.detection import detect
from lambda_function.language.phrases import say
from lambda_function.services.dynamodb import transact
from lambda_function.services.queue import Queue

if TYPE_CHECKING:
    from lambda_function.channels.slack.web_api import WebApi
    from lambda_function.storage.sessions import Session


class Slack(Channel):
    name, title = "slack", "Slack"

    _settings = settings_of(SlackSettings)

    @property
    def _threads(self) -> Threads:
        return Threads(self.storage)

    @property
    def is_on(self) -> bool:
        return bool(self._settings.slack_bot_token)

    def switches(self) -> list[tuple[str, str, bool]]:
        return [(self.name, "SLACK_BOT_TOKEN", self.is_on)]

    def messenger(self, message: Message, address: dict[str, str]) -> Messenger:
        from lambda_function.channels.slack.messenger import SlackMessenger  # Slow for a webhook.

        return SlackMessenger(self._api(), self.storage, message, address)

    def address(self, session_id: str) -> dict[str, str]:
        channel, _, thread = session_id.removeprefix("slack:").partition(":")
        return {"channel": channel, "thread_ts": thread}

    def is_group(self, session_id: str) -> bool:
        return not session_id.startswith(("slack:D", "slack:U"))

    def room(self, sender: Sender) -> str:
        return ":".join(sender.session_id.split(":")[:2])

    def is_let_in_with_others(self, sender: Sender) -> bool:
        """Neither a channel nor the workspace lets in someone from another workspace."""
        from lambda_function.channels.slack.web_api import is_full_member

        if sender.stated_role == "stranger":
            return False
        if super().is_let_in_with_others(sender):
            return True
        if self.bot.settings.allowed_ids or not self.owns(sender.account):
            return False
        return is_full_member(sender.account, self._api(), self.storage)

    def places_to_read(self, message: Message) -> list[Any]:
        membership = MEMBERSHIPS.of(self.storage, message.person.account)
        return [membership.place(), GREETED.of(self.storage, message.chat.session_id).place()]

    def admit(self, job: Job, message: Message) -> bool:
        """Take a mention, or what may be meant for the bot in a thread that it has joined."""
        is_let_in = message.person.role != "stranger"
        if job.kind == "aside" and not (is_let_in and self._may_be_for_us(message)):
            return False
        if is_let_in and job.payload.get("thread_ts") and self._is_hushed(job, message):
            return False
        if is_let_in and message.chat.is_group:
            thread, ts = job.payload["thread_ts"], job.payload.get("ts")
            self._threads.join(message, is_midway=bool(ts) and thread != ts)
        return True

    def _may_be_for_us(self, message: Message) -> bool:
        """A small model cannot tell, so it hears only the person whom it has just answered."""
        from lambda_function.models import ModelSettings

        if not self._threads.has_joined(message):
            return False
        if not self.bot.settings.of(ModelSettings).is_guided:
            return True
        entries = self._session(message).window().entries
        authors = [entry.metadata.author for entry in entries if entry.type == "human"]
        return authors[-1:] == [message.person.account]

    def _is_hushed(self, job: Job, message: Message) -> bool:
        """Leave a thread on being told to be quiet. The next mention brings the bot back."""
        from lambda_function.core.reply import Reply
        from lambda_function.language.templates import has_pattern

        if not message.chat.is_group or not has_pattern("be_quiet", message.text[:200]):
            return False
        self._threads.leave(message)
        told = Reply(say("slack_quiet", detect(message.text)))
        self.bot.delivery(job, message).announce(told)
        return True

    @on_job("reaction")
    def _disliked(self, job: Job, message: Message) -> None:
        """Only the post itself says which turn it answers."""
        channel, ts = job.payload["channel"], job.payload["post"]
        query = {"oldest": ts, "latest": ts, "inclusive": "true", "include_all_metadata": "true"}
        found = self._api().messages(channel, ts, self.bot.time_left(20), query)
        post = next((each for each in found if each.get("ts") == ts), {})
        mark = (post.get("metadata") or {}).get("event_payload") or {}
        if mark.get("turn") and self.room(Sender(session_id=mark["session"])) == f"slack:{channel}":
            envelope = replace(job.message, session_id=mark["session"])
            Queue(self.bot.settings).send(
                Job("dislike", self.name, envelope, {"turn": mark["turn"]})
            )

    def greets(self, message: Message) -> bool:
        if message.chat.is_group or not message.external_id:
            return False
        session = self._session(message)
        greetings = GREETED.of(self.storage, session.id)
        if not (greeted := greetings.get()):
            window = session.window()
            greeted = {"with": "" if window.entries or window.archived else message.id}
            transact(greetings.put("", greeted))
        return bool(greeted["with"] == message.id)

    def complete(self, job: Job, message: Message, deadline: Deadline) -> Message:
        from lambda_function.channels.slack import reading

        whole = reading.complete(job, message, self._api(), self._threads, deadline)
        return reading.with_names(whole, self._api(), deadline)

    def sessions_in_room(self, sender: Sender) -> set[str]:
        return {sender.session_id, *self._threads.of_room(self.room(sender), sender.person_id)}

    def threads(self, room: str) -> list[str]:
        return self._threads.of_room(room)

    def _session(self, message: Message) -> "Session":
        from lambda_function.storage.sessions import Session  # A webhook does without it.

        return Session(self.storage, message.chat.session_id)

    def _api(self) -> "WebApi":
        from lambda_function.channels.slack.web_api import WebApi  # Slow for a webhook.

        return WebApi(self._settings)

    @route("POST /slack/events", needs_token=False)
    def _webhook(self, request: Request) -> Response:
        events.verify(request, self._settings)
        is_a_form = request.headers.get("content-type", "").startswith("application/x-www-form")
        body = {} if is_a_form else request.json_object()
        if body.get("type") == "url_verification":
            return respond({"challenge": body.get("challenge")})
        try:
            job = events.parse_form(request.body()) if is_a_form else events.parse(body)
        except MALFORMED:
            raise BadRequestError("This is not an event as Slack sends them.") from None
        if job:
            Queue(self.bot.settings).send(job)
        return respond({}) | ({"body": ""} if is_a_form else {})  # Slack would show a body.

    @on_job("slash")
    def _slash(self, job: Job, typed: Message) -> None:
        from lambda_function.channels.slack.reading import directed

        job = directed(job, self._api(), self.bot)
        if self.admit(job, message := self.message_of(job, typed.attempt)):
            self.bot.delivery(job, message).reply()

    @diagnostic("slack")
    def _check(self, deadline: Deadline) -> str:
        need_all(self._settings, "SLACK_SIGNING_SECRET", "SLACK_BOT_TOKEN")
        found = self._api().request("auth.test", deadline).json_object()
        if not found.get("ok"):
            raise BotError(
                "Slack refused SLACK_BOT_TOKEN. Copy the xoxb- token from OAuth & Permissions."
            )
        return signed_in(self, found.get("user"))
