"""The settings' values: the stack's secret, overridden by the environment."""

import json
import threading
import time
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError
from cachetools import TTLCache, cached

from lambda_function.core.errors import SettingsError
from lambda_function.core.settings import environment, given
from lambda_function.services import clients

CACHE_SECONDS = 60


def setting_values() -> dict[str, str]:
    values = environment()
    if secret_id := values.get("SECRET_ID"):
        values = given(_read(secret_id)) | values
    return values


def forget() -> None:
    """Have the next call read the secret again."""
    _secret_text.cache_clear()


def _read(secret_id: str) -> dict[str, Any]:
    try:
        values = json.loads(_secret_text(clients.aws("secretsmanager"), secret_id))
    except ValueError:
        values = None
    if not isinstance(values, dict):
        raise SettingsError("The secret that SECRET_ID names must hold one JSON object.")
    return values


# Powertools has such a cache, but importing it would slow every cold webhook.
@cached(TTLCache(maxsize=8, ttl=CACHE_SECONDS, timer=time.time), lock=threading.Lock())
def _secret_text(client: Any, secret_id: str) -> str:
    try:
        return str(client.get_secret_value(SecretId=secret_id).get("SecretString", ""))
    except (BotoCoreError, ClientError) as error:
        message = "The secret that SECRET_ID names cannot be read."
        raise SettingsError(message, code="secret_unreadable", status=503) from error
