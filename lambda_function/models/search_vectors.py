"""Gives a segment its vectors, and a query its own. Without them, a search goes by words alone."""

import numpy as np

from lambda_function.core.clock import Deadline
from lambda_function.core.errors import BotError
from lambda_function.core.message import Person
from lambda_function.core.reply import ModelCall
from lambda_function.models import ModelSettings
from lambda_function.models.embeddings import BATCH, Embedder
from lambda_function.models.prices import use_of
from lambda_function.services.telemetry import best_effort, log_failure
from lambda_function.storage.collection import Storage
from lambda_function.storage.search_index import Query, Segment
from lambda_function.storage.usage import Budgets

QUERY_SECONDS = 4
BYTES_PER_TOKEN = 4
USUAL_PRICE = 0.13  # Dollars for a million tokens.
SHARE_OF_A_BUDGET = 0.5  # The rest is kept for talking.


def query_for(text: str, storage: Storage, deadline: Deadline) -> Query:
    embedder = Embedder(storage.settings, deadline.capped(QUERY_SECONDS))
    if embedder.model and text.strip():
        with best_effort("searched by words"):
            return Query(text, embedder.model, embedder.embed([text])[0])
    return Query(text)


def embedded(segment: Segment, person: Person, storage: Storage, deadline: Deadline) -> Segment:
    """Return it with as many of its missing vectors as the time and the person's budget allow."""
    settings, embedder = storage.settings.of(ModelSettings), Embedder(storage.settings, deadline)
    budget, missing = Budgets(storage).tokens(person), segment.unembedded(embedder.model)[::-1]
    for start in range(0, len(missing) if embedder.model else 0, BATCH):
        rows = missing[start : start + BATCH]
        texts = [storage.settings.redact(segment.passages[row].text) for row in rows]
        tokens = 1 + sum(len(text.encode()) for text in texts) // BYTES_PER_TOKEN
        use = use_of(ModelCall(embedder.model, input_tokens=tokens), budget, settings, USUAL_PRICE)
        if any(e.used() + e.amount_of(use) > SHARE_OF_A_BUDGET * e.limit for e in budget.counters):
            break
        try:
            signs = np.packbits(np.array(embedder.embed(texts)) > 0, axis=1)
        except BotError as error:
            log_failure("embedding put off", error)
            break
        budget.correct(use)
        segment = segment.with_signs(embedder.model, rows, signs)
    return segment
