"""Texts as vectors, from a server with OpenAI's embeddings API."""

import math
from array import array
from collections.abc import Sequence
from operator import mul

import httpx2

from lambda_function.core.deadline import Deadline
from lambda_function.core.errors import MALFORMED, BotError
from lambda_function.models import ModelSettings
from lambda_function.models.profiles import embedding_model, main_endpoint

Vector = Sequence[float]

LONGEST_BYTES = 900  # Small embedders refuse much more.
DIMENSIONS = 512  # The rest of a longer vector adds little, and is left out.
BATCH = 100
MOST_KEPT = 10_000

_kept: dict[tuple[str, str, str], Vector] = {}


class Embedder:
    def __init__(self, settings: ModelSettings, deadline: Deadline) -> None:
        self.model, self._deadline = embedding_model(settings), deadline
        main = main_endpoint(settings)
        self._url = settings.embedding_base_url or main.url
        self._key = settings.embedding_api_key or main.key * (self._url == main.url)

    def similarities(self, query: str, texts: Sequence[str]) -> list[float]:
        """Return the cosine of each text with the query. Only the texts' vectors are kept."""
        if len(_kept) > MOST_KEPT:
            _kept.clear()
        known = {text: _kept.get((self._url, self.model, text)) for text in texts}
        missing = [text for text, vector in known.items() if vector is None]
        for start in range(0, len(missing), BATCH):
            batch = missing[start : start + BATCH]
            for text, vector in zip(batch, self.embed(batch), strict=True):
                known[text] = _kept[self._url, self.model, text] = vector
        [wanted] = self.embed([query])
        return [sum(map(mul, wanted, known[text] or ())) for text in texts]

    def embed(self, texts: Sequence[str], max_bytes: int = LONGEST_BYTES) -> list[Vector]:
        from lambda_function.models.clients import model_connections  # It loads LangChain.

        def post() -> httpx2.Response:
            short = [text.encode()[:max_bytes].decode(errors="ignore") for text in texts]
            response: httpx2.Response = model_connections()[0].post(
                f"{self._url}/embeddings",
                json={"model": self.model, "input": short},
                headers={"Authorization": f"Bearer {self._key or 'none'}"},
                timeout=self._deadline.seconds_left + 1,
            )
            return response

        try:
            response = self._deadline.run(post)
            # Digits and symbols take a token each, and can pass a small model's context.
            if response.status_code in (400, 413, 500) and max_bytes == LONGEST_BYTES:
                return self.embed(texts, max_bytes // 3)
            rows = {
                row["index"]: row["embedding"] for row in response.raise_for_status().json()["data"]
            }
            return [_of_length_one(rows[index][:DIMENSIONS]) for index in range(len(texts))]
        except (httpx2.HTTPError, TimeoutError, ZeroDivisionError, *MALFORMED) as error:
            raise BotError("EMBEDDING_MODEL gave no usable answer.", code="embedder") from error


def _of_length_one(vector: Vector) -> Vector:
    length = math.hypot(*vector)
    return array("f", [each / length for each in vector])
