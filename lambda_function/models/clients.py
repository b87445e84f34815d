"""Builds each model's client once, and asks a server for the size of its context."""

import re
import ssl
import threading
from functools import cache, lru_cache
from typing import Any

import httpx2
import openai
from cachetools import TLRUCache, cached
from pydantic import SecretStr

from lambda_function.core.clock import Deadline
from lambda_function.core.errors import MALFORMED
from lambda_function.models import tracing
from lambda_function.models.chat_model import ChatModel
from lambda_function.models.profiles import Endpoint

BYTES_PER_TOKEN = 3  # About right for JSON, Japanese and Chinese, and cautious for English.
OLLAMAS_DEFAULT = 4_096
CACHE_SECONDS = 60
RETRY_SECONDS = 5
SHARE_OF_THE_TIME = 0.3  # The call, and perhaps a fallback, need the rest.


@lru_cache(maxsize=8)
def chat_model(endpoint: Endpoint) -> ChatModel:
    return _chat_model(endpoint, model_connections()[0])


@cache
def model_connections() -> tuple[Any, Any]:
    """Return the HTTP clients. The SDK's own async one, never used, would read the certificates."""
    return (
        openai.DefaultHttpxClient(event_hooks=tracing.HOOKS),
        openai.DefaultAsyncHttpxClient(verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)),
    )


def sdk_client(endpoint: Endpoint, deadline: Deadline) -> openai.OpenAI:
    """Return OpenAI's own client, for embeddings and transcription. It makes a single attempt."""
    if endpoint.profile.signs_with_role and not endpoint.key:
        signed: openai.OpenAI = _signing(endpoint)["root_client"]
        return signed.with_options(timeout=deadline.seconds_left + 1)
    return openai.OpenAI(
        base_url=endpoint.url,
        api_key=endpoint.key or "none",
        http_client=model_connections()[0],
        timeout=deadline.seconds_left + 1,
        max_retries=0,
    )


def model_that_answers(completion: dict[str, Any]) -> ChatModel:
    """Return a model with no network behind it, for priming."""
    transport = httpx2.MockTransport(lambda _: httpx2.Response(200, json=completion))
    return _chat_model(Endpoint("none", "http://localhost"), httpx2.Client(transport=transport))


def _chat_model(endpoint: Endpoint, http: httpx2.Client) -> ChatModel:
    is_signed = endpoint.profile.signs_with_role and not endpoint.key
    return ChatModel(
        endpoint=endpoint,
        model=endpoint.model,
        base_url=endpoint.url,
        api_key=SecretStr(endpoint.key or "none"),  # Local servers need no key; the SDK insists.
        http_client=http,
        http_async_client=model_connections()[1],
        http_socket_options=(),
        max_retries=0,  # The agent retries, inside the turn's deadline.
        **_signing(endpoint) if is_signed else {},
    )


def _signing(endpoint: Endpoint) -> dict[str, Any]:
    """Return SDK clients that sign for Amazon Bedrock with the function's role."""
    from openai.providers import bedrock

    region = re.search(r"//bedrock-[\w-]+\.([\w-]+)\.", endpoint.url)
    provider = bedrock(
        base_url=endpoint.url,
        endpoint="mantle" if "//bedrock-mantle." in endpoint.url else "runtime",
        region=region[1] if region else None,
    )
    root = openai.OpenAI(provider=provider, http_client=model_connections()[0], max_retries=0)
    return {"root_client": root, "client": root.chat.completions}


def context_tokens(endpoint: Endpoint, deadline: Deadline) -> int:
    """Return the size, or 0 if it is not known. Most servers refuse what is too long."""
    profile = endpoint.profile
    if profile.context_tokens or not profile.cuts_silently:
        return profile.context_tokens
    return _reported_tokens(endpoint, deadline.share(SHARE_OF_THE_TIME)) or 0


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
