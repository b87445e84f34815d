"""Takes records and messages out of storage: by an erase, or by age in the daily sweep."""

import time
from collections.abc import Sequence
from typing import Any

from lambda_function.core.bot import Bot
from lambda_function.core.entries import QUOTED, Entry
from lambda_function.core.errors import StorageError
from lambda_function.core.message import Erasure
from lambda_function.core.records import FORMAT
from lambda_function.core.text import digest
from lambda_function.services.dynamodb import Item, Table, transact
from lambda_function.storage.collection import (
    ATTEMPTS,
    HOLDERS,
    Bookkeeping,
    Collection,
    Storage,
    collection_of,
    collections,
    days_from_now,
)
from lambda_function.storage.media import Pictures
from lambda_function.storage.people import Visits
from lambda_function.storage.sessions import Session, key_name, touch
from lambda_function.storage.uploads import UPLOADS

REMOVED = "(removed)"
QUOTING_TOOLS = ("recall",)  # A stored result of theirs may quote any turn.

Found = dict[Collection[Any], list[Item]]

# When each thing was last erased, under a digest of its name.
ERASURES = Bookkeeping("", dict, "owners", "erasures", "never", expires=False, backup="notes")
# Stands for what no collection of this release declares.
UNKNOWN = Bookkeeping("unknown", dict, erased="with_owner")

EXPIRING_FOLDERS = ("pictures/", "index/")

LAST_SWEEP = Bookkeeping("sweep", dict, "owners", "upkeep", "never", expires=False, backup="no")


def records_from(storage: Storage, erasure: Erasure) -> Found:
    """Return the stored items that an erase in a session takes, whoever has them."""
    session_id, found = erasure.session_id, Found()
    holders = {each.pk for each in HOLDERS.of(storage, session_id).all()}
    # A conversation with no `user_id` is the person of its own records.
    owned = [f"session#{session_id}", f"person#session:{session_id}"]
    for pk in dict.fromkeys([*holders, *_common_partitions(), *owned]):
        for collection, item in _items(storage, pk):
            is_its_own = erasure.is_whole and pk in owned and collection.erased != "never"
            if is_its_own or _is_covered(collection, item, erasure):
                found.setdefault(collection, []).append(item)
    return found


def records_of(storage: Storage, person_id: str) -> Found:
    """Return the stored items that are a person's, wherever they came from."""
    found = Found()
    for pk in [f"person#{person_id}", *_common_partitions()]:
        for collection, item in _items(storage, pk):
            if collection.erased != "never" and collection.origin(item).person == person_id:
                found.setdefault(collection, []).append(item)
    return found


def remove(storage: Storage, found: Found) -> None:
    """Holders go last, so that a run that is cut short finds the rest again."""
    for collection in sorted(found, key=lambda each: each is HOLDERS):
        collection.remove(storage, found[collection])


def erase_in_session(storage: Storage, erasure: Erasure) -> None:
    """Remove the messages that an erasure covers, and the records that came from them."""
    session = Session(storage, erasure.session_id)
    note_erased(storage, _names_of(erasure))
    Pictures(storage, session.id).erase(erasure)
    if erasure.is_whole:
        _erase_session(session, erasure)
        Visits(storage).forget_writers(session.id)
    else:
        remove(storage, records_from(storage, erasure))
        for collection, item in _items(storage, f"session#{session.id}"):
            collection.erase_around(storage, item)
        if not erasure.keeps_messages:
            _erase_turns(session, erasure)
    transact(touch(storage, session.id))


def forget_records(bot: Bot, collection: Collection[Any], items: list[Item]) -> None:
    """Remove records that a person has named, so that no search or restore brings them back."""
    note_erased(bot.storage, [name for item in items for name in collection.names(item)])
    collection.forget_in_histories(bot, items)
    collection.remove(bot.storage, items)


def count_messages(storage: Storage, erasure: Erasure) -> int:
    """Count the people's messages and the answers that an erasure covers."""
    log = list(Session(storage, erasure.session_id).log())
    kept = [None] * len(log) if erasure.is_whole else _without(log, erasure)
    gone = (entry for entry, stays in zip(log, kept, strict=True) if not stays)
    return sum(1 for entry in gone if entry.type != "tool" and not entry.data.get("tool_calls"))


def note_erased(storage: Storage, names: list[tuple[str, ...]]) -> None:
    for name in names:
        transact(ERASURES.of(storage).put(digest(*name), {"at": time.time()}))


def _names_of(erasure: Erasure) -> list[tuple[str, ...]]:
    """Return what to note of an erasure. `was_erased` looks for the same names."""
    session_id = erasure.session_id
    if erasure.keeps_messages:
        return []
    if erasure.is_whole:
        return [("history", session_id), ("session", session_id)]
    if erasure.file:
        return [("history", session_id)]
    if erasure.account is not None:
        return [("history", session_id), ("author", session_id, erasure.account)]
    return [("history", session_id), ("message", session_id, erasure.message_id or "")]


def was_erased(item: Item, erased: set[str]) -> bool:
    """Return whether a backup's item is among what these keys of `ERASURES` name."""
    collection = collection_of(item["pk"], item["sk"]) or UNKNOWN
    if any(digest(*name) in erased for name in collection.names(item)):
        return True
    if collection.erased == "never" or not erased:
        return False
    if collection.erased == "with_anything":
        return True
    origin = collection.origin(item)
    names = [
        ("session", origin.session),
        ("session", origin.person.partition("session:")[2]),
        ("author", origin.session, origin.author),
        ("message", origin.session, origin.message_id),
        ("person", origin.author if collection.erased == "as_a_copy" else origin.person),
    ]
    if collection.owner == "chat" and collection is not HOLDERS:
        names.append(("history", origin.session))
    return any(name[-1] and digest(*name) in erased for name in names)


def _items(storage: Storage, pk: str) -> list[tuple[Collection[Any], Item]]:
    found = storage.table.query(pk)
    return [(collection_of(item["pk"], item["sk"]) or UNKNOWN, item) for item in found]


def _common_partitions() -> list[str]:
    common = (each for each in collections() if each.owner in ("owners", "everybody"))
    return list(dict.fromkeys(each.partition for each in common if each.erased != "never"))


def _is_covered(collection: Collection[Any], item: Item, erasure: Erasure) -> bool:
    origin = collection.origin(item)
    if origin.session != erasure.session_id:
        return False
    if collection is UNKNOWN:  # What is kept only for a while is a copy of something.
        return "expires_at" in item
    is_from_it = erasure.covers(origin.author, origin.message_id)
    is_from_it |= collection.owner == "chat" and "author" not in item  # It may be anyone's.
    match collection.erased:
        case "with_origin":
            return is_from_it and not erasure.keeps_messages
        case "as_a_copy":
            return is_from_it
    return collection.erased == "with_anything"


def _erase_session(session: Session, erasure: Erasure) -> None:
    for _ in range(ATTEMPTS):
        item = session.table.get(session.key) or {}
        found = records_from(session.storage, erasure)
        # If a turn came in meanwhile, it may have pages that are not on our list.
        if session.delete_if_unchanged(item):
            remove(session.storage, found)
            return
    raise StorageError("The session is too busy to be erased. Try again.")


def _erase_turns(session: Session, erasure: Erasure) -> None:
    asked = [entry for entry in session.log() if entry.type == "human"]
    if _without(asked, erasure) == asked:
        return
    # Results that quote go first and the turns last, so a run that is cut short is taken up again.
    session.rewrite(lambda batch: _without(batch, None))
    session.rewrite(lambda batch: _without(batch, erasure))


def _without(batch: Sequence[Entry | None], erasure: Erasure | None) -> list[Entry | None]:
    """Put None in each removed entry's place, and blank what quotes one."""
    kept: list[Entry | None] = []
    is_removing = False
    for entry in batch:
        if entry and entry.type == "human" and erasure:
            is_removing = erasure.covers(entry.metadata.author, entry.metadata.message_id)
            entry = _unquoted(entry, erasure)
        if entry and entry.type == "tool" and entry.data.get("name") in QUOTING_TOOLS:
            entry = entry.with_content(REMOVED)
        kept.append(None if is_removing else entry)
    return kept


def _unquoted(entry: Entry, erasure: Erasure) -> Entry:
    def is_erased(block: dict[str, Any]) -> bool:
        source = block[QUOTED]
        if erasure.file:
            is_theirs = erasure.account in (None, source.get("author") or entry.metadata.author)
            return is_theirs and erasure.is_quote_of_the_file(str(block["text"]))
        return bool(source) and erasure.covers(
            source.get("author", ""), source.get("message_id", "")
        )

    if not (gone := [block for block in entry.quotes if is_erased(block)]):
        return entry
    blank = {"type": "text", "text": REMOVED, QUOTED: {}}
    return entry.with_content([blank if each in gone else each for each in entry.data["content"]])


def sweep(storage: Storage) -> None:
    days, last = storage.settings.retention_days, LAST_SWEEP.of(storage)
    if storage.bucket.name:
        _sweep_files(storage)
    if days or (last.get() or {}).get("days") != 0:  # If not, DynamoDB's own expiry does it all.
        _sweep_sessions(storage)
        _sweep_records(storage)
        transact(last.put("", {"days": days}))


def _sweep_files(storage: Storage) -> None:
    bucket = storage.bucket
    for folder in EXPIRING_FOLDERS if storage.settings.retention_days else ():
        bucket.delete([key for key, at in bucket.times(folder).items() if storage.is_expired(at)])
    bucket.delete([key for key, at in bucket.times(UPLOADS).items() if at < days_from_now(-1)])


def _sweep_sessions(storage: Storage) -> None:
    table = Table(storage.settings.session_table)
    for item in table.scan_all():
        if item.get("KubifuriFormat") == FORMAT:  # What only LangChain has written has no times.
            Session(storage, item[key_name(table)]).expire(item)


def _sweep_records(storage: Storage) -> None:
    for item in storage.table.scan_all():
        collection = collection_of(item["pk"], item["sk"])
        if collection and item.get("format", FORMAT) <= FORMAT:
            collection.sweep(storage, item)
