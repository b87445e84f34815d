"""The size of a model's context, where the owner has set it or the server will not refuse."""

import threading
from typing import Any

import httpx2
from cachetools import TLRUCache, cached

from lambda_function.core.deadline import Deadline
from lambda_function.core.errors import MALFORMED
from lambda_function.models.clients import model_connections
from lambda_function.models.profiles import Endpoint

BYTES_PER_TOKEN = 3  # About right for JSON, Japanese and Chinese, and cautious for English.
OLLAMAS_DEFAULT = 4_096
CACHE_SECONDS = 60
RETRY_SECONDS = 5
SHARE_OF_THE_TIME = 0.3  # The call, and perhaps a fallback, need the rest.


def context_tokens(endpoint: Endpoint, deadline: Deadline) -> int:
    """Return the size, or 0 if it is not known. Most servers refuse what is too long."""
    profile = endpoint.profile
    if profile.context_tokens or not profile.cuts_silently:
        return profile.context_tokens
    tokens = _reported_tokens(endpoint, deadline.capped(SHARE_OF_THE_TIME * deadline.seconds_left))
    return tokens or 0


def _valid_until(_key: object, tokens: int | None, now: float) -> float:
    return now + (RETRY_SECONDS if tokens is None else CACHE_SECONDS)


@cached(TLRUCache(8, _valid_until), key=lambda endpoint, _: endpoint, lock=threading.Lock())
def _reported_tokens(endpoint: Endpoint, deadline: Deadline) -> int | None:
    """Return the size that the server reports, or None if it does not answer."""
    try:
        return deadline.run(lambda: _ask_ollama(endpoint, deadline))
    except (httpx2.HTTPError, TimeoutError, *MALFORMED):
        return None  # If the server is down, the call will say so.


def _ask_ollama(endpoint: Endpoint, deadline: Deadline) -> int:
    """Load the model and return its size, or 0 for one in Ollama's cloud, which is not listed."""

    def call(method: str, path: str, **body: str) -> Any:
        response = model_connections()[0].request(
            method,
            endpoint.url.removesuffix("/v1") + path,
            json=body or None,
            headers={"Authorization": f"Bearer {endpoint.key or 'none'}"},
            timeout=deadline.seconds_left + 1,
        )
        return response.raise_for_status().json()

    def loaded() -> int:
        names = endpoint.model.lower(), f"{endpoint.model.lower()}:latest"
        found = [each for each in call("GET", "/api/ps")["models"] if each["name"].lower() in names]
        return int(found[0].get("context_length", OLLAMAS_DEFAULT)) if found else 0

    if tokens := loaded():
        return tokens
    call("POST", "/api/generate", model=endpoint.model)  # With no prompt, this only loads it.
    return loaded()
