"""Builds every client, once, so that warm invocations keep their connections."""

import logging
import re
import threading
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

import boto3
from botocore.config import Config

from lambda_function.settings import Settings, variable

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
# The workshop's work is slow, and must never be started twice.
WORKSHOP_CONFIG = AWS_CONFIG.merge(Config(read_timeout=130, retries={"total_max_attempts": 1}))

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
    config = WORKSHOP_CONFIG if service == "lambda" else AWS_CONFIG
    return _session(identity).client(service, endpoint_url=endpoint or None, config=config)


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
    from langchain_openai import ChatOpenAI
    from pydantic import SecretStr

    return ChatOpenAI(
        model=name,
        base_url=base_url,
        api_key=SecretStr(key or "none"),  # Local servers need no key, but the SDK insists.
        use_responses_api=False,
        reasoning_effort="none" if REASONING_BLOCKS_TOOLS.search(name) else None,
        max_retries=0,  # The agent retries, inside the turn's deadline.
    )
