"""A session's pictures, in the bucket. A key says whose it is, so erasing reads no history."""

from collections.abc import Sequence

from lambda_function.core.errors import BotError
from lambda_function.core.message import Erasure, Message
from lambda_function.core.parts import Photo, Picture
from lambda_function.core.text import digest
from lambda_function.services.telemetry import log_failure
from lambda_function.storage.collection import Storage


class Pictures:
    """A name is `TURN-N`, then the marks of the messages that it depends on, joined by dots."""

    def __init__(self, storage: Storage, session_id: str) -> None:
        self._storage, self._bucket = storage, storage.bucket
        self._prefix = f"pictures/{digest(session_id)}/"

    def keep(self, message: Message, turn_id: str, photos: Sequence[Photo] = ()) -> list[str]:
        """Store a message's pictures and then its reply's photos. Return all the names, or none."""
        pictures = [*message.pictures, *(Picture(each.jpeg) for each in photos)]
        if not pictures or not self._bucket.name:
            return []
        names = [_name(message, each, f"{turn_id}-{n}") for n, each in enumerate(pictures)]
        try:
            self._storage.write(message, [])  # The bucket has no fence, so ask the table's.

            for name, picture in zip(names, pictures, strict=True):
                self._bucket.put(self._prefix + name, picture.jpeg, "image/jpeg")
        except BotError as error:
            log_failure("pictures not kept", error)
            return []
        return names

    def get(self, name: str) -> bytes | None:
        return self._bucket.get(self._prefix + name) if self._bucket.name else None

    def covered_by(self, erasure: Erasure) -> list[str]:
        if erasure.file or erasure.keeps_messages:
            return []
        wanted = {_mark(e) for e in (erasure.account, erasure.message_id) if e is not None}
        return [name for name in self._times() if wanted <= {*name.split(".")}]

    def erase(self, erasure: Erasure) -> None:
        self._delete(self.covered_by(erasure))

    def discard(self, turn_id: str) -> None:
        self._delete([name for name in self._times() if name.startswith(turn_id)])

    def _times(self) -> dict[str, float]:
        found = self._bucket.times(self._prefix) if self._bucket.name else {}
        return {key.removeprefix(self._prefix): at for key, at in found.items()}

    def _delete(self, names: list[str]) -> None:
        self._bucket.delete([self._prefix + name for name in names])


def _name(message: Message, picture: Picture, start: str) -> str:
    others = filter(None, [message.external_id, picture.author, picture.message_id])
    return ".".join([start, *dict.fromkeys(map(_mark, [message.person.account, *others])), "jpg"])


def _mark(name: str) -> str:
    return digest(name)[:16]
