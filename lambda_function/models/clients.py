"""Builds each model's client once, so that warm invocations keep their connections."""

import re
import ssl
from functools import cache, lru_cache
from typing import Any

import httpx2
import openai
from pydantic import SecretStr

from lambda_function.core.deadline import Deadline
from lambda_function.models import recording
from lambda_function.models.chat_model import ChatModel
from lambda_function.models.profiles import Endpoint


@lru_cache(maxsize=8)
def chat_model(endpoint: Endpoint) -> ChatModel:
    is_signed = endpoint.profile.signs_with_role and not endpoint.key
    return _chat_model(endpoint, model_connections()[0], _signing(endpoint) if is_signed else {})


@cache
def model_connections() -> tuple[Any, Any]:
    """Return the HTTP clients. The SDK's own async one, never used, would read the certificates."""
    return (
        openai.DefaultHttpxClient(event_hooks=recording.HOOKS),
        openai.DefaultAsyncHttpxClient(verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)),
    )


def sdk_client(endpoint: Endpoint, deadline: Deadline) -> openai.OpenAI:
    """Return OpenAI's own client, for embeddings and transcription. It makes a single attempt."""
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
    return _chat_model(Endpoint("none", "http://localhost"), httpx2.Client(transport=transport), {})


def _chat_model(endpoint: Endpoint, http: httpx2.Client, clients: dict[str, Any]) -> ChatModel:
    return ChatModel(
        endpoint=endpoint,
        model=endpoint.model,
        base_url=endpoint.url,
        api_key=SecretStr(endpoint.key or "none"),  # Local servers need no key; the SDK insists.
        http_client=http,
        http_async_client=model_connections()[1],
        http_socket_options=(),
        max_retries=0,  # The agent retries, inside the turn's deadline.
        **clients,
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
