"""A session's pictures and files, in the bucket."""

from collections.abc import Sequence

from lambda_function.core.errors import BotError
from lambda_function.core.message import Erasure, File, Message, Part, Photo, Picture
from lambda_function.core.reply import SentFile
from lambda_function.core.text import digest
from lambda_function.services.telemetry import log_failure
from lambda_function.storage.collection import Storage

MOST_QUOTED = 5  # More marks would make a name too long for a disk.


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
