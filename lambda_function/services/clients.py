"""Builds every client, once, so that warm invocations keep their connections."""

import json
import logging
import re
import ssl
import threading
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

import boto3
from botocore.config import Config

from lambda_function.coldstart.imports import without_collecting
from lambda_function.core.settings import Settings, variable

if TYPE_CHECKING:
    import requests
    from langchain_openai import ChatOpenAI

OPENAI_URL = "https://api.openai.com/v1"
# These take tools on Chat Completions only with reasoning switched off.
REASONING_BLOCKS_TOOLS = re.compile(r"gpt-(6|5\.6)")
# boto3's own 60 s would outlast the function.
AWS_CONFIG = Config(
    connect_timeout=2,
    read_timeout=5,
    retries={"mode": "standard", "total_max_attempts": 4},
    max_pool_connections=32,
    tcp_keepalive=True,
)
SERVICE_CONFIGS = {
    # Our own encoder makes these requests, and the service checks them too.
    "dynamodb": Config(parameter_validation=False),
    # The workshop's work is slow, and must never be started twice.
    "lambda": Config(read_timeout=130, retries={"total_max_attempts": 1}),
}

_building = threading.Lock()  # Clients are safe to share between threads; sessions are not.


def aws(service: str, endpoint: str = "") -> Any:
    with _building:
        return _aws(
            variable("AWS_ACCESS_KEY_ID"), service, endpoint or variable("AWS_ENDPOINT_URL")
        )


@cache
def _session(identity: str) -> boto3.Session:
    return boto3.Session(region_name=variable("AWS_REGION") or None)


@cache
def _aws(identity: str, service: str, endpoint: str) -> Any:
    config = AWS_CONFIG.merge(SERVICE_CONFIGS.get(service, Config()))
    client = _session(identity).client(service, endpoint_url=endpoint or None, config=config)
    for operation in ("GetItem", "Query"):
        client.meta.events.register(f"before-parse.dynamodb.{operation}", _keep_as_json)
    return client


def _keep_as_json(response_dict: Any, customized_response_dict: Any, **_: object) -> None:
    """botocore would walk every value of an item only to copy it: a sixth of a warm turn."""
    if response_dict["status_code"] == 200:
        customized_response_dict.update(json.loads(response_dict["body"]))
        response_dict["body"] = b"{}"


@cache
def http(*, public_only: bool = False) -> "requests.Session":
    from http.cookiejar import DefaultCookiePolicy

    import requests

    logging.getLogger("urllib3").setLevel(logging.ERROR)  # Its warnings quote URLs, keys and all.
    session = requests.Session()
    session.headers["User-Agent"] = "kubifuri"
    session.cookies.set_policy(DefaultCookiePolicy(allowed_domains=[]))  # Everyone shares it.
    if public_only:
        from lambda_function.services.public import PublicAdapter

        session.trust_env = False  # A proxy would look the name up itself, unchecked.
        session.mount("http://", PublicAdapter())
        session.mount("https://", PublicAdapter())
    return session


def chat_model(settings: Settings, name: str) -> "ChatOpenAI":
    return _chat_model(name, settings.openai_base_url or OPENAI_URL, settings.openai_api_key)


@lru_cache(maxsize=8)
def _chat_model(name: str, base_url: str, key: str) -> "ChatOpenAI":
    with without_collecting():
        from langchain_openai import ChatOpenAI
        from pydantic import SecretStr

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
    """The SDK's own two would each read the certificates, though we never use the async one."""
    import openai

    return openai.DefaultHttpxClient(), openai.DefaultAsyncHttpxClient(
        verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    )


def model_that_answers(completion: dict[str, Any]) -> "ChatOpenAI":
    """One with no network behind it, for priming."""
    import httpx2
    from langchain_openai import ChatOpenAI
    from pydantic import SecretStr

    transport = httpx2.MockTransport(lambda _: httpx2.Response(200, json=completion))
    return ChatOpenAI(
        api_key=SecretStr("none"),
        use_responses_api=False,
        http_client=httpx2.Client(transport=transport),
        http_async_client=model_connections()[1],
        http_socket_options=(),
    )
