"""A model's failures, told apart and in our own words."""

import openai
from langchain_core.exceptions import ContextOverflowError

from lambda_function.core.errors import BotError
from lambda_function.core.phrases import say

STATUSES = {
    "model_not_configured": 503,
    "model_bad_key": 502,
    "model_quota": 402,
    "model_rate_limit": 429,
    "model_not_found": 502,
    "model_refused": 502,
    "model_unavailable": 503,
    "model_no_answer": 502,
    "model_overflow": 413,
    "model_blind": 415,
    "timeout": 504,
}
WORTH_A_RETRY = {"model_rate_limit", "model_unavailable", "model_no_answer"}


class ModelError(BotError):
    def __init__(self, code: str) -> None:
        super().__init__(say(code, "en"), code=code, status=STATUSES[code])


def classify(error: Exception) -> str:
    """Return our code for a failure. The provider's text is dropped: it quotes part of the key."""
    if isinstance(error, TimeoutError | openai.APITimeoutError):
        return "timeout"
    if isinstance(error, ContextOverflowError):
        return "model_overflow"
    if not isinstance(error, openai.APIStatusError):
        return "model_unavailable"
    labels = (error.type, error.code)
    if "context_length_exceeded" in labels or "exceed_context_size_error" in labels:
        return "model_overflow"
    if error.status_code == 402 or "insufficient_quota" in labels:
        return "model_quota"
    known = {401: "model_bad_key", 403: "model_bad_key", 404: "model_not_found"}
    known |= {408: "model_unavailable", 413: "model_overflow", 429: "model_rate_limit"}
    other = "model_refused" if error.status_code < 500 else "model_unavailable"
    return known.get(error.status_code, other)
