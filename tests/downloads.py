"""Fetches the models that slow tests read, since a test itself may reach only loopback."""

import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from device.cache import cache_folder
from device.voice import packages, parts
from device.voice.config import take_senses
from kubifuri.model.embedded import EMBEDDER, SECOND_CHOICE, VISION
from kubifuri.model.files import PROJECTOR, model_file

TINY_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# The hub that the test machines reach lacks Kokoro's voices, which its makers also put on npm.
CHINESE_VOICE = cache_folder() / "for-tests" / "zf_xiaoxiao.bin"


def fetch_voices():
    if not CHINESE_VOICE.exists():
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run(["npm", "pack", "--silent", "kokoro-js@1.2.1"], cwd=folder, check=True)
            with tarfile.open(next(Path(folder).iterdir())) as package:
                voice = package.extractfile(f"package/voices/{CHINESE_VOICE.name}").read()
        CHINESE_VOICE.parent.mkdir(parents=True, exist_ok=True)
        CHINESE_VOICE.write_bytes(voice)
    values = {"ears": {}, "voice": {"zh-TW": {"name": CHINESE_VOICE.name}}}
    packages.install(["openwakeword"])
    parts.install(take_senses(values, CHINESE_VOICE.parent), lambda *_: None)


def fetch_models():
    for model in (TINY_MODEL, EMBEDDER, SECOND_CHOICE, VISION, f"{VISION}:{PROJECTOR}"):
        model_file(model)


if __name__ == "__main__":
    for name in sys.argv[1:] or ["voices", "models"]:
        {"voices": fetch_voices, "models": fetch_models}[name]()
