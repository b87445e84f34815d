"""Keeps the emulator's bucket as files in the data folder, so that pictures outlast a stop."""

import re
from datetime import UTC, datetime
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
            await self._restore(name, objects)
        result = await self._service(method, path, *request)
        if method not in ("GET", "HEAD"):
            self._objects = objects
            self._written.add(path.removeprefix(f"/{name}/"))
        return result

    async def save(self) -> None:
        if self._saved is None or not self._written:
            return
        for key in self._saved - self._objects.keys():  # First, as it makes room.
            if re.fullmatch(KEY, key):
                (self._folder / key).unlink(missing_ok=True)
        for key in self._written & self._objects.keys():
            if re.fullmatch(KEY, key):
                (file := self._folder / key).parent.mkdir(parents=True, exist_ok=True)
                write_private(file, self._objects[key]["body"])
        self._saved, self._written = set(self._objects), set()

    async def _restore(self, bucket: str, objects: dict[str, Any]) -> None:
        for draft in self._folder.glob("*/*/.*"):  # Left by a kill, where no erase would find it.
            draft.unlink()
        for file in self._folder.glob("*/*/[!.]*"):
            key = file.relative_to(self._folder).as_posix()
            await self._service("PUT", f"/{bucket}/{key}", {}, file.read_bytes(), {})
            written_at = datetime.fromtimestamp(file.stat().st_mtime, UTC)
            objects[key]["last_modified"] = f"{written_at:%Y-%m-%dT%H:%M:%S}.000Z"
        self._saved = set(objects)
