"""Puts words in the place of a message's sound."""

from dataclasses import replace

from lambda_function.core import files
from lambda_function.core.channel import Messenger
from lambda_function.core.deadline import Deadline
from lambda_function.core.errors import BotError
from lambda_function.core.message import Message
from lambda_function.core.parts import MAX_SOUND_SECONDS, Attachment, Quote
from lambda_function.core.text import as_code, cut_middle
from lambda_function.services.telemetry import log_failure
from lambda_function.storage.collection import Storage

SHOWN_BYTES = 1_500
MOST_SOUNDS = 3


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
