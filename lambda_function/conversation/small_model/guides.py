"""How each tool is put to a small model, from each feature's `guide.toml`."""

import tomllib
from dataclasses import dataclass
from functools import cache

from lambda_function.language.text_files import PACKAGE


@dataclass(frozen=True)
class Guide:
    """How a tool is put to a small model. With no `arguments`, it is shown them all."""

    requests: str
    purpose: str = ""
    ability: str = ""  # For the system prompt, or the model says that it cannot.
    arguments: list[str] | None = None
    harmless: bool = False  # It changes something, but may be forced on the model all the same.
    # A pattern that the message must have. A small model takes any tool that it is offered, and
    # "tips for sleeping better" is much like "no alarm tomorrow" to the embedder.
    only: str = ""
    # Names of patterns in `text/`. Likeness of meaning is blind to a "not", and takes
    # "set an alarm" for nearly the same as "cancel an alarm".
    sign: str = ""  # It counts in the tool's favour.
    unless: str = ""  # It keeps the tool from being offered.


@cache
def guides() -> dict[str, Guide]:
    files = (
        tomllib.loads(path.read_text("utf-8")) for path in sorted(PACKAGE.glob("*/*/guide.toml"))
    )
    return {name: Guide(**guide) for file in files for name, guide in file.items()}
