"""A session's index: its messages as passages, in segments that one record lists.

The record is written only if nothing was erased since the log was read. A segment that it does not
list is never read, and the next writer deletes it.
"""

import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from itertools import islice
from zoneinfo import ZoneInfo

from lambda_function.core.clock import Deadline
from lambda_function.core.entries import QUOTED, Entry
from lambda_function.core.errors import StorageError
from lambda_function.core.message import Erasure, Message
from lambda_function.core.text import digest, pieces, well_formed
from lambda_function.features.memory.store import LISTINGS, Listing, ask_for_indexing
from lambda_function.models.search_vectors import embedded
from lambda_function.services.dynamodb import ConditionFailedError, transact
from lambda_function.storage import search_index
from lambda_function.storage.collection import ATTEMPTS, Storage
from lambda_function.storage.search_index import PASSAGE_BYTES, Passage, Segment
from lambda_function.storage.sessions import Session, Window

# An answer seldom repeats the words of its question, and a subject lasts for some turns.
REACH = (0.5, 0.25, *[0.05] * 8)
LINE_CHARACTERS = 5  # Beside the text and its speaker: a colon, a line's end, and a gap's mark.
ELSEWHERE = ", in another chat"

SEGMENT_MESSAGES = 2_000
SHARE_OF_THE_TIME = 0.6  # The rest is for saving.


@dataclass(frozen=True)
class Found:
    chat: int  # 0 is the chat that asks.
    order: int  # Among that chat's passages.
    passage: Passage


def segment_of(
    log: Iterable[tuple[int, Entry]], timezone: str, origin: Sequence[str] = ("", "")
) -> Segment:
    """Index what people and the bot said, but no tool's result. A reply has its turn's origin."""
    found = []
    for position, entry in log:
        if entry.type == "human":
            origin = (entry.metadata.author, entry.metadata.message_id)
        if entry.type not in ("human", "ai", "chat"):
            continue
        named = entry.metadata.speaker or entry.data.get("name")
        speaker = str(named or ("you" if entry.type == "ai" else "user"))
        texts = [(entry.own_text, [origin])]
        for block in entry.quotes:
            quoted = (block[QUOTED].get("author", ""), block[QUOTED].get("message_id", ""))
            texts.append((str(block["text"]), [origin, quoted] if any(quoted) else [origin]))
        times = entry.at, _said_at(entry)
        found += [
            Passage(piece, speaker, position, *times, origins, entry.metadata.turn)
            for text, origins in texts
            for piece in pieces(well_formed(text), PASSAGE_BYTES)
        ]
    return Segment.of(found, (_label(each, timezone) for each in found))


def laid_out(best_first: list[Found], characters: int, timezone: str) -> tuple[str, set[int]]:
    """Return those that fit, in their order and under their dates, and the chats they are from."""
    chosen, headings = list[Found](), set[str]()
    for each in best_first:
        heading, passage = _heading(each, timezone), each.passage
        cost = len(passage.text) + len(passage.label) + LINE_CHARACTERS
        cost += 0 if f"{each.chat}{heading}" in headings else len(heading) + 1
        if cost <= characters or not chosen:
            characters -= cost
            chosen.append(each)
            headings.add(f"{each.chat}{heading}")
    lines, before = [], None
    for each in sorted(chosen, key=lambda each: (-each.chat, each.order)):
        heading = _heading(each, timezone)
        if not before or (before.chat, _heading(before, timezone)) != (each.chat, heading):
            lines.append(heading)
        elif each.order > before.order + 1:
            lines.append("…")
        lines.append(f"{each.passage.label}: {each.passage.text}")
        before = each
    return "\n".join(lines), {each.chat for each in chosen}


def _heading(found: Found, timezone: str) -> str:
    return f"[{_day(found.passage, timezone) or 'undated'}{ELSEWHERE if found.chat else ''}]"


def _label(passage: Passage, timezone: str) -> str:
    """Return the words by which a query can name its speaker or its month."""
    speaker = "" if passage.label in ("you", "user") else passage.label
    day = _day(passage, timezone)
    return f"{speaker} {day.day} {day:%B %Y}" if day else speaker


def _day(passage: Passage, timezone: str) -> date | None:
    at = passage.said_at
    return datetime.fromtimestamp(at, ZoneInfo(timezone)).date() if at > 0 else None


def _said_at(entry: Entry) -> int:
    try:
        said = datetime.fromisoformat(str(entry.metadata.time))
        return int(said.timestamp()) if said.year < 9000 else 0
    except (ValueError, OverflowError):
        return int(entry.at)


class Index:
    """A session's index as it was read. If a segment is lost or damaged, it starts afresh."""

    def __init__(self, storage: Storage, session_id: str) -> None:
        self._storage, self._session = storage, Session(storage, session_id)
        self._bucket, self._folder = storage.bucket, _folder_of(session_id)
        self._listings = LISTINGS.of(storage, session_id)
        self._listing = self._listings.get() or Listing()
        self.window: Window = self._session.window()
        is_ours = self._listing.epoch == self.window.epoch and self._listing.end <= self._length
        loaded = search_index.load_all(self._bucket, self._listing.keys if is_ours else [])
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

    def keep_only(self, is_kept: Callable[[search_index.Passage], bool]) -> None:
        self.segments = [each.only([*map(is_kept, each.passages)]) for each in self.segments]

    def drop_expired(self) -> None:
        self.keep_only(lambda passage: not self._storage.is_expired(passage.at))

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
        self.segments = [search_index.save(self._bucket, self._folder, each) for each in wanted]
        keys = [each.key for each in self.segments]
        oldest = min((p.at for each in wanted for p in each.passages if p.at), default=0)
        listing = Listing(self.window.epoch, end, keys, uuid.uuid4().hex, oldest)
        same = "#token = :token" if before.token else "attribute_not_exists(#pk)"
        writes = self._listings.put("", listing, when=same, token=before.token)
        if keys:
            when, values = self.window.unchanged("epoch", "edits")
            writes.append(self._session.table.check(self._session.key, when, None, **values))
        try:
            transact(writes)
        except ConditionFailedError:
            search_index.delete(self._bucket, {*keys} - {*before.keys})
            return False
        self._listing = listing
        search_index.delete(self._bucket, stale - {*keys})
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


def bring_up_to_date(storage: Storage, message: Message, deadline: Deadline) -> None:
    """Index a session's new messages, and give vectors to those that lack them."""
    index, working = Index(storage, message.chat.session_id), deadline.share(SHARE_OF_THE_TIME)
    index.extend(working)
    if storage.settings.retention_days:
        index.drop_expired()
    newest_first = [embedded(e, message.person, storage, working) for e in index.segments[::-1]]
    has_gained = any(not each.key for each in newest_first)
    index.segments = newest_first[::-1]
    if not index.save() or (has_gained and not working.seconds_left):
        ask_for_indexing(storage, message)


def erase(storage: Storage, erasure: Erasure) -> None:
    for _ in range(ATTEMPTS):
        if Index(storage, erasure.session_id).erase(erasure):
            return
    raise StorageError("The session is too busy to be erased. Try again.")


def _folder_of(session_id: str) -> str:
    return f"index/{digest(session_id)}"
