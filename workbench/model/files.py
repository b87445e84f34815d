"""Finds a model's GGUF file: on disk, or fetched once from Hugging Face."""

import os
import re
from pathlib import Path

from filelock import FileLock

from workbench.errors import WorkbenchError
from workbench.terminal import note

HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(:[\w.-]+)?")
CONVERTIBLE = "HuggingFaceTB/SmolLM2-"
QUANTISATIONS = ("q4_k_m", "q8_0", "")  # In order of preference.


def cached_path(name: str) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kubifuri"
    return cache / (re.sub("[/:]", "--", name) + ".gguf")


def model_file(name: str) -> Path:
    """`name` is a file, a hub repository, or `repository:part of a file's name`."""
    if (path := Path(name).expanduser()).is_file():
        return path.resolve()
    if not HUB_NAME.fullmatch(name) or name.partition(":")[0].endswith(".gguf"):
        raise WorkbenchError(f"LOCAL_MODEL={name} is neither a file nor a name like owner/model.")
    target = cached_path(name)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_suffix(".lock")):
            if not target.exists():
                _fetch(name, target)
    except WorkbenchError:
        raise
    except Exception as error:  # The hub's client passes on its HTTP library's errors.
        status = getattr(getattr(error, "response", None), "status_code", None)
        reason = f"the hub answered {status}" if status else str(error) or type(error).__name__
        raise WorkbenchError(f"{name} could not be fetched: {reason}.") from None
    return target


def _fetch(name: str, target: Path) -> None:
    from huggingface_hub import model_info

    repository, _, wanted = name.partition(":")
    files = [file.rfilename for file in model_info(repository, timeout=30).siblings or []]
    draft = target.with_suffix(".part")
    draft.unlink(missing_ok=True)
    if chosen := _choose(files, wanted):
        draft.symlink_to(_download(repository, [chosen]) / chosen)
    elif repository.startswith(CONVERTIBLE) and not wanted:
        from workbench.model.convert import SOURCE_FILES, convert

        source = _download(repository, list(SOURCE_FILES))
        note(f"Converting it, once, into {target}.")
        convert(source, draft)
    else:
        raise WorkbenchError(f"{name} has no such GGUF file. Choose a repository that has one.")
    draft.replace(target)


def _choose(files: list[str], wanted: str) -> str | None:
    whole = [f for f in files if f.endswith(".gguf") and not re.search(r"mmproj|-of-\d", f)]
    parts = [wanted.lower()] if wanted else QUANTISATIONS
    return next((file for part in parts for file in whole if part in file.lower()), None)


def _download(repository: str, files: list[str]) -> Path:
    """Return the folder that they are in. The last file is the large one."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    size = get_hf_file_metadata(hf_hub_url(repository, files[-1])).size or 0
    note(f"Downloading {repository} ({size / 1e9:.1f} GB). This happens once.", "bold")
    paths = [hf_hub_download(repository, file) for file in files]
    return Path(paths[-1].removesuffix(files[-1]))
