"""Writing to the terminal. Answers go to standard output, and everything else to standard error."""

import re

from rich.console import Console

CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def printable(text: str) -> str:
    """Text from a model or a web page must not be able to send escape codes to the terminal."""
    return CONTROL.sub("", text)


def note(text: str, style: str = "dim") -> None:
    err.print(printable(text), style=style)
