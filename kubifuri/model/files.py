"""Finds a model's GGUF file: on disk, or fetched once from Hugging Face."""

import re
import time
from collections.abc import Callable, Iterator
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from device.cache import cache_folder
from kubifuri.errors import CommandError
from kubifuri.terminal import note

if TYPE_CHECKING:  # The hub's client is slow to import.
    from kubifuri.model.hub import Repository

HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(:[\w.-]+)?")
# Those that have no GGUF of their makers', by the start of the name, and what each is shrunk to.
CONVERTIBLE = {
    "HuggingFaceTB/SmolLM2-": "Q8_0",
    "HuggingFaceTB/SmolVLM-": "Q8_0",
    "ibm-granite/granite-3.3-": "Q4_0",
    "sentence-transformers/paraphrase-multilingual-MiniLM-": "Q8_0",
}
PROJECTOR = "projector"  # After a colon: the part of a vision model that turns pictures to tokens.
PROGRESS_SECONDS = 30
QUANTISATIONS = ("q4_k_m", "q8_0", "")  # In order of preference.


def cached_path(name: str) -> Path:
    return cache_folder() / (re.sub("[/:]", "--", name) + ".gguf")


def is_on_disk(name: str) -> bool:
    return cached_path(name).exists() or Path(name).expanduser().is_file()


def model_file(name: str, tell: Callable[[str], None] = note) -> Path:
    """Return the path of `name`: a file, a repository, or `repository:part of a file's name`."""
    if (path := Path(name).expanduser()).is_file():
        return path.resolve()
    if not HUB_NAME.fullmatch(name) or name.partition(":")[0].endswith(".gguf"):
        raise CommandError(f"LOCAL_MODEL={name} is neither a file nor a name like owner/model.")
    target = cached_path(name)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_suffix(".lock")):
            if not target.exists():
                _fetch(name, target, tell)
    except CommandError:
        raise
    except Exception as error:  # The hub's client passes on its HTTP library's errors.
        status = getattr(getattr(error, "response", None), "status_code", None)
        reason = f"the hub answered {status}" if status else str(error) or type(error).__name__
        raise CommandError(f"{name} could not be fetched: {reason}.") from None
    return target


def _fetch(name: str, target: Path, tell: Callable[[str], None]) -> None:
    from kubifuri.model.convert import Kind, convert, tensors_of
    from kubifuri.model.hub import Repository

    repository, wanted = Repository(name.partition(":")[0]), name.partition(":")[2]
    draft = target.with_suffix(f".{repository.commit[:12]}.part")
    for outdated in {*target.parent.glob(f"{target.stem}.{'?' * 12}.part")} - {draft}:
        outdated.unlink()
    kinds = [kind for start, kind in CONVERTIBLE.items() if name.startswith(start)]
    if chosen := _choose(repository.files, wanted):
        total = repository.size(chosen)
        parts = _copy(repository, chosen, total, draft)
    elif kinds and wanted in ("", PROJECTOR):
        tensors = tensors_of(repository, is_projector=bool(wanted))
        total = sum(each.end - each.start for each in tensors)
        parts = convert(repository, tensors, draft, getattr(Kind, kinds[0]))
    else:
        raise CommandError(f"{name} has no such GGUF file. Choose a repository that has one.")
    verb = "Going on with the download of" if draft.exists() else "Downloading"
    tell(f"{verb} {repository.name} ({total / 1e9:.1f} GB). This happens once.")
    told_at = time.monotonic()
    for done in accumulate(parts):
        if time.monotonic() > told_at + PROGRESS_SECONDS:
            tell(f"{repository.name}: {done / total:.0%} of {total / 1e9:.1f} GB.")
            told_at = time.monotonic()
    draft.replace(target)


def _choose(files: list[str], wanted: str) -> str | None:
    whole = [f for f in files if f.endswith(".gguf") and not re.search(r"mmproj|-of-\d", f)]
    parts = [wanted.lower()] if wanted else QUANTISATIONS
    return next((file for part in parts for file in whole if part in file.lower()), None)


def _copy(repository: "Repository", name: str, size: int, draft: Path) -> Iterator[int]:
    from kubifuri.model.hub import PIECE_BYTES

    with draft.open("ab") as file:
        yield file.tell()
        for start in range(file.tell(), size, PIECE_BYTES):
            yield file.write(repository.read(name, start, min(start + PIECE_BYTES, size)))
