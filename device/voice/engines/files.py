"""Finds a model's files: in a folder that the owner names, or fetched once from Hugging Face."""

import io
import re
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from tqdm import tqdm

from device.cache import cache_folder
from device.errors import DeviceError
from device.voice.engines import Progress

HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def cache_of(name: str) -> Path:
    return cache_folder() / name.replace("/", "--")


def model_file(model: str, file: str, folder: Path, progress: Progress) -> Path:
    """`model` is a folder, which may be relative to `folder`, or else a repository."""
    if (own := folder / Path(model).expanduser()).is_dir():
        if not (own / file).is_file():
            raise DeviceError(f"{own / file} is missing.")
        return own / file
    if not HUB_NAME.fullmatch(model):
        raise DeviceError(f"{model} is neither a folder nor a name like owner/model.")
    if not (path := cache_of(model) / file).exists():
        _download(model, file, progress)
    return path


def _download(model: str, file: str, progress: Progress) -> None:
    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, **options: Any) -> None:
            super().__init__(total=options.get("total"), file=io.StringIO())

        def display(self, *_: Any, **__: Any) -> None:
            progress(model, self.n / self.total if self.total else 0)

    try:
        hf_hub_download(model, file, local_dir=cache_of(model), tqdm_class=Bar)
    except Exception as error:  # The hub's client passes on its HTTP library's errors.
        status = getattr(getattr(error, "response", None), "status_code", None)
        reason = f"the hub answered {status}" if status else "the hub could not be reached"
        raise DeviceError(f"{file} of {model} could not be fetched: {reason}.") from None
