"""Gives each kind of file to its reader, within the limits."""

import io
import zipfile
from collections.abc import Iterable

from lambda_function.core import files
from lambda_function.features.documents.contents import (
    MAX_CHARACTERS,
    MAX_UNPACKED_BYTES,
    Contents,
    Gap,
    Part,
    UnreadableError,
)
from lambda_function.features.documents.readers import OLD_OFFICE, ZIP, text_of

LOCKED = "EncryptedPackage".encode("utf-16-le")  # The name of a stream in a locked Office file.


def read(name: str, data: bytes) -> Contents:
    name, contents = name.lower(), Contents()
    if data.startswith(OLD_OFFICE) and LOCKED in data:
        raise UnreadableError("locked")
    if data.startswith(ZIP) and _unpacked_bytes(data) > MAX_UNPACKED_BYTES:
        raise UnreadableError("too_long")
    size = 0
    for part in _parts(name, data, contents):
        if (size := size + len(part.whole)) > MAX_CHARACTERS:
            if not contents.tables:
                raise UnreadableError("too_long")
            contents.gaps.append(Gap("unsearched", part.place))
            break
        if part.whole.strip() or part.scan:
            contents.parts.append(part)
    if not contents.parts:
        raise UnreadableError("no_text")
    return contents


def _parts(name: str, data: bytes, contents: Contents) -> Iterable[Part]:
    """Each library is loaded only for its own kind of file."""
    if name.endswith(".pdf"):
        from lambda_function.features.documents.readers.pdf import parts as of_pdf

        return of_pdf(data, contents.gaps)
    if name.endswith(files.SHEET_ENDINGS):
        from lambda_function.features.documents.readers.sheets import parts as of_sheets

        return of_sheets(data, contents)
    if name.endswith(files.OFFICE_ENDINGS):
        from lambda_function.features.documents.readers.office import parts as of_office

        return of_office(data, contents.gaps)
    if name.endswith((".html", ".htm")):
        return _html(data, contents.gaps)
    if name.endswith(files.TEXT_ENDINGS):
        return [Part("", "\n".join(text_of(data).splitlines()))]
    if files.is_named_as_a_picture(name):
        return [Part("", "", scan=1)]
    raise UnreadableError("kind")


def _html(data: bytes, gaps: list[Gap]) -> Iterable[Part]:
    from lambda_function.core.html_text import Page
    from lambda_function.features.documents.readers.grids import flowing

    page = Page(data, None, is_whole=True)
    yield from flowing("", page.blocks())
    gaps += [Gap(kind) for kind in sorted(page.left_out)]


def _unpacked_bytes(data: bytes) -> int:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return sum(each.file_size for each in archive.infolist())
