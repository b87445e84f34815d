"""The backup file: a ZIP with `about.json`, a JSON Lines file for each table, and `media/`."""

import base64
import json
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any

from boto3.dynamodb.types import TypeDeserializer

from kubifuri.backup.stores import SESSION_KEY, Item
from kubifuri.errors import CommandError
from lambda_function.core.records import FORMAT

ABOUT, SESSIONS, RECORDS, MEDIA = "about.json", "sessions.jsonl", "records.jsonl", "media/"
FOLDERS = ("pictures", "documents", "index")
FILE_KEY = rf"({'|'.join(FOLDERS)})/\w+/\w[\w.-]*"
LONGEST_LINE_BYTES = 8_000_000  # An item has at most 400 KB, but its JSON is longer.


def write_items(file: IO[bytes], items: Iterable[Item]) -> int:
    count = 0
    for item in items:
        text = json.dumps(item, ensure_ascii=False, default=lambda b: base64.b64encode(b).decode())
        file.write(text.encode() + b"\n")
        count += 1
    return count


class Backup:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive

    def check(self) -> None:
        """Read all of it, and raise if any part is not as we write it."""
        about = json.loads(self._archive.read(ABOUT))
        if about["format"] > FORMAT:
            raise CommandError("That backup was made by a later Kubifuri. Update this one.")
        found = {
            "sessions": sum(bool(item[SESSION_KEY]["S"]) for item in self.sessions()),
            "records": sum(bool(item["pk"]["S"] and item["sk"]["S"]) for item in self.records()),
            "files": sum(bool(re.fullmatch(FILE_KEY, key)) for key in self.files()),
        }
        if found != about["counts"] or found["files"] != len(self.files()):
            raise ValueError("its contents differ from its list")
        for item in chain(self.sessions(), self.records()):
            TypeDeserializer().deserialize({"M": item})
        if damaged := self._archive.testzip():
            raise ValueError(f"{damaged} is damaged")

    @property
    def begun_at(self) -> float:
        return float(json.loads(self._archive.read(ABOUT))["time"])

    def sessions(self) -> Iterator[Item]:
        return self._items(SESSIONS)

    def records(self) -> Iterator[Item]:
        return self._items(RECORDS)

    def files(self) -> list[str]:
        names = self._archive.namelist()
        return [n.removeprefix(MEDIA) for n in names if n.startswith(MEDIA) and n[-1] != "/"]

    def open(self, key: str) -> IO[bytes]:
        return self._archive.open(MEDIA + key)

    def _items(self, name: str) -> Iterator[Item]:
        with self._archive.open(name) as file:
            while line := file.readline(LONGEST_LINE_BYTES):
                yield json.loads(line, object_hook=_with_bytes)


@contextmanager
def checked(path: Path) -> Iterator[Backup]:
    faults = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, LookupError, TypeError)
    with ExitStack() as parts:
        try:
            backup = Backup(parts.enter_context(zipfile.ZipFile(path)))
            backup.check()
        except (*faults, ValueError, ArithmeticError, AttributeError) as error:
            raise CommandError(
                f"{path} is not a whole backup of Kubifuri ({error}). Nothing was restored."
            ) from None
        yield backup


def _with_bytes(value: dict[str, Any]) -> dict[str, Any]:
    """Only other programs' items have binary values."""
    match value:
        case {"B": str(text)}:
            return {"B": base64.b64decode(text)}
        case {"BS": list(texts)}:
            return {"BS": [*map(base64.b64decode, texts)]}
    return value
