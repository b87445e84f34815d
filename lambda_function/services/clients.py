"""Builds the AWS clients, once, so that warm invocations keep their connections."""

import json
import threading
import time
from contextlib import suppress
from functools import cache
from http import HTTPStatus
from typing import Any

from botocore.config import Config
from botocore.session import Session

from lambda_function.coldstart.imports import without_collecting
from lambda_function.core.settings import variable

# botocore's own 60 s would outlast the function.
AWS_CONFIG = Config(
    connect_timeout=2,
    read_timeout=5,
    retries={"mode": "standard", "total_max_attempts": 4},
    max_pool_connections=32,
    tcp_keepalive=True,
)
SERVICE_CONFIGS = {
    # Our own encoder makes these requests, and the service checks them too. botocore would put its
    # own user agent together twice for each.
    "dynamodb": Config(parameter_validation=False, user_agent="kubifuri"),
    # The workshop's work is slow, and must never be started twice.
    "lambda": Config(read_timeout=130, retries={"total_max_attempts": 1}),
}

IDLE_SECONDS = 60

_used_at: dict[object, float] = {}
_building = threading.Lock()  # Clients are safe to share between threads; sessions are not.


def aws(service: str, endpoint: str = "") -> Any:
    with _building:
        identity = variable("AWS_ACCESS_KEY_ID")
        return refreshed(_aws(identity, service, endpoint or variable("AWS_ENDPOINT_URL")))


def error_code(error: Exception) -> str:
    """Return AWS's name for a failure, or "" if no answer came."""
    response = getattr(error, "response", None) or {}
    return str(response.get("Error", {}).get("Code", ""))


def refreshed(client: Any) -> Any:
    """Close a client's idle connections. Lambda drops them unannounced, which fails a request."""
    now = time.time()
    if now - _used_at.get(client, now) > IDLE_SECONDS:
        client.close()  # It opens new ones by itself.
    _used_at[client] = now
    return client


@cache
def _session(identity: str) -> Session:
    """Return botocore's own. boto3 adds only what we do not use, and slows a cold start."""
    return Session()


@cache
def _aws(identity: str, service: str, endpoint: str) -> Any:
    config = AWS_CONFIG.merge(SERVICE_CONFIGS.get(service, Config()))
    with without_collecting():
        client = _session(identity).create_client(
            service, variable("AWS_REGION") or None, endpoint_url=endpoint or None, config=config
        )
    client.meta.events.register("before-parse.dynamodb", take_as_sent)
    return client


def take_as_sent(
    response_dict: dict[str, Any], customized_response_dict: dict[str, Any], **_: Any
) -> None:
    """Give DynamoDB's answer as its JSON. botocore would copy each value before we decode it."""
    if response_dict["status_code"] == HTTPStatus.OK:
        with suppress(ValueError):  # A damaged answer fails its checksum, and is asked for again.
            customized_response_dict.update(json.loads(response_dict["body"]))
            response_dict["body"] = b"{}"
