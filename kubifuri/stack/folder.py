"""The data folder: who owns it now, and the small files in it."""

import json
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from kubifuri.errors import CommandError
from kubifuri.terminal import note

ENV_FILE = "env.json"
URL_FILE = "url"


def prepare(data: Path) -> Path:
    """Make the folder if it is missing, and close it to the computer's other users."""
    try:
        if not data.exists():
            data.mkdir(mode=0o700, parents=True, exist_ok=True)
            (data / ".gitignore").write_text("*\n")
        found = data.stat()
        if found.st_uid != os.getuid() or found.st_mode & stat.S_ISVTX:  # Such as /tmp.
            raise CommandError(
                f"{data} is not yours alone, so it cannot hold keys. Choose another with --data."
            )
        (data / "logs").mkdir(exist_ok=True)
        data.chmod(0o700)
    except OSError as error:
        raise CommandError(f"{data} cannot be used as the data folder: {error.strerror}.") from None
    return data.resolve()


def write_private(path: Path, content: str | bytes) -> None:
    """Write a file that only its owner can read, and that is never seen half written."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())  # Some file systems say only now that they are full.
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def kept_token(data: Path) -> str:
    path = data / "token"
    if not path.exists():
        write_private(path, secrets.token_urlsafe(24))
    return path.read_text().strip()


def parameters(data: Path) -> dict[str, str]:
    return dict(json.loads((data / ENV_FILE).read_bytes())["Parameters"])


def running(data: Path) -> tuple[str, dict[str, str]] | None:
    """Return the address and environment of a stack that is open to other commands, if any.

    A stack that was killed leaves these behind, so only the lock tells whether it is alive.
    """
    try:
        return (data / URL_FILE).read_text(), parameters(data)
    except FileNotFoundError:
        return None


@contextmanager
def ownership(data: Path) -> Iterator[bool]:
    """Yield True once this command has the folder, or False if a stack in it can be shared."""
    lock, told = FileLock(data / "lock"), False
    while True:
        try:
            lock.acquire(timeout=0.5)
            break
        except Timeout:
            if running(data):
                yield False
                return
            if not told:
                note(f"Waiting for another kubifuri command that is using {data}.")
                told = True
    try:
        _retract(data)  # Left behind by a command that was killed.
        yield True
    finally:
        _retract(data)
        lock.release()


def _retract(data: Path) -> None:
    for name in (URL_FILE, ENV_FILE):
        (data / name).unlink(missing_ok=True)
