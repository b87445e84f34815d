"""Installs the libraries of the chosen engines, and no others."""

import importlib
import subprocess
import sys
from collections.abc import Iterable
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from device.errors import DeviceError
from device.voice.config import EarsConfig, Senses

FOLDER = Path(__file__).with_name("requirements")
OF_SERVERS = {"wyoming": "wyoming", "openai": "http", "voicevox": "http"}
OF_VOICES = {"en": ["en"], "ja": ["ja"], "zh-TW": ["zh-TW", "traditional", "en"]}


def for_recognition(ears: EarsConfig) -> set[str]:
    return {OF_SERVERS.get(ears.engine, "whisper"), "traditional"}


def for_engines(senses: Senses) -> set[str]:
    parts = for_recognition(senses.ears) if senses.ears else set()
    for language, voice in senses.voices.items():
        parts.update(OF_VOICES[language] if voice.is_built_in else [OF_SERVERS[voice.engine]])
    return parts


def for_all(senses: Senses) -> set[str]:
    parts = {"hardware", *for_engines(senses)}
    if ears := senses.ears:
        parts |= {"ears", "openwakeword"} if ears.wake.endswith(".tflite") else {"ears"}
    return parts


def missing(parts: Iterable[str], folder: Path = FOLDER) -> list[str]:
    """Return the parts' requirements that are not met. Each part is a file in `folder`."""
    lines = {line for part in parts for line in (folder / f"{part}.txt").read_text().split()}
    return sorted(line for line in lines if not _is_installed(line))


def install(parts: Iterable[str], folder: Path = FOLDER) -> None:
    if wanted := missing(parts, folder):
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        done = subprocess.run([*pip, "--retries=2", *wanted], capture_output=True, text=True)
        if done.returncode:
            reason = done.stderr.strip()[-400:]
            raise DeviceError(f"pip could not install {', '.join(wanted)}: {reason}")
        importlib.invalidate_caches()


def _is_installed(requirement: str) -> bool:
    name, _, pinned = requirement.partition(">=")[0].partition("==")
    try:
        return pinned in ("", version(name))
    except PackageNotFoundError:
        return False
