"""The files that a deployment is made from. A wheel carries them; a clone has them at its top."""

import shutil
from pathlib import Path

PACKAGES = Path(__file__).parents[1]
OF_THE_DEVICE = ("__init__.py", "protocol.py", "text.py")
IGNORED = (".env", ".kubifuri/", ".aws-sam/", "/robots/", "kubifuri-files/")


def file(name: str) -> Path:
    packaged = Path(__file__).with_name("packaged")
    return (packaged if packaged.is_dir() else PACKAGES) / name


def start_in(folder: Path) -> dict[str, bool]:
    """Write the files that an owner edits. Return whether each was written; none is replaced."""
    copied = (".env.example", "slack-manifest.json", "plugins/README.md", "plugins/dice.py")
    contents = {name: file(name).read_bytes() for name in copied}
    contents = {".env": contents[".env.example"], **contents}
    is_new = {name: not (folder / name).exists() for name in contents}
    for name in filter(is_new.get, contents):
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600 if name == ".env" else 0o666)
        path.write_bytes(contents[name])
    return is_new | {".gitignore": _keep_out_of_git(folder / ".gitignore")}


def _keep_out_of_git(path: Path) -> bool:
    """Add the lines that it lacks, for the keys' sake. Return whether there were any."""
    known = path.read_bytes().split() if path.exists() else []
    missing = [line for line in IGNORED if line.encode() not in known]
    if missing:
        with path.open("a") as ignored:
            print(*([""] if known else []), *missing, sep="\n", file=ignored)
    return bool(missing)


def gather_for_building(folder: Path, plugins: Path) -> None:
    """Copy what the image is built from: this release's code, and the owner's plugins."""
    no_bytecode = shutil.ignore_patterns("__pycache__")
    for name in ("template.yaml", "Dockerfile", "requirements.txt"):
        shutil.copy(file(name), folder)
    shutil.copytree(PACKAGES / "lambda_function", folder / "lambda_function", ignore=no_bytecode)
    (folder / "device").mkdir()
    for name in OF_THE_DEVICE:
        shutil.copy(PACKAGES / "device" / name, folder / "device")
    if plugins.is_dir():
        shutil.copytree(plugins, folder / "plugins", ignore=no_bytecode)
    else:
        (folder / "plugins").mkdir()
