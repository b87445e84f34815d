"""A session's pictures, in the bucket. A key says whose it is, so erasing reads no history."""

import time
from collections.abc import Sequence

from lambda_function.core.errors import BotError
from lambda_function.core.jobs import Envelope, Job
from lambda_function.core.message import Erasure, Message
from lambda_function.core.parts import Photo, Picture
from lambda_function.core.text import digest
from lambda_function.services.queue import Queue
from lambda_function.services.s3 import Bucket
from lambda_function.services.telemetry import log_failure
from lambda_function.storage.partitions import DAY_SECONDS
from lambda_function.storage.tables import Storage

EXPIRY = "pictures_expire"  # A job: RETENTION_DAYS can change, which a bucket's own rule cannot.


class Pictures:
    """A name is `TURN-N`, then the marks of the messages that it depends on, joined by dots."""

    def __init__(self, storage: Storage, session_id: str) -> None:
        self._storage, self._session_id = storage, session_id
        self._bucket = Bucket(storage.settings.media_bucket)
        self._prefix = f"pictures/{digest(session_id)}/"

    def keep(self, message: Message, turn_id: str, photos: Sequence[Photo] = ()) -> list[str]:
        """Store a message's pictures and then its reply's photos. Return all the names, or none."""
        pictures = [*message.pictures, *(Picture(each.jpeg) for each in photos)]
        if not pictures or not self._bucket.name:
            return []
        names = [_name(message, each, f"{turn_id}-{n}") for n, each in enumerate(pictures)]
        try:
            self._storage.write(message, [])  # The bucket has no fence, so ask the table's.
            if days := self._storage.settings.retention_days:
                bare = Envelope(session_id=self._session_id, id=turn_id)
                job = Job(channel=message.chat.channel, kind=EXPIRY, message=bare, address={})
                due = time.time() + days * DAY_SECONDS
                Queue(self._storage.settings).send_at(due, job, apart=True)
            for name, picture in zip(names, pictures, strict=True):
                self._bucket.put(self._prefix + name, picture.jpeg, "image/jpeg")
        except BotError as error:
            log_failure("pictures not kept", error)
            return []
        return names

    def get(self, name: str) -> bytes | None:
        return self._bucket.get(self._prefix + name) if self._bucket.name else None

    def erase(self, erasure: Erasure) -> None:
        wanted = [_mark(e) for e in (erasure.account, erasure.message_id) if e is not None]
        self._delete([name for name in self._times() if {*wanted} <= {*name.split(".")}])

    def expire(self, turn_id: str) -> None:
        """Delete a turn's pictures, and any others that are older than RETENTION_DAYS."""
        is_expired, found = self._storage.is_expired, self._times().items()
        self._delete([name for name, at in found if name.startswith(turn_id) or is_expired(at)])

    def _times(self) -> dict[str, float]:
        found = self._bucket.times(self._prefix) if self._bucket.name else {}
        return {key.removeprefix(self._prefix): at for key, at in found.items()}

    def _delete(self, names: list[str]) -> None:
        self._bucket.delete([self._prefix + name for name in names])


def expire_all(storage: Storage) -> None:
    storage.delete_expired_files("pictures/")


def _name(message: Message, picture: Picture, start: str) -> str:
    others = filter(None, [message.external_id, picture.author, picture.message_id])
    return ".".join([start, *dict.fromkeys(map(_mark, [message.person.account, *others])), "jpg"])


def _mark(name: str) -> str:
    return digest(name)[:16]
