"""LINE as a channel: its webhook turns signed events into jobs for the worker."""

import base64
import hmac
from dataclasses import replace
from typing import Any

from lambda_function.channels.line import LineSettings
from lambda_function.channels.setup import need_all, signed_in
from lambda_function.core.bot import Bot
from lambda_function.core.channel import Channel, Messenger
from lambda_function.core.component import Check, Route
from lambda_function.core.deadline import Deadline
from lambda_function.core.errors import MALFORMED, BadRequestError, BotError
from lambda_function.core.gateway import Request, Response, respond
from lambda_function.core.jobs import Envelope, Job
from lambda_function.core.message import Message
from lambda_function.core.settings import Settings
from lambda_function.core.text import well_formed
from lambda_function.services.queue import Queue
from lambda_function.services.telemetry import log_failure
from lambda_function.storage.tables import Storage


class Line(Channel):
    name = "line"
    rations_pushes = True

    def __init__(self, settings: Settings, queue: Queue) -> None:
        super().__init__(settings)
        self._settings, self._queue = settings.of(LineSettings), queue

    @property
    def is_on(self) -> bool:
        return bool(self._settings.line_channel_access_token)

    def routes(self) -> list[Route]:
        return [Route("POST", "/callback", self._webhook, needs_token=False)]

    def checks(self) -> dict[str, Check]:
        return {self.name: self._check}

    def switches(self) -> list[tuple[str, str, bool]]:
        return [(self.name, "LINE_CHANNEL_ACCESS_TOKEN", self.is_on)]

    def messenger(self, message: Message, address: dict[str, str]) -> Messenger:
        from lambda_function.channels.line.messenger import LineMessenger  # Slow for a webhook.

        return LineMessenger(self._settings, message, address)

    def _webhook(self, request: Request) -> Response:
        self._verify(request)
        body = request.json_object()
        if not isinstance(body.get("events"), list):
            raise BadRequestError("This is not a webhook as LINE sends them.")
        for event in body["events"]:
            try:
                job = parse(event, body.get("destination"))
            except MALFORMED as error:  # The other events may be other people's.
                log_failure("event skipped", error)
                continue
            if job:
                self._queue.send(job)
        return respond({})

    def _verify(self, request: Request) -> None:
        if self.is_on and (secret := self._settings.line_channel_secret):
            digest = hmac.digest(secret.encode(), request.body(), "sha256")
            if request.header_matches("x-line-signature", base64.b64encode(digest).decode()):
                return
        message = "The signature is wrong; check LINE_CHANNEL_SECRET and LINE_CHANNEL_ACCESS_TOKEN."
        raise BadRequestError(message, code="bad_signature")

    def _check(self, deadline: Deadline) -> str:
        from lambda_function.channels.line.messenger import call

        need_all(self._settings, "LINE_CHANNEL_SECRET", "LINE_CHANNEL_ACCESS_TOKEN")
        reply = call(self._settings, "info", deadline)
        if reply.status != 200:
            raise BotError(
                "LINE refused LINE_CHANNEL_ACCESS_TOKEN. Issue one on the Messaging API tab."
            )
        return signed_in(self, self._general, reply.json_object().get("displayName"))


def build(bot: Bot, storage: Storage) -> Channel:
    return Line(bot.settings, Queue(bot.settings))


def parse(event: dict[str, Any], bot_id: object) -> Job | None:
    answerable = event["type"] in ("message", "follow") and event.get("mode") != "standby"
    if not answerable and event["type"] != "unsend":
        return None
    source, content = event["source"], event.get("message") or {}
    chat = source.get("groupId") or source.get("roomId") or source["userId"]
    message = Envelope(
        id=event["webhookEventId"],
        message_id=content.get("id", ""),
        session_id=f"line:{chat}",
        account=f"line:{source['userId']}" if source.get("userId") else "",
        in_group=source["type"] != "user",
    )
    address = {"to": chat, "reply_token": event.get("replyToken", "")}
    job = Job(channel="line", message=message, address=address)

    if event["type"] == "unsend":
        unsent = replace(message, message_id=event["unsend"]["messageId"])
        return replace(job, kind="retraction", message=unsent)

    def saying(text: str) -> Job:
        return replace(job, message=replace(message, text=text))

    if content.get("type") == "text":
        mentionees = (content.get("mention") or {}).get("mentionees") or []
        ours = [m for m in mentionees if m.get("isSelf") or m.get("userId", "") == bot_id]
        if message.in_group and not ours:
            return None
        return saying(_without(ours, content["text"]) or "/help")
    if message.in_group:
        return None
    if content.get("type") == "location":
        place = " ".join(filter(None, [content.get("title"), content.get("address")]))
        return saying(f"📍 {place} ({content['latitude']}, {content['longitude']})")
    if content.get("type") == "image" and content["contentProvider"]["type"] == "line":
        return replace(job, pictures=[content["id"]])
    return replace(saying("greeting" if event["type"] == "follow" else "text_only"), kind="notice")


def _without(mentions: list[dict[str, Any]], text: str) -> str:
    units = well_formed(text).encode("utf-16-le")  # LINE counts in these.
    for mention in sorted(mentions, key=lambda mention: -mention["index"]):
        start, end = 2 * mention["index"], 2 * (mention["index"] + mention["length"])
        units = units[:start] + units[end:]
    return units.decode("utf-16-le", errors="replace").strip()
