"""Buttons under a reply. Only code makes them, and a press is the presser's own message."""

from dataclasses import dataclass

from lambda_function.language.detection import Language
from lambda_function.language.phrases import say


@dataclass(frozen=True)
class Button:
    label: str
    says: str  # Such as `/approve 4F2A9C`.


def button(name: str, language: Language, says: str) -> Button:
    """The phrase `button_NAME` is its label."""
    return Button(say(f"button_{name}", language), says)
