"""Chooses which of a person's facts a model is shown, once they are too many to show them all."""

from lambda_function.core.errors import BotError
from lambda_function.core.turn import Turn
from lambda_function.features.memory.matching import always_matters
from lambda_function.language.ranking import scores
from lambda_function.models import ModelSettings
from lambda_function.models.embeddings import Embedder
from lambda_function.services.telemetry import log_failure

ALWAYS, NEWEST, BY_WORDS, BY_MEANING = 12, 5, 10, 10
EMBEDDING_SECONDS = 2


def that_bear_on(text: str, facts: list[str], turn: Turn, settings: ModelSettings) -> list[str]:
    """Keep the order, which is the oldest first."""
    chosen = {*[each for each in facts if always_matters(each)][-ALWAYS:], *facts[-NEWEST:]}
    chosen |= _top(scores(text, facts), facts, BY_WORDS)
    embedder = Embedder(settings, turn.deadline.capped(EMBEDDING_SECONDS))
    try:
        if embedder.model and text.strip():
            chosen |= _top(embedder.similarities(text, facts), facts, BY_MEANING)
    except BotError as error:
        log_failure("facts chosen by words", error)
    return [each for each in facts if each in chosen]


def _top(found: list[float], facts: list[str], count: int) -> set[str]:
    ranked = sorted(zip(found, facts, strict=True), reverse=True)
    return {fact for score, fact in ranked[:count] if score > 0}
