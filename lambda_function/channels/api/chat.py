"""Chat for programs: `POST /chat`, and the direct event `{session_id, prompt}`."""

import base64
import contextlib
from dataclasses import replace
from typing import Any

from lambda_function.channels.api.ids import check_writable
from lambda_function.conversation.reply_check import failure_report
from lambda_function.conversation.turn import new_turn, summarise, take_turn
from lambda_function.core import files, parsers
from lambda_function.core.channel import Profile
from lambda_function.core.clock import REQUEST_SECONDS, Deadline
from lambda_function.core.component import Component, route
from lambda_function.core.errors import (
    BadRequestError,
    BotError,
    StorageError,
    TooLargeError,
    TurnError,
)
from lambda_function.core.gateway import (
    LAMBDAS_BYTES,
    MAX_BODY_BYTES,
    Event,
    Request,
    Response,
    identifier,
    respond,
)
from lambda_function.core.message import (
    CONSOLE,
    MAX_PICTURES,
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
from lambda_function.core.text import to_json, well_formed
from lambda_function.core.turn import Turn
from lambda_function.storage import media
from lambda_function.storage.idempotency import TurnRecord
from lambda_function.storage.media import Pictures
from lambda_function.storage.people import Profiles

MAX_PROMPT_CHARACTERS = 40_000
MAX_PREMISES_CHARACTERS = 8_000
# Both come after the turn's deadline, and together stay within `SAVING_SECONDS`.
SAVE_SECONDS = 1.7
GIVE_UP_SECONDS = 1

FORM = 'attachments must be a list such as [{"name": "cat.jpg", "base64": "…"}].'


class ChatRoutes(Component):
    @route("POST /uploads")
    def _upload(self, request: Request) -> Response:
        part = request.json_object(LAMBDAS_BYTES).get("base64")
        return respond({"id": media.put(self.storage, part)})

    @route("POST /chat")
    def _post(self, request: Request) -> Response:
        is_attaching = b'"attachments"' in request.body(LAMBDAS_BYTES)  # Parsing it may be slow.
        fields = request.json_object(LAMBDAS_BYTES if is_attaching else MAX_BODY_BYTES)
        reply = self._reply(fields, request.headers.get("idempotency-key"))
        session_id, pictures = fields["session_id"], Pictures(self.storage, fields["session_id"])
        body = {name: encode(reply)[name] for name in ("reply", "via", "steps", "usage")}
        if reply.photos:
            found = [(name, jpeg) for name in reply.photos if (jpeg := pictures.get(name))]
            body["photos"] = [{"name": n, "base64": base64.b64encode(j).decode()} for n, j in found]
        if reply.files:
            made = [(each.name, data) for each in reply.files if (data := pictures.get(each.id))]
            body["files"] = [{"name": n, "base64": base64.b64encode(d).decode()} for n, d in made]
        return respond({"session_id": session_id, **body})

    def direct(self, event: Event) -> Response:
        return {"statusCode": 200, "body": self._reply(event, event.get("idempotency_key")).text}

    def _reply(self, fields: dict[str, Any], key: object) -> Reply:
        attached = _checked(fields.get("attachments"))
        message = self._message(fields, key, attached)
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
                    media.discard(self.storage, attached)
        return reply

    def _answer(self, message: Message) -> Reply:
        deadline = self.bot.deadline(REQUEST_SECONDS)
        record = TurnRecord(self.storage, message)
        turn = new_turn(self.bot, message, deadline)
        try:  # The turn keeps its own deadline. This one is for a call to AWS that stalls.
            reply = Deadline(deadline.ends_at + SAVE_SECONDS).run(lambda: self._once(turn, record))
        except TimeoutError:
            return self._give_up(turn, record)
        if reply.summary_due:
            half = deadline.share(0.5)
            with contextlib.suppress(TimeoutError):
                half.run(lambda: summarise(self.bot, message, half))
        return reply

    def _once(self, turn: Turn, record: TurnRecord) -> Reply:
        """Answer a message once, even if it is sent again meanwhile."""
        if not turn.message.redeliverable:
            return take_turn(turn)
        try:
            return record.claim(turn.deadline) or take_turn(turn)
        except BotError as error:
            record.release()
            if isinstance(error, TurnError) and error.code == "erased":
                with contextlib.suppress(StorageError):
                    record.close()
            raise

    def _give_up(self, turn: Turn, record: TurnRecord) -> Reply:
        """Stop a stuck turn, so that its 504 is true, or find that it has just been saved."""

        def stop() -> Reply | None:
            self.storage.fence.abandon(turn.message)
            if record.is_done():
                return turn.reply
            record.release()
            return None

        with contextlib.suppress(TimeoutError, BotError):
            if saved := Deadline.after(GIVE_UP_SECONDS).run(stop):
                return saved
        text = failure_report(turn, turn.say("timeout"))
        raise TurnError(text, BotError("", code="timeout", status=504), [*turn.steps])

    def _message(self, fields: dict[str, Any], key: object, files: list[Any]) -> Message:
        session_id = identifier(fields.get("session_id"), "session_id")
        check_writable(self.bot, session_id, from_the_console=fields.get("console") is True)
        prompt, sender = fields.get("prompt"), _sender(session_id, fields)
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
        message = self.bot.api.message(sender, prompt, self.bot.attempt, premises=premises)
        if sender.account and sender.timezone:  # For the terminal, and for linked accounts.
            Profiles(self.storage).complete(message, Profile(timezone=sender.timezone))
        message = replace(message, attached="".join(map(media.digest_of, files)))
        if key is None:
            return replace(message, redeliverable=False)
        return replace(message, id=identifier(key, "Idempotency-Key"))

    def _part(self, file: dict[str, Any], person: Person) -> Picture | Quote | File:
        name = well_formed(file["name"])[:200]
        data = media.bytes_of(self.storage, file, f"The attachment {name}")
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
            raise BadRequestError(f"The attachment {name} {error}.") from None


def _sender(session_id: str, fields: dict[str, Any]) -> Sender:
    user_id, role, zone = (fields.get(name) for name in ("user_id", "role", "timezone"))
    account = "" if user_id is None else f"api:{identifier(user_id, 'user_id')}"
    if role not in (None, "owner", "member"):
        raise BadRequestError('role must be "owner" or "member".')
    if is_from_the_console := fields.get("console") is True:
        if account or role:
            raise BadRequestError("console cannot go with a user_id or a role.")
        account = CONSOLE
    try:
        zone = "" if zone is None else parsers.timezone(identifier(zone, "timezone"))
    except ValueError as error:
        if not is_from_the_console:
            raise BadRequestError(f"timezone {error}.") from None
        zone = ""  # A browser may know no zone. Answers then name the one that is guessed.
    return Sender(session_id=session_id, account=account, timezone=zone, stated_role=role)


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
