"""A session's index: segments in the bucket, and one record that lists them.

The record is written only if nothing was erased since the log was read. A segment that it does not
list is never read, and the next writer deletes it.
"""

import uuid
from collections.abc import Callable
from itertools import islice

from lambda_function.core.deadline import Deadline
from lambda_function.core.errors import StorageError
from lambda_function.core.message import Erasure
from lambda_function.core.text import digest
from lambda_function.features.memory.passages import segment_of
from lambda_function.features.memory.store import LISTINGS, Listing
from lambda_function.services.dynamodb import ConditionFailedError, transact
from lambda_function.storage import segments
from lambda_function.storage.collection import ATTEMPTS, Storage
from lambda_function.storage.segments import Segment
from lambda_function.storage.sessions import Session, Window

SEGMENT_MESSAGES = 2_000


class Index:
    """A session's index as it was read. If a segment is lost or damaged, it starts afresh."""

    def __init__(self, storage: Storage, session_id: str) -> None:
        self._storage, self._session = storage, Session(storage, session_id)
        self._bucket, self._folder = storage.bucket, _folder_of(session_id)
        self._listings = LISTINGS.of(storage, session_id)
        self._listing = self._listings.get() or Listing()
        self.window: Window = self._session.window()
        is_ours = self._listing.epoch == self.window.epoch and self._listing.end <= self._length
        loaded = segments.load_all(self._bucket, self._listing.keys if is_ours else [])
        self.segments = [each for each in loaded if each] if all(loaded) else []
        self.end = self._listing.end if self.segments else 0

    @property
    def lag(self) -> int:
        return self._length - self.end

    def whole(self) -> list[Segment]:
        """Return its segments, and then one that is made now of what it does not have yet."""
        return [*self.segments, self._read(self.lag)[0]] if self.lag else self.segments

    def extend(self, deadline: Deadline) -> None:
        while self.lag and deadline.seconds_left:
            new, end = self._read(SEGMENT_MESSAGES)
            if self.segments and len(self.segments[-1].passages) < SEGMENT_MESSAGES:
                new = self.segments.pop().followed_by(new)
            self.segments.append(new)
            self.end = end

    def keep_only(self, is_kept: Callable[[segments.Passage], bool]) -> None:
        self.segments = [each.only([*map(is_kept, each.passages)]) for each in self.segments]

    def erase(self, erasure: Erasure) -> bool:
        """Take out what is erased, and all of the window, whose positions an erase moves."""
        self.end = 0 if erasure.is_whole else min(self.end, self.window.archived)
        passages = (passage for each in self.segments for passage in each.passages)
        quoting = (p.position for p in passages if erasure.is_quote_of_the_file(p.text))
        self.end = min([self.end, *quoting])
        self.keep_only(
            lambda p: p.position < self.end and not any(erasure.covers(*o) for o in p.origins)
        )
        return self.save(even_unchanged=True)

    def save(self, *, even_unchanged: bool = False) -> bool:
        """Return False if another writer or an erase came first. Then nothing of this is kept."""
        wanted = [each for each in self.segments if each.passages]
        before, end = self._listing, self.end if wanted else 0
        is_same = ([e.key for e in wanted], end) == (before.keys, before.end)
        if is_same and not even_unchanged:
            return True
        stale = set(self._bucket.times(f"{self._folder}/"))
        if is_same and not stale:
            return True
        self.segments = [segments.save(self._bucket, self._folder, each) for each in wanted]
        keys = [each.key for each in self.segments]
        listing = Listing(self.window.epoch, end, keys, uuid.uuid4().hex)
        same = "#token = :token" if before.token else "attribute_not_exists(#pk)"
        writes = self._listings.put("", listing, when=same, token=before.token)
        if keys:
            when, values = self.window.unchanged("epoch", "edits")
            writes.append(self._session.table.check(self._session.key, when, None, **values))
        try:
            transact(writes)
        except ConditionFailedError:
            segments.delete(self._bucket, {*keys} - {*before.keys})
            return False
        self._listing = listing
        segments.delete(self._bucket, stale - {*keys})
        return True

    @property
    def _length(self) -> int:
        return self.window.archived + len(self.window.entries)

    def _read(self, most: int) -> tuple[Segment, int]:
        """Index the next messages, and return the position after them."""
        batches = list(islice(self._session.read(self.end, self.window), most))
        log = [(position, entry) for position, batch in batches for entry in batch]
        last = self.segments[-1].passages[-1:] if self.segments else []
        segment = segment_of(log, self._storage.settings.zone, *(p.origins[0] for p in last))
        return segment, batches[-1][0] + 1 if len(batches) == most else self._length


def erase(storage: Storage, erasure: Erasure) -> None:
    for _ in range(ATTEMPTS):
        if Index(storage, erasure.session_id).erase(erasure):
            return
    raise StorageError("The session is too busy to be erased. Try again.")


def _folder_of(session_id: str) -> str:
    return f"index/{digest(session_id)}"
