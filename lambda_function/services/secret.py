"""The settings' values: the stack's secret, overridden by the environment."""

import json
import time
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from lambda_function.core.errors import SettingsError
from lambda_function.core.settings import environment, given
from lambda_function.services import clients

CACHE_SECONDS = 60

# Powertools has such a cache, but importing it would take a tenth of a cold webhook.
_kept: dict[tuple[object, str], tuple[float, str]] = {}


def setting_values() -> dict[str, str]:
    values = environment()
    if secret_id := values.get("SECRET_ID"):
        values = given(_read(secret_id)) | values
    return values


def forget() -> None:
    _kept.clear()


def _read(secret_id: str) -> dict[str, Any]:
    try:
        values = json.loads(_text_of(secret_id))
    except ValueError:
        values = None
    if not isinstance(values, dict):
        raise SettingsError("The secret that SECRET_ID names must hold one JSON object.")
    return values


def _text_of(secret_id: str) -> str:
    client = clients.aws("secretsmanager")
    until, text = _kept.get((client, secret_id), (0, ""))
    if time.time() > until:
        try:
            text = client.get_secret_value(SecretId=secret_id).get("SecretString", "")
        except (BotoCoreError, ClientError) as error:
            message = "The secret that SECRET_ID names cannot be read."
            raise SettingsError(message, code="secret_unreadable", status=503) from error
        _kept[client, secret_id] = time.time() + CACHE_SECONDS, text
    return text
