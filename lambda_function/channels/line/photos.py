"""LINE fetches a photo from an address. Each is signed, and ends when its photo is erased."""

import base64
import hmac
import time
from urllib.parse import urlencode

from lambda_function.channels.line import LineSettings
from lambda_function.core.errors import BotError
from lambda_function.core.gateway import Request, Response, respond
from lambda_function.core.text import to_json, well_formed
from lambda_function.storage.collection import Storage, days_from_now
from lambda_function.storage.pictures import Pictures

VALID_DAYS = 30
FIELDS = ("session", "name", "until")


def address(settings: LineSettings, session_id: str, name: str) -> str:
    query = dict(zip(FIELDS, [session_id, name, str(days_from_now(VALID_DAYS))], strict=True))
    return f"{settings.public_url}/line/photo?{urlencode(query | {'key': _key(settings, query)})}"


def serve(settings: LineSettings, storage: Storage, request: Request) -> Response:
    query = {name: well_formed(request.query.get(name, "")) for name in (*FIELDS, "key")}
    is_signed = hmac.compare_digest(query["key"].encode(), _key(settings, query).encode())
    is_valid = settings.line_channel_secret and is_signed and int(query["until"]) > time.time()
    if not is_valid or not (jpeg := Pictures(storage, query["session"]).get(query["name"])):
        raise BotError("There is no such photo.", code="not_found", status=404)
    body = {"body": base64.b64encode(jpeg).decode(), "isBase64Encoded": True}
    return respond({}, headers={"Content-Type": "image/jpeg"}) | body


def _key(settings: LineSettings, query: dict[str, str]) -> str:
    signed = to_json(["photo", *(query[name] for name in FIELDS)])
    return hmac.digest(settings.line_channel_secret.encode(), signed.encode(), "sha256").hex()
