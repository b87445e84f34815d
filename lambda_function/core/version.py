"""Which Kubifuri this is."""

import hashlib
from functools import cache
from pathlib import Path

VERSION = "0.2.0"
SOURCE = (".py", ".toml", ".html", ".css", ".js", ".svg")


@cache
def build() -> str:
    """Return a digest of the function's source. It is the same in a clone, a wheel and an image."""
    root, whole = Path(__file__).parents[1], hashlib.sha256()
    for file in sorted(each for each in root.rglob("*") if each.suffix in SOURCE):
        whole.update(file.read_bytes())
    return whole.hexdigest()[:10]


def describe() -> str:
    return f"{VERSION} (build {build()})"
