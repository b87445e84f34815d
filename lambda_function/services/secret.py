"""The settings' values: the stack's secret, overridden by the environment."""

from functools import cache
from typing import Any

from aws_lambda_powertools.utilities.parameters import SecretsProvider
from aws_lambda_powertools.utilities.parameters.exceptions import (
    GetParameterError,
    TransformParameterError,
)

from lambda_function.core.errors import SettingsError
from lambda_function.core.settings import environment, given
from lambda_function.services import clients

CACHE_SECONDS = 60


def setting_values() -> dict[str, str]:
    values = environment()
    if secret_id := values.get("SECRET_ID"):
        values = given(_read(secret_id)) | values
    return values


def _read(secret_id: str) -> dict[str, Any]:
    provider = _provider(clients.aws("secretsmanager"))
    try:
        values = provider.get(secret_id, max_age=CACHE_SECONDS, transform="json")
    except GetParameterError as error:
        message = "The secret that SECRET_ID names cannot be read."
        raise SettingsError(message, code="secret_unreadable", status=503) from error
    except TransformParameterError:
        values = None
    if not isinstance(values, dict):
        raise SettingsError("The secret that SECRET_ID names must hold one JSON object.")
    return values


@cache
def _provider(client: Any) -> SecretsProvider:
    return SecretsProvider(boto3_client=client)
