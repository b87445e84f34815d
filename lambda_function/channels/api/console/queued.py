"""The console's messages on AWS. A request cannot stream or wait long there, so the worker answers,
and the page asks how far it is."""

import base64
import contextlib
import json
import time
from dataclasses import replace
from typing import Any

from lambda_function.channels.api.chat import ChatRoutes, body_of
from lambda_function.channels.api.ids import session_id_of
from lambda_function.channels.api.store import PROGRESS
from lambda_function.core.bot import Bot
from lambda_function.core.clock import JOB_SECONDS
from lambda_function.core.component import Component, route
from lambda_function.core.errors import BotError, ErasedError, StorageError, is_a_fault
from lambda_function.core.gateway import (
    LAMBDAS_BYTES,
    Caller,
    Request,
    Response,
    error_body,
    identifier,
    respond,
)
from lambda_function.core.jobs import Job
from lambda_function.core.message import CONSOLE, Message
from lambda_function.core.reply import NOT_KEPT
from lambda_function.core.text import digest
from lambda_function.services.dynamodb import transact
from lambda_function.services.queue import Queue
from lambda_function.services.telemetry import log_failure, measure
from lambda_function.storage import uploads
from lambda_function.storage.idempotency import ask_to_stop

TELL_SECONDS = 0.5


class QueuedMessages(Component):
    @route("POST /console/messages")
    def _send(self, request: Request) -> Response:
        """Take the body of `POST /chat`. It may be too large for the queue, so it waits apart."""
        session_id = identifier(request.json_object(LAMBDAS_BYTES).get("session_id"), "session_id")
        key = identifier(request.headers.get("idempotency-key"), "Idempotency-Key")
        part = uploads.put(self.storage, base64.b64encode(request.body(LAMBDAS_BYTES)).decode())
        job = self.bot.api.job("console", session_id, part, key=key)
        Queue(self.bot.settings).send(replace(job, message=replace(job.message, account=CONSOLE)))
        return respond({"id": part})

    @route("GET /console/messages")
    def _progress(self, request: Request) -> Response:
        """Give the steps and the text so far, and at the end the `status` and `body` of `/chat`."""
        name = digest(request.query.get("id", ""))
        return respond(PROGRESS.of(self.storage, session_id_of(request)).get(name) or {})

    @route("POST /console/stop")
    def _stop(self, request: Request) -> Response:
        fields = request.json_object()
        session_id, key = (identifier(fields.get(name), name) for name in ("session_id", "key"))
        ask_to_stop(self.storage, session_id, key)
        return respond({})


def answer_queued(bot: Bot, job: Job, queued: Message) -> None:
    progress, name = PROGRESS.of(bot.storage, queued.chat.session_id), digest(job.message.id)
    if "status" in (progress.get(name) or {}):
        return
    news: dict[str, Any] = {"steps": [], "text": "", "time": 0}

    def tell(item: dict[str, Any]) -> None:
        if "step" in item:  # What was found may be erased elsewhere, so it is not stored.
            news["steps"].append(item["step"] | {"result": NOT_KEPT})
        news["text"] = item.get("text", "")
        if "tool" not in item and ("step" in item or time.time() > news["time"] + TELL_SECONDS):
            news["time"] = time.time() if news["text"] else 0
            with contextlib.suppress(BotError):
                progress.save(queued, name, news)

    waiting, fields = {"parts": [job.message.id]}, dict[str, Any]()
    try:
        fields = json.loads(uploads.bytes_of(bot.storage, waiting, "The message"))
        if queued.attempt.is_last_attempt:
            raise BotError("", code="internal")
        chat = ChatRoutes(bot, JOB_SECONDS, tell, queued.attempt)
        reply = chat.reply(fields | {"console": True}, job.payload["key"], Caller())
        ending = {"status": 200, "body": body_of(reply.as_kept())}
    except BotError as error:
        if isinstance(error, StorageError) or error.code == "storage_failed":
            raise
        log_failure("turn failed", error)
        measure(Errors=int(is_a_fault(error)))
        ending = {"status": error.status, "body": error_body(error, fields.get("language"))}
    try:
        progress.save(queued, name, ending)
    except ErasedError:  # As by /forget itself. The page must still learn that it is over.
        bare = {"reply": "", "via": "command", "steps": [], "usage": {}}
        is_plain = ending["status"] == 200 and reply.via == "command"
        transact(progress.replace(name, ending if is_plain else {"status": 200, "body": bare}))
    uploads.discard(bot.storage, [waiting])
