"""Chat for programs: `POST /chat`, and the direct event `{session_id, prompt}`."""

import base64
import contextlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from lambda_function.channels.api.ids import check_writable
from lambda_function.conversation.reply_check import failure_report
from lambda_function.conversation.turn import Conversation
from lambda_function.core import files, parsers
from lambda_function.core.bot import Bot
from lambda_function.core.channel import Channel, Profile
from lambda_function.core.clock import REQUEST_SECONDS, Deadline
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
from lambda_function.storage.collection import Storage
from lambda_function.storage.idempotency import TurnRecord
from lambda_function.storage.media import Pictures
from lambda_function.storage.people import Profiles

MAX_PROMPT_CHARACTERS = 40_000
MAX_PREMISES_CHARACTERS = 8_000
# Both come after the turn's deadline, and together stay within `SAVING_SECONDS`.
SAVE_SECONDS = 1.7
GIVE_UP_SECONDS = 1

Transcribe = Callable[[str, bytes], str]  # From a file's name and its bytes.

FORM = 'attachments must be a list such as [{"name": "cat.jpg", "base64": "…"}].'


class Chat:
    def __init__(self, bot: Bot, storage: Storage, channel: Channel) -> None:
        self._bot, self._storage, self._channel = bot, storage, channel
        self._conversation = Conversation(bot)

    def post(self, request: Request) -> Response:
        is_attaching = b'"attachments"' in request.body(LAMBDAS_BYTES)
        fields = request.json_object(LAMBDAS_BYTES if is_attaching else MAX_BODY_BYTES)
        reply, session_id = (
            self._reply(fields, request.headers.get("idempotency-key")),
            fields["session_id"],
        )
        body = {name: encode(reply)[name] for name in ("reply", "via", "steps", "usage")}
        if reply.photos:
            body["photos"] = written(self._storage, session_id, reply.photos)
        return respond({"session_id": session_id, **body})

    def direct(self, event: Event) -> Response:
        return {"statusCode": 200, "body": self._reply(event, event.get("idempotency_key")).text}

    def _reply(self, fields: dict[str, Any], key: object) -> Reply:
        files = checked(fields.get("attachments"))
        message = self._message(fields, key, files)
        if not files:
            return self._answer(message)
        may_come_again = message.redeliverable
        try:
            # A repeat is answered before its files are read, since they have been used up.
            reply = TurnRecord(self._storage, message).earlier_reply() if may_come_again else None
            if not reply:
                parts = read(files, self._storage, partial(self._words, message.person))
                reply = self._answer(replace(message, parts=(*message.parts, *parts)))
            may_come_again = False
        except BotError as error:
            may_come_again &= error.status in (409, 429) or error.status >= 500
            raise
        finally:
            if not may_come_again:
                with contextlib.suppress(StorageError):  # Then they expire.
                    media.discard(self._storage, files)
        return reply

    def _answer(self, message: Message) -> Reply:
        deadline = self._bot.deadline(REQUEST_SECONDS)
        record = TurnRecord(self._storage, message)
        turn = self._conversation.new_turn(message, deadline)
        try:  # The turn keeps its own deadline. This one is for a call to AWS that stalls.
            reply = Deadline(deadline.ends_at + SAVE_SECONDS).run(lambda: self._once(turn, record))
        except TimeoutError:
            return self._give_up(turn, record)
        if reply.summary_due:
            half = deadline.capped(deadline.seconds_left / 2)
            with contextlib.suppress(TimeoutError):
                half.run(lambda: self._conversation.summarise(message, half))
        return reply

    def _once(self, turn: Turn, record: TurnRecord) -> Reply:
        """Answer a message once, even if it is sent again meanwhile."""
        if not turn.message.redeliverable:
            return self._conversation.take_turn(turn)
        try:
            return record.claim(turn.deadline) or self._conversation.take_turn(turn)
        except BotError as error:
            record.release()
            if isinstance(error, TurnError) and error.code == "erased":
                with contextlib.suppress(StorageError):
                    record.close()
            raise

    def _give_up(self, turn: Turn, record: TurnRecord) -> Reply:
        """Stop a stuck turn, so that its 504 is true, or find that it has just been saved."""

        def stop() -> Reply | None:
            self._storage.fence.abandon(turn.message)
            if record.is_done():
                return turn.reply
            record.release()
            return None

        with contextlib.suppress(TimeoutError, BotError):
            if saved := Deadline.after(GIVE_UP_SECONDS).run(stop):
                return saved
        text = failure_report(turn, turn.say("timeout"))
        raise TurnError(text, code="timeout", status=504, steps=[*turn.steps])

    def _message(self, fields: dict[str, Any], key: object, files: list[Any]) -> Message:
        session_id = identifier(fields.get("session_id"), "session_id")
        check_writable(self._bot, session_id, from_the_console=fields.get("console") is True)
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
        message = self._channel.message(sender, prompt, self._bot.attempt, premises=premises)
        if sender.account and sender.timezone:  # For the terminal, and for linked accounts.
            Profiles(self._storage).complete(message, Profile(timezone=sender.timezone))
        message = replace(message, attached="".join(map(media.digest_of, files)))
        if key is None:
            return replace(message, redeliverable=False)
        return replace(message, id=identifier(key, "Idempotency-Key"))

    def _words(self, person: Person, name: str, sound: bytes) -> str:
        from lambda_function.models.transcription import transcribe

        return transcribe(self._storage, person, name, sound, self._bot.deadline(REQUEST_SECONDS))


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


def checked(attachments: Any) -> list[dict[str, Any]]:
    if attachments is None:
        return []
    if not isinstance(attachments, list) or not all(map(_is_a_file, attachments)):
        raise BadRequestError(FORM)
    if len(attachments) > MAX_PICTURES:
        raise TooLargeError(
            f"There are {len(attachments)} attachments; the limit is {MAX_PICTURES}."
        )
    return attachments


def read(
    attachments: list[dict[str, Any]], storage: Storage, transcribe: Transcribe
) -> list[Picture | Quote | File]:
    parts = [
        _part(name, media.bytes_of(storage, each, f"The attachment {name}"), transcribe)
        for each in attachments
        for name in [well_formed(each["name"])[:200]]
    ]
    quotes = cleaned([each for each in parts if isinstance(each, Quote)], storage.settings.redact)
    return [*quotes, *(each for each in parts if not isinstance(each, Quote))]


def upload(storage: Storage, request: Request) -> Response:
    return respond({"id": media.put(storage, request.json_object(LAMBDAS_BYTES).get("base64"))})


def written(storage: Storage, session_id: str, names: list[str]) -> list[dict[str, str]]:
    pictures = Pictures(storage, session_id)
    found = ((name, pictures.get(name)) for name in names)
    return [{"name": n, "base64": base64.b64encode(jpeg).decode()} for n, jpeg in found if jpeg]


def _is_a_file(value: Any) -> bool:
    is_named = isinstance(value, dict) and isinstance(value.get("name"), str)
    return is_named and (isinstance(value.get("base64"), str) or "parts" in value)


def _part(name: str, data: bytes, transcribe: Transcribe) -> Picture | Quote | File:
    if files.is_named_as_a_document(name):
        return File(name, data)
    if files.is_named_as_sound(name):
        return files.heard_file(name, transcribe(name, data))
    try:
        return (
            files.picture(data)
            if files.is_named_as_a_picture(name)
            else files.text_file(name, data)
        )
    except BadRequestError as error:
        raise BadRequestError(f"The attachment {name} {error}.") from None
