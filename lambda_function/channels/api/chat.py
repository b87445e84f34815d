"""Chat for programs: `POST /chat`, and the direct event `{session_id, prompt}`."""

import base64
import contextlib
from dataclasses import replace
from typing import Any

from lambda_function.channels.api.answering import answer
from lambda_function.channels.api.ids import check_writable, sender_for
from lambda_function.conversation.turn import new_turn
from lambda_function.core import files, parsers
from lambda_function.core.bot import Bot
from lambda_function.core.channel import Profile
from lambda_function.core.clock import REQUEST_SECONDS
from lambda_function.core.component import Component, route
from lambda_function.core.errors import (
    BadRequestError,
    BotError,
    ExplainedError,
    StorageError,
    TooLargeError,
)
from lambda_function.core.gateway import (
    LAMBDAS_BYTES,
    MAX_BODY_BYTES,
    Caller,
    Event,
    Request,
    Response,
    identifier,
    respond,
)
from lambda_function.core.message import (
    MAX_PICTURES,
    Attempt,
    File,
    Message,
    Person,
    Picture,
    Quote,
    Sender,
    cleaned,
)
from lambda_function.core.records import encode
from lambda_function.core.reply import Reply
from lambda_function.core.text import as_code, to_json, well_formed
from lambda_function.core.turn import Sink
from lambda_function.language.detection import Language, as_language
from lambda_function.language.phrases import say
from lambda_function.storage import uploads
from lambda_function.storage.idempotency import TurnRecord
from lambda_function.storage.media import Pictures
from lambda_function.storage.people import Profiles

MAX_PROMPT_CHARACTERS = 40_000
MAX_PREMISES_CHARACTERS = 8_000

FIELDS = "session_id prompt? user_id? role? timezone? premises? attachments?"
FORM = 'attachments must be a list such as [{"name": "cat.jpg", "base64": "…"}].'


class AttachmentError(ExplainedError):
    def __init__(self, name: str, why: BadRequestError) -> None:
        self._name, self._is_a_picture = as_code(name), why.code == "picture_failed"
        super().__init__(f"The attachment {name} {why}.", code="bad_request", status=400)

    def explain(self, language: Language, to_owner: bool, in_private: bool) -> str:
        return say("bad_picture" if self._is_a_picture else "bad_file", language, name=self._name)


def body_of(reply: Reply) -> dict[str, Any]:
    return {name: encode(reply)[name] for name in ("reply", "via", "steps", "usage")}


class ChatRoutes(Component):
    def __init__(
        self,
        bot: Bot,
        seconds: float = REQUEST_SECONDS,
        sink: Sink | None = None,
        attempt: Attempt | None = None,
    ) -> None:
        """The worker gives its own time, sink and attempt."""
        super().__init__(bot)
        self._seconds, self._sink, self._attempt = seconds, sink, attempt or bot.attempt

    @route("POST /uploads", for_any_token=True, takes="base64")
    def _upload(self, request: Request) -> Response:
        """Keep a part of a large file for a day."""
        part = request.json_object(LAMBDAS_BYTES).get("base64")
        return respond({"id": uploads.put(self.storage, part)})

    @route("POST /chat", for_any_token=True, takes=FIELDS)
    def _post(self, request: Request) -> Response:
        """Answer a message."""
        is_attaching = b'"attachments"' in request.body(LAMBDAS_BYTES)  # Parsing it may be slow.
        fields = request.json_object(LAMBDAS_BYTES if is_attaching else MAX_BODY_BYTES)
        reply = self.reply(fields, request.headers.get("idempotency-key"), request.caller)
        session_id = fields["session_id"]
        pictures = Pictures(self.storage, request.caller.session(session_id))
        body = body_of(reply)
        if reply.photos:
            found = [(name, jpeg) for name in reply.photos if (jpeg := pictures.get(name))]
            body["photos"] = [{"name": n, "base64": base64.b64encode(j).decode()} for n, j in found]
        if reply.files:
            made = [(each.name, data) for each in reply.files if (data := pictures.get(each.id))]
            body["files"] = [{"name": n, "base64": base64.b64encode(d).decode()} for n, d in made]
        return respond({"session_id": session_id, **body})

    def direct(self, event: Event) -> Response:
        reply = self.reply(event, event.get("idempotency_key"), Caller())
        return {"statusCode": 200, "body": reply.text}

    def reply(self, fields: dict[str, Any], key: object, caller: Caller) -> Reply:
        attached = _checked(fields.get("attachments"))
        message = self._message(fields, key, attached, caller)
        if not attached:
            return self._answer(message)
        may_come_again = message.redeliverable
        try:
            # A repeat is answered before its files are read, since they have been used up.
            reply = TurnRecord(self.storage, message).earlier_reply() if may_come_again else None
            if not reply:
                parts = [self._part(each, message.person) for each in attached]
                quotes = [each for each in parts if isinstance(each, Quote)]
                rest = [each for each in parts if not isinstance(each, Quote)]
                parts = [*cleaned(quotes, self.bot.settings.redact), *rest]
                reply = self._answer(replace(message, parts=(*message.parts, *parts)))
            may_come_again = False
        except BotError as error:
            may_come_again &= error.status in (409, 429) or error.status >= 500
            raise
        finally:
            if not may_come_again:
                with contextlib.suppress(StorageError):  # Then they expire.
                    uploads.discard(self.storage, attached)
        return reply

    def _answer(self, message: Message) -> Reply:
        turn = new_turn(self.bot, message, self.bot.deadline(self._seconds))
        turn.sink = self._sink or turn.sink
        return answer(turn)

    def _message(
        self, fields: dict[str, Any], key: object, files: list[Any], caller: Caller
    ) -> Message:
        prompt, sender = fields.get("prompt"), _sender(caller, fields)
        check_writable(self.bot, sender.session_id, from_the_console=fields.get("console") is True)
        prompt = "" if prompt is None and files else prompt
        if not isinstance(prompt, str) or not (prompt.strip() or files):
            raise BadRequestError("prompt must be a string that is not empty.")
        if len(prompt) > MAX_PROMPT_CHARACTERS:
            raise TooLargeError(
                f"prompt has {len(prompt):,} characters; the limit is {MAX_PROMPT_CHARACTERS:,}."
            )
        premises = {} if fields.get("premises") is None else fields["premises"]
        if not isinstance(premises, dict):
            raise BadRequestError('premises must be an object such as {"age": "80"}.')
        if len(to_json(premises)) > MAX_PREMISES_CHARACTERS:
            raise TooLargeError(f"premises are longer than {MAX_PREMISES_CHARACTERS:,} characters.")
        message = self.bot.api.message(sender, prompt, self._attempt, premises=premises)
        if fields.get("console") is True:
            message = replace(
                message, redo=str(fields.get("redo") or ""), robot=str(fields.get("robot") or "")
            )
        if sender.account and sender.timezone:  # For the terminal, and for linked accounts.
            Profiles(self.storage).complete(message, Profile(timezone=sender.timezone))
        message = replace(message, attached="".join(map(uploads.digest_of, files)))
        if key is None:
            return replace(message, redeliverable=False)
        return replace(message, id=identifier(key, "Idempotency-Key"))

    def _part(self, file: dict[str, Any], person: Person) -> Picture | Quote | File:
        name = well_formed(file["name"])[:200]
        data = uploads.bytes_of(self.storage, file, f"The attachment {name}")
        if files.is_named_as_a_document(name):
            return File(name, data)
        if files.is_named_as_sound(name):
            from lambda_function.models.transcription import transcribe

            words = transcribe(self.storage, person, name, data, self.bot.deadline(REQUEST_SECONDS))
            return files.heard_file(name, words)
        try:
            is_a_picture = files.is_named_as_a_picture(name)
            return files.picture(data) if is_a_picture else files.text_file(name, data)
        except BadRequestError as error:
            raise AttachmentError(name, error) from None


def _sender(caller: Caller, fields: dict[str, Any]) -> Sender:
    user_id, role, zone = (fields.get(name) for name in ("user_id", "role", "timezone"))
    if (is_from_the_console := fields.get("console") is True) and (user_id is not None or role):
        raise BadRequestError("console cannot go with a user_id or a role.")
    session = identifier(fields.get("session_id"), "session_id")
    sender = sender_for(caller, session, user_id, role, as_the_console=is_from_the_console)
    try:
        zone = "" if zone is None else parsers.timezone(identifier(zone, "timezone"))
    except ValueError as error:
        if not is_from_the_console:
            raise BadRequestError(f"timezone {error}.") from None
        zone = ""  # A browser may know no zone. Answers then name the one that is guessed.
    return replace(sender, timezone=zone, language=as_language(fields.get("language")))


def _checked(attachments: Any) -> list[dict[str, Any]]:
    if attachments is None:
        return []
    if not isinstance(attachments, list) or not all(map(_is_a_file, attachments)):
        raise BadRequestError(FORM)
    if len(attachments) > MAX_PICTURES:
        raise TooLargeError(
            f"There are {len(attachments)} attachments; the limit is {MAX_PICTURES}."
        )
    return attachments


def _is_a_file(value: Any) -> bool:
    is_named = isinstance(value, dict) and isinstance(value.get("name"), str)
    return is_named and (isinstance(value.get("base64"), str) or "parts" in value)
