"""The API's tokens. Only a digest of each is kept."""

import hmac
import secrets
import time
from dataclasses import dataclass

from lambda_function.core.errors import BotError
from lambda_function.core.gateway import Caller, Request
from lambda_function.core.message import Role
from lambda_function.core.text import digest, well_formed
from lambda_function.services.dynamodb import transact
from lambda_function.storage.collection import Bookkeeping, Storage

START = "kbf"


@dataclass(frozen=True)
class Token:
    id: str
    name: str
    role: Role
    user_id: str
    digest: str
    time: float


# A restore must not bring a revoked one back.
TOKENS = Bookkeeping("token", Token, "owners", "tokens", "never", expires=False, backup="no")


def issue(storage: Storage, name: str, role: Role, user_id: str) -> tuple[str, str]:
    """Return a new token's id, and the token itself, which cannot be shown again."""
    token_id = secrets.token_hex(6)
    token = f"{START}_{token_id}_{secrets.token_hex(24)}"
    record = Token(token_id, name, role, user_id, digest(token), time.time())
    transact(TOKENS.of(storage).put(token_id, record))
    return token_id, token


def caller_of(request: Request, storage: Storage) -> Caller:
    """Return whose token a request has, or raise."""
    scheme, _, given = request.headers.get("authorization", "").strip().partition(" ")
    token = well_formed(given).strip() if scheme.lower() == "bearer" else ""
    if not (own := storage.settings.api_token):
        raise BotError(
            "No API_TOKEN is set, so the API is closed.", code="unauthorized", status=401
        )
    if hmac.compare_digest(token.encode(), own.encode()):
        return Caller()
    start, token_id, *_ = f"{token}__".split("_")
    found = TOKENS.of(storage).get(token_id[:12]) if start == START and token_id else None
    if not found or not hmac.compare_digest(found.digest, digest(token)):
        message = "Send the header Authorization: Bearer <API_TOKEN>, with the right token."
        raise BotError(message, code="unauthorized", status=401)
    return Caller(found.role, found.user_id, found.id)
