"""Reads a file as its page shows it. All of this runs in the child process, `__main__.py`."""

from lambda_function.core import files
from lambda_function.core.errors import BadRequestError
from lambda_function.features.documents.contents import UnreadableError

ZIP, OLD_OFFICE = b"PK\x03\x04", bytes.fromhex("d0cf11e0")


def text_of(data: bytes) -> str:
    try:
        return files.decoded(data)
    except BadRequestError:
        raise UnreadableError("encoding") from None
