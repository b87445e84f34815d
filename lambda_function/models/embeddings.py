"""Texts as vectors, from a server with OpenAI's embeddings API."""

import math
import threading
from array import array
from collections.abc import Sequence
from operator import mul

from cachetools import LRUCache

from lambda_function.coldstart.imports import ONE_IMPORTER
from lambda_function.core.clock import Deadline
from lambda_function.core.errors import MALFORMED, BotError
from lambda_function.core.settings import Settings
from lambda_function.models import ModelSettings
from lambda_function.models.profiles import Endpoint, further_endpoint

Vector = Sequence[float]

LONGEST_BYTES = 900  # Small embedders refuse much more.
DIMENSIONS = 512  # The rest of a longer vector adds little, and is left out.
BATCH = 100
MOST_KEPT = 10_000

_vectors = LRUCache[tuple[str, str, str], Vector](MOST_KEPT)  # By server, model and text.
_lock = threading.Lock()


class Embedder:
    """Its `model` is empty if the bot has none."""

    def __init__(self, settings: Settings, deadline: Deadline) -> None:
        found = further_endpoint(settings.of(ModelSettings), "embedding")
        self._endpoint, self._deadline = found or Endpoint("", ""), deadline
        self.model = self._endpoint.model

    def similarities(self, query: str, texts: Sequence[str]) -> list[float]:
        """Return the cosine of each text with the query. Only the texts' vectors are kept."""
        url = self._endpoint.url
        with _lock:
            known = {text: _vectors.get((url, self.model, text), ()) for text in texts}
        missing = [text for text, vector in known.items() if not vector]
        for start in range(0, len(missing), BATCH):
            batch = missing[start : start + BATCH]
            for text, vector in zip(batch, self.embed(batch), strict=True):
                with _lock:
                    known[text] = _vectors[url, self.model, text] = vector
        [wanted] = self.embed([query])
        return [sum(map(mul, wanted, known[text])) for text in texts]

    def embed(self, texts: Sequence[str], max_bytes: int = LONGEST_BYTES) -> list[Vector]:
        """Return a vector of length one for the start of each text."""
        import openai  # Slow to load, and a reflex seldom gets here.

        with ONE_IMPORTER:
            from lambda_function.models.clients import sdk_client

        api = sdk_client(self._endpoint, self._deadline).embeddings.with_raw_response
        short = [text.encode()[:max_bytes].decode(errors="ignore") for text in texts]
        try:
            # The SDK would ask for Base64, which not every server has.
            response = self._deadline.run(
                lambda: api.create(model=self.model, input=short, encoding_format="float")
            )
            data = response.http_response.json()["data"]
            # Gemini leaves out an index of 0.
            rows = {row.get("index", place): row["embedding"] for place, row in enumerate(data)}
            return [_of_length_one(rows[index][:DIMENSIONS]) for index in range(len(texts))]
        except (openai.OpenAIError, TimeoutError, ZeroDivisionError, *MALFORMED) as error:
            # Digits and symbols take a token each, and can pass a small model's context.
            if getattr(error, "status_code", 0) in (400, 413, 500) and max_bytes == LONGEST_BYTES:
                return self.embed(texts, max_bytes // 3)
            raise BotError("EMBEDDING_MODEL gave no usable answer.", code="embedder") from error


def _of_length_one(vector: Vector) -> Vector:
    length = math.hypot(*vector)
    return array("f", [each / length for each in vector])
