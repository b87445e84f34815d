"""Files that are uploaded in parts, and wait in the bucket until a request uses them."""

import base64
import hashlib
import re
import uuid
from typing import Any

from lambda_function.core.errors import BadRequestError, TooLargeError
from lambda_function.core.message import MAX_FILE_BYTES
from lambda_function.core.text import digest
from lambda_function.storage.collection import Storage

PART_BYTES = 4_000_000  # As Base64, that is what one request can carry.
MAX_PARTS = 30
UPLOADS = "uploads/"


def put(storage: Storage, encoded: object) -> str:
    """Keep a part for a day, and return its id. The id ends in a digest of the bytes."""
    data = _decoded(encoded, "The part")
    part_id = uuid.uuid4().hex[:16] + hashlib.sha256(data).hexdigest()[:16]
    storage.bucket.put(UPLOADS + part_id, data, "application/octet-stream")
    return part_id


def digest_of(file: dict[str, Any]) -> str:
    """Name a request's file without reading it. The same bytes, uploaded again, get the same."""
    return digest(str(file.get("base64")), *(each[16:] for each in _part_ids(file)))


def bytes_of(storage: Storage, file: dict[str, Any], what: str) -> bytes:
    """Return what a request gives as `base64`, or as `parts`."""
    if "parts" not in file:
        return _decoded(file.get("base64"), what)
    data = bytearray()
    for part_id in _part_ids(file):
        if (part := storage.bucket.get(UPLOADS + part_id)) is None:
            raise BadRequestError(f"{what} has a part that is used up or unknown. Upload it again.")
        data += part
        if len(data) > MAX_FILE_BYTES:
            raise TooLargeError(f"{what} is larger than the limit of 25 MB.")
    return bytes(data)


def discard(storage: Storage, files: list[dict[str, Any]]) -> None:
    storage.bucket.delete([UPLOADS + each for file in files for each in _part_ids(file)])


def _part_ids(file: dict[str, Any]) -> list[str]:
    ids = file.get("parts", [])
    is_a_list = isinstance(ids, list) and len(ids) <= MAX_PARTS
    if not is_a_list or not all(re.fullmatch("[0-9a-f]{32}", str(each)) for each in ids):
        raise BadRequestError(f"parts must list up to {MAX_PARTS} ids that POST /uploads gave.")
    return [str(each) for each in ids]


def _decoded(encoded: object, what: str) -> bytes:
    try:
        return base64.b64decode("".join(encoded.split()), validate=True)  # type: ignore[attr-defined]
    except (ValueError, AttributeError):
        raise BadRequestError(f"{what} is not valid Base64.") from None
