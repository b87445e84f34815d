"""A reply, with its steps, usage, buttons and files."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from lambda_function.core.errors import Question
from lambda_function.core.records import not_stored, stored_as
from lambda_function.core.text import as_code, to_json
from lambda_function.language.detection import Language
from lambda_function.language.phrases import say

SHOWN_CHARACTERS = 120
PICTURE_TYPES = {"png": "image/png", "jpg": "image/jpeg", "jpeg": "image/jpeg"}
NOT_KEPT = "(What was found is not kept. Search again if you need it.)"


@dataclass(frozen=True)
class Button:
    label: str
    says: str  # Such as `/approve 4F2A9C`.


def button(name: str, language: Language, says: str) -> Button:
    """The phrase `button_NAME` is its label."""
    return Button(say(f"button_{name}", language), says)


@dataclass(frozen=True)
class Step:
    """One call of a tool, with its result cut and free of secrets."""

    tool: str
    args: dict[str, Any]
    result: str
    ok: bool
    ms: int = 0
    output: str = not_stored("")  # The result before it was cut, for code.
    user_text: str = not_stored("")  # The outcome as an answer to the person, if the tool has one.
    question: Question | None = not_stored(None)  # What `user_text` asks.
    waits_for: str = not_stored("")  # The code of the approval that it needs.
    change: str = not_stored("")  # What it has changed, in words for the person.
    sources: Sequence[str] = not_stored(())  # The history keeps them, even if not the result.
    is_kept: bool = not_stored(True)
    carried: Any = not_stored(None)  # In a task: what the model wants back with this call.

    def as_kept(self) -> "Step":
        return self if self.is_kept else replace(self, result=NOT_KEPT)

    def line(self, language: Language) -> str:
        """Return it as an item of a Markdown list."""
        failed = "" if self.ok else f" ({say('step_failed', language)})"
        arguments = to_json(self.args)
        if len(arguments) > SHOWN_CHARACTERS:  # Or code would crowd out a name.
            arguments = to_json(dict(sorted(self.args.items(), key=lambda a: len(str(a[1])))))
        result = _brief(self.as_kept().result.partition("\n")[0])
        return f"- {as_code(f'{self.tool} {_brief(arguments)}')}{failed}: {as_code(result)}"


def is_a_repeat(steps: list[Step]) -> bool:
    """Return whether the last step is the one before it over again, result and all."""
    return len(steps) > 1 and replace(steps[-1], ms=0) == replace(steps[-2], ms=0)


@dataclass
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0
    total_tokens: int = 0
    model_calls: int = 0

    def add(self, other: "Usage") -> None:
        self.input_tokens += other.input_tokens
        self.output_tokens += other.output_tokens
        self.total_tokens += other.total_tokens
        self.model_calls += other.model_calls


@dataclass(frozen=True)
class ModelCall:
    """One request to a model. The counts are 0 if the server gave none."""

    model: str
    prices: str = ""  # Whose price list applies.
    input_tokens: int = 0
    cached_tokens: int = 0  # Of the input.
    output_tokens: int = 0
    ms: int = 0
    error: str = ""
    cut_by: str = ""  # "length" or "content_filter", if the reply is not whole.


@dataclass(frozen=True)
class SentFile:
    id: str  # Its name among the session's pictures.
    name: str
    bytes: int = 0

    @property
    def picture_type(self) -> str:
        """Its media type, if a chat may show it. Any other file is only ever downloaded."""
        return PICTURE_TYPES.get(self.name.lower().rpartition(".")[2], "")


@dataclass(frozen=True)
class Reply:
    text: str = stored_as("reply")
    via: Literal["model", "reflex", "command"] = "command"
    steps: list[Step] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    buttons: list[Button] = field(default_factory=list)
    photos: list[str] = field(default_factory=list)  # Their names among the session's pictures.
    files: list[SentFile] = field(default_factory=list)
    has_foreign_words: bool = not_stored(False)  # For one that no turn made. See `Turn`.
    summary_due: bool = not_stored(False)  # For the channel, which knows when there is time for it.

    @property
    def attachments(self) -> list[SentFile]:
        return [*(SentFile(name, "photo.jpg") for name in self.photos), *self.files]

    def as_kept(self) -> "Reply":
        return replace(self, steps=[step.as_kept() for step in self.steps])


def _brief(text: str) -> str:
    return text if len(text) <= SHOWN_CHARACTERS else f"{text[: SHOWN_CHARACTERS - 1]}…"
