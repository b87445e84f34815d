"""Writes a backup, an item at a time. The bot may be running meanwhile."""

import json
import shutil
import tempfile
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from kubifuri.aws.account import ignoring
from kubifuri.backup import archive
from kubifuri.backup.stores import SESSION_KEY, Item, Stores, collection_for
from lambda_function.core import version
from lambda_function.core.records import FORMAT
from lambda_function.storage.sessions import LARGE, PAGES


def write(stores: Stores, path: Path) -> dict[str, int]:
    """Return how much was written. An older file is replaced only by a whole one."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".backup-") as scratch:
        (draft := Path(scratch, "draft")).touch(mode=0o600)
        with (
            zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as zipped,
            Path(scratch, "sessions").open("w+b") as sessions,
        ):
            about = {"format": FORMAT, "version": version.VERSION, "time": time.time()}
            counts = _write_tables(stores, zipped, sessions)
            counts["files"] = _write_files(stores, zipped)
            zipped.writestr(archive.ABOUT, json.dumps(about | {"counts": counts}))
        draft.replace(path)
    return counts


def _write_tables(stores: Stores, zipped: zipfile.ZipFile, sessions: IO[bytes]) -> dict[str, int]:
    """A ZIP takes one file at a time, so the sessions wait in another."""
    counts = {"sessions": 0, "records": 0}
    with zipped.open(archive.RECORDS, "w", force_zip64=True) as records:
        counts["records"] += archive.write_items(records, filter(_is_wanted, stores.records()))
        for session in stores.sessions():
            counts["sessions"] += archive.write_items(sessions, [session])
            counts["records"] += archive.write_items(records, _rest_of_the_log(stores, session))
    sessions.seek(0)
    with zipped.open(archive.SESSIONS, "w", force_zip64=True) as file:
        shutil.copyfileobj(sessions, file)
    return counts


def _is_wanted(item: Item) -> bool:
    has_expired = float(item.get("expires_at", {}).get("N", "inf")) <= time.time()
    collection = collection_for(item)
    is_with_its_session = collection in (PAGES, LARGE)
    return not (has_expired or is_with_its_session or (collection and collection.backup == "no"))


def _rest_of_the_log(stores: Stores, session: Item) -> Iterator[Item]:
    """Leave out a page that was archived after the session was read: its messages are in both."""
    if "KubifuriFormat" not in session:
        return
    session_id, archived = session[SESSION_KEY]["S"], session.get("KubifuriArchived", {"N": 0})
    for page in stores.records_of(session_id, f"page#{session['KubifuriEpoch']['S']}#"):
        if int(page["sk"]["S"].split("#")[2]) <= int(archived["N"]):
            yield page
    yield from stores.records_of(session_id, "large#")


def _write_files(stores: Stores, zipped: zipfile.ZipFile) -> int:
    count = 0
    for key in (key for folder in archive.FOLDERS for key in stores.files(f"{folder}/")):
        with ignoring("NoSuchKey"):  # It has just been erased.
            body = stores.s3.get_object(Bucket=stores.bucket, Key=key)["Body"]
            with zipped.open(archive.MEDIA + key, "w") as file:
                shutil.copyfileobj(body, file)
            count += 1
    return count
