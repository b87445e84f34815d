"""What the API's routes check alike: the token, and the ids that a caller chooses."""

import hmac

from lambda_function.access import CHANNEL_PREFIXES
from lambda_function.core.errors import BadRequestError, BotError
from lambda_function.core.gateway import Request
from lambda_function.core.settings import Settings
from lambda_function.core.text import well_formed

MAX_ID_BYTES = 256


def check_token(request: Request, settings: Settings) -> None:
    scheme, _, token = request.headers.get("authorization", "").strip().partition(" ")
    matches = hmac.compare_digest(well_formed(token).strip().encode(), settings.api_token.encode())
    if not settings.api_token:
        raise BotError(
            "No API_TOKEN is set, so the API is closed.", code="unauthorized", status=401
        )
    if scheme.lower() != "bearer" or not matches:
        message = "Send the header Authorization: Bearer <API_TOKEN>, with the right token."
        raise BotError(message, code="unauthorized", status=401)


def identifier(value: object, name: str) -> str:
    if not isinstance(value, str) or not value.strip() or well_formed(value) != value:
        raise BadRequestError(f"{name} must be a string that is not empty.")
    if len(value.encode()) > MAX_ID_BYTES:
        raise BadRequestError(f"{name} is longer than {MAX_ID_BYTES} bytes.")
    return value


def check_writable(session_id: str) -> None:
    if session_id.startswith(CHANNEL_PREFIXES):
        message = "Sessions that start with slack: or line: can be read and erased, not written to."
        raise BotError(message, code="forbidden", status=403)
