"""The pictures of the last few turns, which "what is this?" may be about."""

from lambda_function.core.errors import StorageError
from lambda_function.core.message import Message
from lambda_function.core.parts import MAX_PICTURES
from lambda_function.services.telemetry import log_failure
from lambda_function.storage.entries import Entry, pictures_of
from lambda_function.storage.pictures import Pictures
from lambda_function.storage.tables import Storage

PICTURE_TURNS = 5  # A picture is shown for so many turns, and paid for each time.


def earlier_pictures(storage: Storage, message: Message, window: list[Entry]) -> dict[str, bytes]:
    """Return the last few turns' newest pictures that fit beside the message's own, by name."""
    asked = [entry for entry in window if entry["type"] == "human"][-PICTURE_TURNS:]
    names = [name for entry in asked for name in pictures_of(entry)][::-1]
    pictures = Pictures(storage, message.chat.session_id)
    try:
        found = {name: pictures.get(name) for name in names[: MAX_PICTURES - len(message.pictures)]}
    except StorageError as error:
        log_failure("earlier pictures left out", error)
        return {}
    return {name: jpeg for name, jpeg in found.items() if jpeg}
