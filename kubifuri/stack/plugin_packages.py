"""Installs plugins/requirements.txt into the data folder, where it cannot harm our own packages."""

import shutil
import subprocess
import sys
from pathlib import Path

from kubifuri.terminal import note
from lambda_function.core.settings import Settings
from lambda_function.features.plugins import PluginSettings

REQUIREMENTS = Path("plugins/requirements.txt")


def folder(data: Path) -> Path:
    return data / "packages"


def install(settings: Settings, data: Path) -> None:
    has_code = any(source.is_python for source in settings.of(PluginSettings).plugins)
    if not has_code or not REQUIREMENTS.is_file():
        return
    wanted, installed = REQUIREMENTS.read_bytes(), folder(data) / REQUIREMENTS.name
    if installed.exists() and installed.read_bytes() == wanted:
        return
    note(f"Installing {REQUIREMENTS}.")
    shutil.rmtree(folder(data), ignore_errors=True)
    folder(data).mkdir()
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    command = [*pip, "--target", str(folder(data)), "-r", str(REQUIREMENTS)]
    if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
        note(f"{REQUIREMENTS} could not be installed: {done.stderr.strip()[-400:]}", "yellow")
    else:
        installed.write_bytes(wanted)
