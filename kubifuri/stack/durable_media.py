"""Keeps the emulator's bucket as files in the data folder, and not in memory."""

import re
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from ministack.services import s3

from kubifuri.stack.disk import Result, Service
from kubifuri.stack.folder import write_private

KEY = r"\w+/\w+/\w[\w.-]*"  # No other can be trusted as a path.


class DurableMedia:
    """Wraps ministack's handler for S3, and reads ministack's own state to save the objects."""

    def __init__(self, service: Service, folder: Path) -> None:
        self._service, self._folder = service, folder
        self._saved: set[str] | None = None  # Until what was kept has been put back.
        self._objects: dict[str, Any] = {}  # The bucket's, as ministack holds them.
        self._written: set[str] = set()  # Keys that are not saved yet.

    async def __call__(self, method: str, path: str, *request: Any) -> Result:
        name = path.split("/")[1]
        if name not in s3._buckets:
            return await self._service(method, path, *request)
        objects = s3._buckets[name]["objects"]
        if self._saved is None:
            self._restore(objects)
        key = path.removeprefix(f"/{name}/")
        if method == "GET" and key in objects and objects[key]["body"] is None:
            return await self._lend(key, objects, partial(self._service, method, path, *request))
        result = await self._service(method, path, *request)
        if method not in ("GET", "HEAD"):
            self._objects = objects
            self._written.add(key)
        return result

    async def _lend(
        self, key: str, objects: dict[str, Any], serve: Callable[[], Awaitable[Result]]
    ) -> Result:
        """Have a file's bytes in memory while a request reads them."""
        record = objects[key]
        try:
            record["body"] = (self._folder / key).read_bytes()
            record["size"], record["checksums"] = len(record["body"]), {}
        except FileNotFoundError:
            del objects[key]
        try:
            return await serve()
        finally:
            record["body"] = None

    async def save(self) -> None:
        if self._saved is None or not self._written:
            return
        for key in self._saved - self._objects.keys():  # First, as it makes room.
            if re.fullmatch(KEY, key):
                (self._folder / key).unlink(missing_ok=True)
        for key in self._written & self._objects.keys():
            if re.fullmatch(KEY, key) and (record := self._objects[key])["body"] is not None:
                (file := self._folder / key).parent.mkdir(parents=True, exist_ok=True)
                write_private(file, record["body"])
                record["body"] = None
        self._saved, self._written = set(self._objects), set()

    def _restore(self, objects: dict[str, Any]) -> None:
        for draft in self._folder.glob("*/*/.*"):  # Left by a kill, where no erase would find it.
            draft.unlink()
        for file in self._folder.glob("*/*/[!.]*"):
            key = file.relative_to(self._folder).as_posix()
            status = file.stat()
            written_at = datetime.fromtimestamp(status.st_mtime, UTC)
            objects[key] = s3._build_object_record(b"", {}) | {
                "body": None,
                "size": status.st_size,
                "last_modified": f"{written_at:%Y-%m-%dT%H:%M:%S}.000Z",
            }
        self._saved = set(objects)
