"""The daily sweep, which deletes all that has expired and brings each expiry up to date."""

from lambda_function.core.records import FORMAT
from lambda_function.services.dynamodb import Item, Table, transact
from lambda_function.storage.collection import (
    Bookkeeping,
    Storage,
    collection_of,
    days_from_now,
    key_of,
)
from lambda_function.storage.sessions import LARGE, PAGES, Session, key_name
from lambda_function.storage.uploads import UPLOADS

EXPIRING_FOLDERS = ("pictures/", "index/")

LAST_SWEEP = Bookkeeping("sweep", dict, "owners", "upkeep", "never", expires=False, backup="no")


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
    for item in Table(storage.settings.session_table).scan_all():
        session = Session(storage, item[key_name(Table(storage.settings.session_table))])
        if "KubifuriFormat" in item:  # Messages that only LangChain has written have no times.
            session.expire(item)


def _sweep_records(storage: Storage) -> None:
    for item in storage.table.scan_all():
        collection = collection_of(item["pk"], item["sk"])
        if not collection or item.get("format", FORMAT) > FORMAT:
            continue
        if collection in (PAGES, LARGE):
            if item["sk"].endswith("#000"):
                session = Session(storage, collection.origin(item).session)
                session.expire_batch(collection, item)
        elif collection.has_expired(storage, item):
            # It is read again, as it may have been written since the scan began.
            now = storage.table.get(key_of(item))
            if now and collection.has_expired(storage, now):
                collection.remove(storage, [now])
        elif not collection.days and ("at" in item or not collection.expires):
            _renew(storage, item, collection.expiry(storage, item.get("at", 0)))


def _renew(storage: Storage, item: Item, expiry: int | None) -> None:
    """Make DynamoDB's own expiry follow RETENTION_DAYS, which may have been raised or unset."""
    if item.get("expires_at") != expiry:
        change = "SET #expires_at = :expiry" if expiry else "REMOVE #expires_at"
        when = "attribute_exists(#pk)"
        storage.table.update(key_of(item), change, when=when, expiry=expiry).try_to_apply()
