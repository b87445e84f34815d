"""Builds each model's client once, so that warm invocations keep their connections."""

import re
import ssl
from functools import cache, lru_cache
from typing import Any

import openai
from langchain_openai import ChatOpenAI
from pydantic import SecretStr

from lambda_function.models import ModelSettings

OPENAI_URL = "https://api.openai.com/v1"
# These take tools on Chat Completions only with reasoning switched off.
REASONING_BLOCKS_TOOLS = re.compile(r"gpt-(6|5\.6)")


def chat_model(settings: ModelSettings, name: str) -> ChatOpenAI:
    return _chat_model(name, settings.openai_base_url or OPENAI_URL, settings.openai_api_key)


@lru_cache(maxsize=8)
def _chat_model(name: str, base_url: str, key: str) -> ChatOpenAI:
    return ChatOpenAI(
        model=name,
        base_url=base_url,
        api_key=SecretStr(key or "none"),  # Local servers need no key, but the SDK insists.
        use_responses_api=False,
        reasoning_effort="none" if REASONING_BLOCKS_TOOLS.search(name) else None,
        http_client=model_connections()[0],
        http_async_client=model_connections()[1],
        http_socket_options=(),
        max_retries=0,  # The agent retries, inside the turn's deadline.
    )


@cache
def model_connections() -> tuple[Any, Any]:
    """Return the HTTP clients. The SDK's own async one, never used, would read the certificates."""
    return openai.DefaultHttpxClient(), openai.DefaultAsyncHttpxClient(
        verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    )


def model_that_answers(completion: dict[str, Any]) -> ChatOpenAI:
    """Return a model with no network behind it, for priming."""
    import httpx2

    transport = httpx2.MockTransport(lambda _: httpx2.Response(200, json=completion))
    return ChatOpenAI(
        api_key=SecretStr("none"),
        use_responses_api=False,
        http_client=httpx2.Client(transport=transport),
        http_async_client=model_connections()[1],
        http_socket_options=(),
    )
