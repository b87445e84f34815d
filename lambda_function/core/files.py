"""Turns the bytes of a file into a part that a model can take: a small JPEG, or quoted text."""

import io
import mimetypes
import re
import struct
from contextlib import suppress
from functools import cache
from math import inf

from lambda_function.core.errors import MALFORMED, BadRequestError
from lambda_function.core.message import Picture, Quote

LONGEST_SIDE = 1_568  # Providers shrink anything larger themselves.
MAX_PIXELS = 64_000_000  # Once decoded. A JPEG is decoded at as little as an eighth of its size.
QUALITY = 85
FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "HEIF", "AVIF", "BMP")
PICTURE_ENDINGS = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".gif", ".webp", ".heic", ".heif", ".avif", ".bmp"),
)
SOUND_ENDINGS = (".m4a", ".mp3", ".wav", ".ogg", ".flac", ".webm")
OFFICE_ENDINGS = (".docx", ".doc", ".odt", ".pptx", ".ppt", ".odp")
SHEET_ENDINGS = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods")
TEXT_ENDINGS = (".md", ".markdown", ".txt", ".rst", ".adoc", ".yaml", ".yml")
DOCUMENT_ENDINGS = (".pdf", ".html", ".htm", *OFFICE_ENDINGS, *SHEET_ENDINGS, *TEXT_ENDINGS)
# Excel saves in the last three, in Japan, Taiwan and the West.
ENCODINGS = ["utf_8", "utf_16", "cp932", "cp950", "cp1252"]
NO_TEXT = "is neither a picture, a document nor text"
NEVER_TEXT = ("image/", "audio/", "video/", "application/pdf", "application/zip", "application/vnd")


def is_named_as_a_picture(name: str) -> bool:
    return name.lower().endswith(PICTURE_ENDINGS)


def is_named_as_sound(name: str) -> bool:
    return name.lower().endswith(SOUND_ENDINGS)


def is_named_as_a_document(name: str) -> bool:
    return name.lower().endswith(DOCUMENT_ENDINGS)


def safe_name(name: str) -> str:
    """Turn a name that someone else chose into one that cannot lead out of a folder."""
    plain = "".join(each if each.isprintable() else "_" for each in name)
    return re.sub(r'[\\/:*?"<>|]', "_", plain).strip(". ")[-80:] or "_"


def may_be_text(name: str) -> bool:
    """Return whether a file is worth fetching, to find out. `.ts` is filed as a video."""
    kind = mimetypes.guess_type(name)[0] or ""
    return name.endswith((".ts", ".svg")) or not kind.startswith(NEVER_TEXT)


def picture(data: bytes) -> Picture:
    """Return it upright and shrunk, and without its metadata, which may say where it was taken."""
    from PIL import Image, ImageOps

    _set_pillow_up()
    try:
        with Image.open(io.BytesIO(data), formats=FORMATS) as opened:
            opened.draft("RGB", (LONGEST_SIDE, LONGEST_SIDE))
            if opened.width * opened.height > MAX_PIXELS:
                raise ValueError("too many pixels")
            opened.load()
            with suppress(struct.error, *MALFORMED):  # Damaged metadata spoils no picture.
                ImageOps.exif_transpose(opened, in_place=True)
            image = opened.convert("RGBA")
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError):
        message = "is not a JPEG, PNG, GIF, WebP, HEIC, AVIF or BMP picture of up to 64 megapixels"
        raise BadRequestError(message, code="picture_failed") from None
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    flat, saved = Image.new("RGB", image.size, "white"), io.BytesIO()
    flat.paste(image, mask=image)
    flat.save(saved, "JPEG", quality=QUALITY)
    return Picture(saved.getvalue())


def decoded(data: bytes) -> str:
    from charset_normalizer import from_bytes

    # By itself it passes over UTF-8 that looks untidy to it, such as "1000,▲300".
    matches = from_bytes(data, cp_isolation=ENCODINGS, threshold=inf, preemptive_behaviour=False)
    best_first = sorted(sorted(matches, key=lambda each: each.encoding))  # In a tie, £50 is no ｣50.
    found = min(best_first, key=lambda each: each.encoding != "utf_8", default=None)
    if found is None or "\0" in str(found):
        raise BadRequestError(NO_TEXT)
    return str(found)


def text_file(name: str, data: bytes) -> Quote:
    if not may_be_text(name):
        raise BadRequestError(NO_TEXT)
    return Quote.of_file(name, decoded(data))


def heard_file(name: str, transcript: str) -> Quote:
    return Quote(f"What is said in the attached file {name}", transcript or "(no words)")


def unread(name: str) -> Quote:
    why = "(You cannot open this file. You can open pictures, documents and text, of up to 25 MB.)"
    return Quote.of_file(name, why)


@cache
def _set_pillow_up() -> None:
    from PIL import Image
    from pillow_heif import register_heif_opener

    register_heif_opener()
    Image.MAX_IMAGE_PIXELS = None  # Its own limit would refuse a phone's 200 megapixels.
