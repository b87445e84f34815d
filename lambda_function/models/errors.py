"""A model's failure, in words that name its cause and its cure."""

from typing import Any

from lambda_function.core.errors import ExplainedError
from lambda_function.core.text import as_code
from lambda_function.language.detection import Language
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


class ModelError(ExplainedError):
    """`advice` is a phrase for the owner, which may name a `setting`."""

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
