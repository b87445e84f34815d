"""A model's failure: what the provider's error means, and words that name its cause and cure."""

import contextlib
import re
import time
import tomllib
from collections.abc import Sequence
from email.utils import parsedate_to_datetime
from functools import cache
from pathlib import Path
from typing import Any

import openai
from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import BaseMessage

from lambda_function.core.errors import ExplainedError
from lambda_function.core.settings import Settings
from lambda_function.core.text import as_code, cut, to_json, well_formed
from lambda_function.language.detection import NAMES, Language
from lambda_function.language.phrases import say
from lambda_function.models.profiles import Endpoint

STATUSES = {
    "model_not_configured": 503,
    "model_bad_key": 502,
    "model_quota": 402,
    "model_rate_limit": 429,
    "model_not_found": 502,
    "model_refused": 502,
    "model_unavailable": 503,
    "model_downloading": 503,
    "model_no_answer": 502,
    "model_cut_off": 502,
    "model_overflow": 413,
    "model_blind": 415,
    "timeout": 504,
}
WORTH_A_RETRY = {"model_rate_limit", "model_unavailable", "model_no_answer"}
USUAL_ADVICE = {"model_cut_off": "advice_length", "model_overflow": "advice_context"}
MAIN = {"model": "MODEL", "url": "OPENAI_BASE_URL", "key": "OPENAI_API_KEY"}
FALLBACK = {"model": "FALLBACK_MODEL", "url": "FALLBACK_BASE_URL", "key": "FALLBACK_API_KEY"}

BY_STATUS = {
    401: "model_bad_key",
    402: "model_quota",
    403: "model_bad_key",
    404: "model_not_found",
    408: "model_unavailable",
    413: "model_overflow",
    429: "model_rate_limit",
}
MAX_CHARACTERS = 400
QUOTED_CHARACTERS = 12  # So long a run that an error shares with a message is a quotation.
# Providers quote a key with stars in its middle, and AWS quotes the role's token.
LIKE_A_KEY = re.compile(
    r"(?<!\S)\S*\*{3}\S*|\b(sk-|gsk_|AIza|A[KS]IA)[\w.-]{6,}|[\w+/=]{40,}", re.A
)
ESCAPED_TEXT = re.compile(r"(?<!\\)(\\+(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}))+")
WAIT_IN_WORDS = re.compile(r"(?i)(?:retry|try again) (?:in|after) (\d{1,6}(?:\.\d+)?) ?s")


class ModelError(ExplainedError):
    """A model's failure. `advice` is a phrase for the owner, which may name a `setting`."""

    def __init__(
        self,
        code: str,
        endpoint: Endpoint | None = None,
        *,
        advice: str = "",
        setting: str = "",
        detail: str = "",
        retry_after_seconds: float = 0,
    ) -> None:
        self.code, self.detail, self.retry_after_seconds = code, detail, retry_after_seconds
        self.endpoint = endpoint
        self.earlier: ModelError | None = None  # The main model's, if this is the fallback's.
        usual = USUAL_ADVICE | (endpoint.profile.advice if endpoint else {})
        self._advice = advice or usual.get(code, "")
        self._names: dict[str, Any] = FALLBACK if endpoint and endpoint.is_fallback else MAIN
        self._names = self._names | {"setting": setting}
        super().__init__(self.explain("en", True, True), code=code, status=STATUSES[code])

    def advice(self, language: Language) -> str:
        return say(self._advice, language, **self._names)

    def explain(self, language: Language, to_owner: bool, in_private: bool) -> str:
        sentences = [say(self.code, language, **self._names)]
        if self.retry_after_seconds >= 1:
            sentences.append(say("model_wait", language, seconds=round(self.retry_after_seconds)))
        if to_owner and self._advice:
            sentences.append(self.advice(language))
        if to_owner and in_private and self.detail:
            sentences.append(say("model_said", language, words=as_code(self.detail)))
        text = (" " if language == "en" else "").join(sentences)
        if not (self.earlier and to_owner):
            return text
        first = self.earlier.explain(language, to_owner, in_private)
        return f"{first}\n{say('fallback_failed', language, why=text)}"


def read_failure(
    error: Exception, endpoint: Endpoint, prompt: Sequence[BaseMessage], settings: Settings
) -> ModelError:
    """Return our error for it. If it shows what the server needs, the endpoint learns that."""
    if isinstance(error, TimeoutError | openai.APITimeoutError):
        return ModelError("timeout", endpoint)
    body = _body(error)
    words = _words(body, error)
    status = getattr(error, "status_code", None) or body.get("code")
    code = "model_unavailable"
    if isinstance(status, int) and 400 <= status < 500:
        code = BY_STATUS.get(status, "model_refused")
    if isinstance(error, ContextOverflowError):
        code = "model_overflow"
    has_picture = any(
        message.type == "human" and isinstance(message.content, list) for message in prompt
    )
    rule = _rule(f"{words} {body.get('type')} {body.get('code')}", code, has_picture)
    endpoint.learn(**rule.get("learn", {}))
    code = rule.get("code", code)
    if not rule.get("advice") and rule.get("code") != "model_not_found":
        rule = _advice(error, code, words, endpoint)
    return ModelError(
        code,
        endpoint,
        advice=rule.get("advice", ""),
        setting=rule.get("setting", ""),
        detail=_cleared(words, prompt, settings),
        retry_after_seconds=_wait(error, words),
    )


def _body(error: Exception) -> dict[str, Any]:
    """Return the error's object, which may come in a list, as a string, or with status 200."""
    body = getattr(error, "body", None) or next(iter(error.args), None)
    body = body[0] if isinstance(body, list) and body else body
    body = body.get("error") or body if isinstance(body, dict) else body
    return body if isinstance(body, dict) else {"message": body}


def _words(body: dict[str, Any], error: Exception) -> str:
    if isinstance(error, openai.APIConnectionError):
        while error.__cause__ and isinstance(error.__cause__, Exception):
            error = error.__cause__
        return str(error)
    words = body.get("message") or body.get("Message") or body.get("detail") or ""
    metadata = body.get("metadata")  # OpenRouter keeps the model's own provider's words there.
    passed_on = metadata.get("raw", "") if isinstance(metadata, dict) else ""
    return f"{words} {passed_on}".strip()[:10_000]


@cache
def _rules() -> list[dict[str, Any]]:
    return list(tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))["refusal"])


def _rule(text: str, code_by_status: str, has_picture: bool) -> dict[str, Any]:
    for rule in _rules():
        if rule.get("needs_picture") and not has_picture:
            continue
        if rule.get("setting") and code_by_status not in ("model_refused", "model_not_found"):
            continue  # A rate limit, or a crash, may mention a parameter too.
        if re.search(rule["words"], text, re.I):
            return rule
    return {}


def _advice(error: Exception, code: str, words: str, endpoint: Endpoint) -> dict[str, Any]:
    profile = endpoint.profile
    if isinstance(error, openai.APIConnectionError):
        return {"advice": "advice_address"}
    if code == "model_refused" and any(name in words for name in profile.options):
        return {"advice": "advice_setting", "setting": "MODEL_OPTIONS"}
    if code == "model_overflow" and profile.reply_tokens and profile.reply_limit_field in words:
        return {"advice": "advice_setting", "setting": "MAX_REPLY_TOKENS"}
    if code == "model_not_found" and profile.api == "responses" and endpoint.model not in words:
        return {"advice": "advice_api"}
    return {}


def _wait(error: Exception, words: str) -> float:
    """Return the seconds that the provider asks for, in any of the four ways."""
    headers = getattr(getattr(error, "response", None), "headers", {})
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d{1,9}(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) * unit
    with contextlib.suppress(ValueError, OverflowError):
        return max(
            0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time()
        )
    return float(found[1]) if (found := WAIT_IN_WORDS.search(words)) else 0


def _cleared(words: str, prompt: Sequence[BaseMessage], settings: Settings) -> str:
    """Return the words fit for the log: with no key, and nothing that anybody said."""
    words = LIKE_A_KEY.sub("[key]", settings.redact(well_formed(words)))
    words = ESCAPED_TEXT.sub("…", words)[: 2 * MAX_CHARACTERS]
    texts = [message.text for message in prompt if not _tells_a_reason(message)]
    said = "\n".join([*texts, to_json([getattr(each, "tool_calls", "") for each in prompt])])
    letters = list(words)
    for start in range(len(words) - QUOTED_CHARACTERS + 1):
        if words[start : start + QUOTED_CHARACTERS] in said:
            letters[start : start + QUOTED_CHARACTERS] = "\0" * QUOTED_CHARACTERS
    words = re.sub("\0+", "…", "".join(letters))
    for line in (line for text in texts for line in text.splitlines() if line and line in words):
        words = re.sub(rf"""(['"]|\\n){re.escape(line)}(?=['"…]|\\n)""", r"\1…", words)
    return cut(" ".join(words.split()), MAX_CHARACTERS)


def _tells_a_reason(message: BaseMessage) -> bool:
    """Return whether it is our apology for an earlier failure, which may have the same words."""
    openings = (say("model_said", language, words="") for language in NAMES)
    return message.type == "ai" and any(opening in message.text for opening in openings)
