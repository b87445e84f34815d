"""Errors whose text is ours: safe to show to a user or a model."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lambda_function.language.detection import Language

# What reading a JSON value of the wrong shape raises.
MALFORMED = (LookupError, TypeError, AttributeError, ValueError, OverflowError)
PEOPLES_DOING = (
    *("erased", "budget_spent", "model_blind", "picture_failed", "too_many_pictures"),
    *("voice_off", "voice_empty", "voice_too_long", "stopped_turn"),
)


class BotError(Exception):
    """A failure with a stable `code` for programs and an HTTP `status`."""

    code = "failed"
    status = 500
    detail = ""  # An outside service's own words, cleared for the log.
    retry_after_seconds = 0.0

    def __init__(self, message: str, *, code: str = "", status: int = 0) -> None:
        super().__init__(message)
        self.code = code or self.code
        self.status = status or self.status


class ExplainedError(BotError):
    """A failure that has more to say than the phrase for its code."""

    def explain(self, language: "Language", to_owner: bool, in_private: bool) -> str:
        raise NotImplementedError


class BadRequestError(BotError):
    code = "bad_request"
    status = 400


class NotFoundError(BotError):
    code = "not_found"
    status = 404


class TooLargeError(BotError):
    code = "too_large"
    status = 413


class SettingsError(BotError):
    code = "bad_settings"


class StorageError(BotError):
    code = "storage_failed"
    status = 503


class ToolError(BotError):
    code = "tool_failed"
    status = 502


class UnreachableError(ToolError):
    """The connection was not made or broke, so a request that only reads may be tried again."""


class NotStartedError(ToolError):
    """A change that certainly did not begin, so a later attempt may make it."""


@dataclass(frozen=True)
class Question:
    about: str  # The templates that can read its answer have this as their `after`.
    slots: dict[str, Any]  # What is known already.


class RefusedError(NotStartedError):
    """A refusal that has words for the person, beside those for the model.

    With a `question`, the tool lacks something that only they can say, which is no failure.
    """

    def __init__(self, message: str, user_text: str, question: Question | None = None) -> None:
        super().__init__(message)
        self.user_text, self.question = user_text, question


class ToolIsOffError(Exception):
    """A reflex has called a tool that an owner has switched off."""


class ErasedError(BotError):
    """An erase has overtaken the message, so nothing more of it may be written."""

    code = "erased"
    status = 410


class UndeliverableError(BotError):
    """The chat service said no, and would say it again."""

    code = "undeliverable"


class QuotaSpentError(UndeliverableError):
    """The chat service takes no more pushes this month."""


class TryLaterError(BotError):
    code = "delivery_delayed"
    status = 503


class TurnError(BotError):
    """A turn that ended without a reply. Its text is in the user's language; `steps` had run."""

    def __init__(
        self, message: str, reason: BotError, steps: list[Any], *, is_owners: bool = False
    ) -> None:
        super().__init__(message, code=reason.code, status=reason.status)
        self.steps, self.reason, self.is_owners = steps, reason, is_owners


def is_a_fault(error: Exception) -> bool:
    """Return whether to raise the alarm. A spent budget or a bad file is no cause for that."""
    if not isinstance(error, BotError):
        return True
    if error.code in PEOPLES_DOING or error.code.startswith("document_"):
        return False
    return error.status >= 500 or isinstance(error, TurnError)
