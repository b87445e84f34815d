"""LINE as a channel: its webhook turns signed events into jobs for the worker."""

import base64
import contextlib
import hmac
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from functools import partial
from urllib.parse import quote
from zoneinfo import ZoneInfo

from lambda_function.channels.line import LineSettings
from lambda_function.channels.line.events import parse
from lambda_function.channels.line.store import DUE, PhotoSets, Quotable
from lambda_function.channels.setup import need_all, signed_in
from lambda_function.core.channel import Channel, Messenger, Quota
from lambda_function.core.clock import Deadline
from lambda_function.core.component import diagnostic, on_job, route, settings_of
from lambda_function.core.errors import MALFORMED, BadRequestError, BotError, ErasedError
from lambda_function.core.gateway import Request, Response, respond
from lambda_function.core.jobs import Job
from lambda_function.core.message import Message
from lambda_function.language.phrases import say
from lambda_function.services.dynamodb import at_once
from lambda_function.services.queue import Queue
from lambda_function.services.telemetry import log_failure

ZONE = "Asia/Tokyo"  # LINE's months begin at midnight there.
SHARE_THAT_WARNS = 0.8


class Line(Channel):
    name, title = "line", "LINE"
    rations_pushes = True

    _settings = settings_of(LineSettings)

    @property
    def is_on(self) -> bool:
        return bool(self._settings.line_channel_access_token)

    def switches(self) -> list[tuple[str, str, bool]]:
        return [(self.name, "LINE_CHANNEL_ACCESS_TOKEN", self.is_on)]

    def messenger(self, message: Message, address: dict[str, str]) -> Messenger:
        from lambda_function.channels.line.messenger import LineMessenger  # Slow for a webhook.

        return LineMessenger(self._settings, self.storage, message, address)

    def is_group(self, session_id: str) -> bool:
        return not session_id.startswith("line:U")

    def quota(self) -> Quota | None:
        """Tell the owners once a month that little is left, and once that nothing is."""
        limit = self._number("message/quota", "value") if self.is_on else None
        used = None if limit is None else self._number("message/quota/consumption", "totalUsage")
        if limit is None or used is None:  # The plan has no limit, or LINE does not say.
            return None
        if used >= SHARE_THAT_WARNS * limit:
            key = "line_quota_low" if used < limit else "line_quota_spent"
            self.bot.tell_owners(
                f"{key}_{datetime.now(ZoneInfo(ZONE)):%Y%m}",
                lambda language: say(key, language, used=used, limit=limit),
            )
        return Quota(limit, used, ZONE)

    def recipients(self, session_id: str) -> int:
        """A push to a group counts once for each person in it."""
        chat_id = self.address(session_id)["to"]
        if not (kind := {"C": "group", "R": "room"}.get(chat_id[:1])):
            return 1
        return self._number(f"{kind}/{quote(chat_id, safe='')}/members/count", "count") or 1

    def admit(self, job: Job, message: Message) -> bool:
        photo_sets = PhotoSets(self.bot, message.chat.session_id)
        steps: list[Callable[[], object]] = [
            partial(self._keep, job, message),
            partial(photo_sets.are_waiting, message),
        ]
        _, are_waiting = at_once(lambda step: step(), steps)
        if "set" in job.payload and message.person.role != "stranger":
            photo_sets.add(job, message)
            return False
        if are_waiting:
            photo_sets.answer(message.attempt)
        return True

    def complete(self, job: Job, message: Message, deadline: Deadline) -> Message:
        if not (quoted := job.payload.get("quoted")):
            return message
        quotable = Quotable(self.storage, message.chat.session_id)
        found = quotable.find(quoted, message.person.account)
        return replace(message, parts=(*message.parts, *found))

    @on_job("overheard")
    def _overheard(self, job: Job, message: Message) -> None:
        self._keep(job, message)
        is_let_in = message.person.role != "stranger"
        if is_let_in and message.text and any(each.awaits(message) for each in self.bot.features):
            self.bot.delivery(replace(job, kind="message"), message).reply()

    def _keep(self, job: Job, message: Message) -> None:
        if message.external_id and job.kind != "notice" and message.person.role != "stranger":
            with contextlib.suppress(ErasedError):  # Its turn, if it has one, will say so.
                Quotable(self.storage, message.chat.session_id).keep(job, message)

    @on_job(DUE)
    def _photos_due(self, job: Job, message: Message) -> None:
        PhotoSets(self.bot, message.chat.session_id).answer_if_due(job, message.attempt)

    def _number(self, path: str, field: str) -> int | None:
        from lambda_function.channels.line.messenger import try_to_call

        value = try_to_call(self._settings, path).get(field)
        return value if isinstance(value, int) else None

    @route("GET /line/photo", needs_token=False)
    def _photo(self, request: Request) -> Response:
        from lambda_function.channels.line import messenger

        return messenger.serve(self._settings, self.storage, request)

    @route("POST /callback", needs_token=False)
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
                Queue(self.bot.settings).send(job)
        return respond({})

    def _verify(self, request: Request) -> None:
        if self.is_on and (secret := self._settings.line_channel_secret):
            digest = hmac.digest(secret.encode(), request.body(), "sha256")
            if request.header_matches("x-line-signature", base64.b64encode(digest).decode()):
                return
        message = "The signature is wrong; check LINE_CHANNEL_SECRET and LINE_CHANNEL_ACCESS_TOKEN."
        raise BadRequestError(message, code="bad_signature")

    @diagnostic("line")
    def _check(self, deadline: Deadline) -> str:
        from lambda_function.channels.line.messenger import call

        need_all(self._settings, "LINE_CHANNEL_SECRET", "LINE_CHANNEL_ACCESS_TOKEN")
        reply = call(self._settings, "info", deadline)
        if reply.status != 200:
            raise BotError(
                "LINE refused LINE_CHANNEL_ACCESS_TOKEN. Issue one on the Messaging API tab."
            )
        return signed_in(self, reply.json_object().get("displayName"))
