"""Installs the large libraries that only the local stack needs, when it first needs them."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

from filelock import FileLock

from device.cache import cache_folder
from device.errors import DeviceError
from device.voice import packages
from kubifuri.errors import CommandError
from kubifuri.terminal import note

FOLDER = Path(__file__).with_name("requirements")
PURPOSES = {"camera": "the simulated camera", "model": "the embedded model"}


def pip_lock() -> FileLock:
    """Return the lock that keeps two runs of pip out of one environment."""
    cache_folder().mkdir(parents=True, exist_ok=True)
    return FileLock(cache_folder() / "libraries.lock")


def install(part: Literal["camera", "model"], tell: Callable[[str], None] = note) -> None:
    if not packages.missing([part], FOLDER):
        return
    tell(f"Installing the libraries of {PURPOSES[part]}. This happens once.")
    try:
        with pip_lock():
            packages.install([part], FOLDER)
    except (DeviceError, OSError) as error:
        raise CommandError(str(error)) from None
