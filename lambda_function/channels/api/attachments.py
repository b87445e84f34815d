"""The `attachments` of a request, and the `photos` of its answer: `[{name, base64}]`."""

import base64
from collections.abc import Callable
from typing import Any

from lambda_function.core import files
from lambda_function.core.errors import BadRequestError, TooLargeError
from lambda_function.core.gateway import LAMBDAS_BYTES, Request, Response, respond
from lambda_function.core.parts import MAX_PICTURES, File, Picture, Quote, cleaned
from lambda_function.core.text import well_formed
from lambda_function.storage import uploads
from lambda_function.storage.collection import Storage
from lambda_function.storage.pictures import Pictures

Transcribe = Callable[[str, bytes], str]  # From a file's name and its bytes.

FORM = 'attachments must be a list such as [{"name": "cat.jpg", "base64": "…"}].'


def checked(attachments: Any) -> list[dict[str, Any]]:
    if attachments is None:
        return []
    if not isinstance(attachments, list) or not all(map(_is_a_file, attachments)):
        raise BadRequestError(FORM)
    if len(attachments) > MAX_PICTURES:
        raise TooLargeError(
            f"There are {len(attachments)} attachments; the limit is {MAX_PICTURES}."
        )
    return attachments


def read(
    attachments: list[dict[str, Any]], storage: Storage, transcribe: Transcribe
) -> list[Picture | Quote | File]:
    parts = [
        _part(name, uploads.bytes_of(storage, each, f"The attachment {name}"), transcribe)
        for each in attachments
        for name in [well_formed(each["name"])[:200]]
    ]
    quotes = cleaned([each for each in parts if isinstance(each, Quote)], storage.settings.redact)
    return [*quotes, *(each for each in parts if not isinstance(each, Quote))]


def upload(storage: Storage, request: Request) -> Response:
    return respond({"id": uploads.put(storage, request.json_object(LAMBDAS_BYTES).get("base64"))})


def written(storage: Storage, session_id: str, names: list[str]) -> list[dict[str, str]]:
    pictures = Pictures(storage, session_id)
    found = ((name, pictures.get(name)) for name in names)
    return [{"name": n, "base64": base64.b64encode(jpeg).decode()} for n, jpeg in found if jpeg]


def _is_a_file(value: Any) -> bool:
    is_named = isinstance(value, dict) and isinstance(value.get("name"), str)
    return is_named and (isinstance(value.get("base64"), str) or "parts" in value)


def _part(name: str, data: bytes, transcribe: Transcribe) -> Picture | Quote | File:
    if files.is_named_as_a_document(name):
        return File(name, data)
    if files.is_named_as_sound(name):
        return files.heard_file(name, transcribe(name, data))
    try:
        return (
            files.picture(data)
            if files.is_named_as_a_picture(name)
            else files.text_file(name, data)
        )
    except BadRequestError as error:
        raise BadRequestError(f"The attachment {name} {error}.") from None
