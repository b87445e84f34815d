"""What waits or stays in the bucket: sessions' pictures and files, and uploads in parts."""

import base64
import hashlib
import re
import uuid
from collections.abc import Sequence
from typing import Any

from lambda_function.core.errors import BadRequestError, BotError, TooLargeError
from lambda_function.core.message import (
    MAX_FILE_BYTES,
    Erasure,
    File,
    Message,
    Part,
    Photo,
    Picture,
)
from lambda_function.core.reply import SentFile
from lambda_function.core.text import digest
from lambda_function.services.telemetry import log_failure
from lambda_function.storage.collection import Storage

PART_BYTES = 4_000_000  # As Base64, that is what one request can carry.
MAX_PARTS = 30
MOST_QUOTED = 5  # More marks would make a name too long for a disk.
UPLOADS = "uploads/"


class Pictures:
    """A name is `TURN-N`, then the marks of the messages that it depends on, joined by dots."""

    def __init__(self, storage: Storage, session_id: str) -> None:
        self._storage, self._bucket = storage, storage.bucket
        self._prefix = f"pictures/{digest(session_id)}/"

    def keep(self, message: Message, turn_id: str, photos: Sequence[Photo] = ()) -> list[str]:
        """Store a message's pictures and then its reply's photos. Return all the names, or none."""
        pictures = [*message.pictures, *(Picture(each.jpeg) for each in photos)]
        names = [_name(message, [each], f"{turn_id}-{n}", "jpg") for n, each in enumerate(pictures)]
        return names if self._put(message, names, [each.jpeg for each in pictures]) else []

    def keep_files(self, message: Message, turn_id: str, files: Sequence[File]) -> list[SentFile]:
        """Store what a turn hands back. It may have come from any part of the message."""
        parts = [each for each in message.parts if not isinstance(each, str)]
        quoted = [each for each in parts if each.message_id][-MOST_QUOTED:]
        sent = [
            SentFile(_name(message, quoted, f"{turn_id}-f{n}", "file"), each.name, len(each.data))
            for n, each in enumerate(files)
        ]
        return sent if self._put(message, [e.id for e in sent], [e.data for e in files]) else []

    def _put(self, message: Message, names: list[str], contents: list[bytes]) -> bool:
        if not names or not self._bucket.name:
            return False
        try:
            self._storage.write(message, [])  # The bucket has no fence, so ask the table's.
            for name, data in zip(names, contents, strict=True):
                kind = "image/jpeg" if name.endswith(".jpg") else "application/octet-stream"
                self._bucket.put(self._prefix + name, data, kind)
        except BotError as error:
            log_failure("pictures not kept", error)
            return False
        return True

    def starting_with(self, start: str) -> bytes | None:
        return next((self.get(name) for name in self._names(start)), None)

    def get(self, name: str) -> bytes | None:
        return self._bucket.get(self._prefix + name) if self._bucket.name else None

    def covered_by(self, erasure: Erasure) -> list[str]:
        if erasure.file or erasure.keeps_messages:
            return []
        wanted = {_mark(e) for e in (erasure.account, erasure.message_id) if e is not None}
        return [name for name in self._names() if wanted <= {*name.split(".")}]

    def erase(self, erasure: Erasure) -> None:
        self._delete(self.covered_by(erasure))

    def discard(self, turn_id: str) -> None:
        self._delete(self._names(turn_id))

    def _names(self, start: str = "") -> list[str]:
        keys = self._bucket.times(self._prefix + start) if self._bucket.name else {}
        return [key.removeprefix(self._prefix) for key in keys]

    def _delete(self, names: list[str]) -> None:
        self._bucket.delete([self._prefix + name for name in names])


def _name(message: Message, sources: Sequence[Part], start: str, ending: str) -> str:
    origins = (name for each in sources for name in (each.author, each.message_id))
    others = filter(None, [message.external_id, *origins])
    return ".".join([start, *dict.fromkeys(map(_mark, [message.person.account, *others])), ending])


def _mark(name: str) -> str:
    return digest(name)[:16]


def put(storage: Storage, encoded: object) -> str:
    """Keep a part for a day, and return its id. The id ends in a digest of the bytes."""
    data = _decoded(encoded, "The part")
    part_id = uuid.uuid4().hex[:16] + hashlib.sha256(data).hexdigest()[:16]
    storage.bucket.put(UPLOADS + part_id, data, "application/octet-stream")
    return part_id


def digest_of(file: dict[str, Any]) -> str:
    """Name a request's file without reading it. The same bytes, uploaded again, get the same."""
    return digest(str(file.get("base64")), *(each[16:] for each in _part_ids(file)))


def bytes_of(storage: Storage, file: dict[str, Any], what: str) -> bytes:
    """Return what a request gives as `base64`, or as `parts`."""
    if "parts" not in file:
        return _decoded(file.get("base64"), what)
    data = bytearray()
    for part_id in _part_ids(file):
        if (part := storage.bucket.get(UPLOADS + part_id)) is None:
            raise BadRequestError(f"{what} has a part that is used up or unknown. Upload it again.")
        data += part
        if len(data) > MAX_FILE_BYTES:
            raise TooLargeError(f"{what} is larger than the limit of 25 MB.")
    return bytes(data)


def discard(storage: Storage, files: list[dict[str, Any]]) -> None:
    storage.bucket.delete([UPLOADS + each for file in files for each in _part_ids(file)])


def _part_ids(file: dict[str, Any]) -> list[str]:
    ids = file.get("parts", [])
    is_a_list = isinstance(ids, list) and len(ids) <= MAX_PARTS
    if not is_a_list or not all(re.fullmatch("[0-9a-f]{32}", str(each)) for each in ids):
        raise BadRequestError(f"parts must list up to {MAX_PARTS} ids that POST /uploads gave.")
    return [str(each) for each in ids]


def _decoded(encoded: object, what: str) -> bytes:
    try:
        return base64.b64decode("".join(encoded.split()), validate=True)  # type: ignore[attr-defined]
    except (ValueError, AttributeError):
        raise BadRequestError(f"{what} is not valid Base64.") from None
