"""Fetches a message's files from its chat service, and puts words in the place of its sound."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from lambda_function.core import files
from lambda_function.core.channel import Messenger
from lambda_function.core.clock import Deadline
from lambda_function.core.errors import BotError
from lambda_function.core.message import (
    MAX_PICTURES,
    MAX_SOUND_SECONDS,
    Attachment,
    File,
    Message,
    Picture,
    Quote,
    cleaned,
)
from lambda_function.core.settings import Settings
from lambda_function.core.text import as_code, cut_middle
from lambda_function.services.telemetry import log_failure
from lambda_function.storage.collection import Storage

EARLIER_DOCUMENTS = 3  # Of a thread that the bot joins, the newest so many are read.
AT_ONCE = 3  # A decoded photo takes a few hundred megabytes.

SHOWN_BYTES = 1_500
MOST_SOUNDS = 3


def opened(message: Message, messenger: Messenger, settings: Settings, until: Deadline) -> Message:
    """Return the message with a picture, a quote or a file in place of each attachment."""
    attached = [part for part in message.parts if isinstance(part, Attachment)]
    if sum(each.is_picture for each in attached if not each.is_background) > MAX_PICTURES:
        raise BotError("", code="too_many_pictures")
    earlier = [e for e in attached if e.is_background and files.is_named_as_a_document(e.name)]
    attached = [
        replace(e, reference="") if e in earlier[:-EARLIER_DOCUMENTS] else e for e in attached
    ]
    with ThreadPoolExecutor(AT_ONCE) as pool:
        found = list(pool.map(lambda each: _open(each, messenger, until), attached))
    read = [each for each in found if isinstance(each, Quote)]
    quotes = cleaned([*message.quotes, *read], settings.redact)
    documents = [each for each in found if isinstance(each, File)]
    pictures = [each for each in found if isinstance(each, Picture)]
    pictures.sort(key=lambda each: not each.is_background)
    return replace(message, parts=(message.text, *quotes, *documents, *pictures[-MAX_PICTURES:]))


def _open(file: Attachment, messenger: Messenger, deadline: Deadline) -> Picture | Quote | File:
    part: Picture | Quote | File = files.unread(file.name or "picture")
    is_a_document = files.is_named_as_a_document(file.name)
    try:
        if file.is_picture:
            part = files.picture(messenger.download(file.reference, deadline))
        elif file.reference and is_a_document:
            part = File(file.name, messenger.download(file.reference, deadline))
        elif file.reference and files.may_be_text(file.name):
            part = files.text_file(file.name, messenger.download(file.reference, deadline))
    except BotError as error:
        if file.is_picture and not file.is_background:
            raise BotError("", code="picture_failed") from error
        if is_a_document and not file.is_background:
            raise BotError("", code="document_not_fetched") from error
        log_failure("file not opened", error)
    return replace(
        part, author=file.author, message_id=file.message_id, is_background=file.is_background
    )


def transcribed(
    message: Message, messenger: Messenger, storage: Storage, until: Deadline
) -> Message:
    """The sender's own voice becomes their text, and any other sound a quote."""
    sounds = [part for part in message.parts if isinstance(part, Attachment) and _is_sound(part)]
    found: dict[object, str | Quote] = {}
    for sound in sounds[:MOST_SOUNDS]:
        is_own = sound.is_voice and not sound.message_id
        try:
            words = _words(sound, message, messenger, storage, until)
        except BotError as error:
            if is_own or error.code == "storage_failed":
                raise
            log_failure("sound not transcribed", error)
            continue
        if is_own and not words:
            raise BotError("", code="voice_empty")
        quote = files.heard_file(sound.name, words)
        found[sound] = (
            words if is_own else replace(quote, author=sound.author, message_id=sound.message_id)
        )
    parts = [found.get(part, part) for part in message.parts if part != ""]
    was_heard = any(isinstance(each, str) for each in found.values())
    return replace(message, parts=tuple(parts), was_heard=was_heard) if found else message


def as_shown(message: Message) -> str:
    """Return what was heard, for the start of the answer."""
    return f"🎤 {as_code(cut_middle(message.text, SHOWN_BYTES))}"


def _is_sound(file: Attachment) -> bool:
    is_sound = file.is_voice or files.is_named_as_sound(file.name)
    return is_sound and bool(file.reference) and not file.is_background


def _words(
    sound: Attachment, message: Message, messenger: Messenger, storage: Storage, until: Deadline
) -> str:
    from lambda_function.models.transcription import transcribe

    if sound.seconds > MAX_SOUND_SECONDS:
        raise BotError("", code="voice_too_long")
    try:
        data = messenger.download(sound.reference, until)
    except BotError as error:
        raise BotError("", code="voice_failed") from error
    return transcribe(storage, message.person, sound.name, data, until)
