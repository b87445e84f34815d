"""The folder for a robot's Pi: the client, its robot.toml and its keys."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import device
from device import NAME_PATTERN
from kubifuri.errors import CommandError
from kubifuri.stack.folder import write_private

SIMULATED = "simulated"  # The name of the local stack's own robot, which no real one may have.
CONFIG = """\
name = "{name}"
{connection}
certificate = "certificate.pem"
private_key = "private.key"

driver = "{driver}"  # pantilthat, pca9685, gpio or simulated

# [eyes]
# camera = "picamera2"  # or usb
"""


def check_name(name: str) -> None:
    if not NAME_PATTERN.fullmatch(name):
        raise CommandError("A robot's name is 1 to 64 letters, digits, - or _.")


@contextmanager
def making(folder: Path) -> Iterator[None]:
    """Make the folder, and remove it after a failure. Half a robot would block the next try."""
    try:
        folder.mkdir(mode=0o700, parents=True)
    except OSError as error:
        raise CommandError(
            f"{folder} cannot be made: {error.strerror}. Remove it, or give another --folder."
        ) from None
    try:
        yield
    except BaseException:
        shutil.rmtree(folder)
        raise


def fill(
    folder: Path, *, name: str, driver: str, connection: str, certificate: str, key: str
) -> None:
    write_private(folder / "private.key", key)
    (folder / "certificate.pem").write_text(certificate)
    (folder / "robot.toml").write_text(
        CONFIG.format(name=name, connection=connection, driver=driver)
    )
    skipped = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(device.__file__).parent, folder / "device", ignore=skipped)
