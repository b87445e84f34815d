"""A PDF's pages: their words, what was filled in, and which of them are only pictures."""

import ctypes
import io
import re
import time
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import pypdfium2
from pypdfium2 import raw

from lambda_function.core.files import LONGEST_SIDE, QUALITY
from lambda_function.features.documents.contents import MAX_PAGES, Gap, Part, UnreadableError, spans
from lambda_function.features.documents.readers.grids import flowing, grid_of, is_a_heading
from lambda_function.features.documents.readers.layout import (
    SMALLER,
    Box,
    RuledTable,
    Word,
    blocks_of,
    may_have_a_table,
)

TOKEN = re.compile(r"(\s*)(\d+|[^\d\s]+)")
UNMAPPED = re.compile("[\x00\x01\x03-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]")  # The font has no Unicode.
SCAN_SHARE, PICTURE_SHARE = 0.4, 0.05  # Of the page, covered by pictures.
FEW_CHARACTERS = 200  # A scanner's stamp, or a page number.
OUTLINED_PATHS = 100  # With no text, so many are letters that were turned into drawings.
RULING_SECONDS = 8  # pdfplumber is slow. After that, columns are found by position alone.
TICKED = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
WRITTEN = (raw.FPDF_ANNOT_FREETEXT, raw.FPDF_ANNOT_TEXT)


def _opened(data: bytes) -> Any:
    try:
        document = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        raise UnreadableError("locked" if "password" in str(error).lower() else "broken") from None
    if len(document) > MAX_PAGES:
        raise UnreadableError("too_long")
    document.init_forms()
    return document


def photograph(data: bytes, number: int) -> bytes:
    document = _opened(data)
    page = document[number - 1]
    image = page.render(scale=LONGEST_SIDE / max(page.get_size())).to_pil().convert("RGB")
    image.save(file := io.BytesIO(), "JPEG", quality=QUALITY)
    return file.getvalue()


def parts(data: bytes, gaps: list[Gap]) -> Iterator[Part]:
    document, rules, pictured, garbled = _opened(data), _Rules(data), [], []
    heading: list[str] = []
    for number, page in enumerate(document, 1):
        words, entries = _words(page), list(_entries(page, document.formenv))
        text, (width, height) = "".join(word.text for word in words), page.get_size()
        objects = list(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_PATH]))
        images = [each.get_bounds() for each in objects if each.type == raw.FPDF_PAGEOBJ_IMAGE]
        share = sum((r - left) * (t - b) for left, b, r, t in images) / (width * height or 1)
        unmapped = len(UNMAPPED.findall(text))
        is_drawn = not text and (images or len(objects) > OUTLINED_PATHS)
        if (
            is_drawn
            or (share > SCAN_SHARE and len(text) < FEW_CHARACTERS)
            or unmapped > len(text) / 4
        ):
            yield Part(f"page {number}", "" if unmapped else " ".join(_lines(words)))
            yield Part(f"page {number}, transcribed", "", scan=number)
        else:
            pictured += [number] if share > PICTURE_SHARE else []
            garbled += [number] if unmapped else []
            is_ruled = len(objects) > len(images) and not entries and may_have_a_table(words)
            blocks = blocks_of(words, entries, rules.tables(number) if is_ruled else [])
            for table in (block for block in blocks if not isinstance(block, str)):
                if is_a_heading(table[0]) or len(table[0]) != len(heading):
                    heading = grid_of([(n, [*row]) for n, row in enumerate(table)]).names
                else:  # It goes on from the page before.
                    table.insert(0, [*heading])
            yield from flowing(f"page {number}", blocks)
        page.close()
    gaps += [Gap("page_pictures", spans(pictured))] if pictured else []
    gaps += [Gap("page_symbols", spans(garbled))] if garbled else []
    gaps += [Gap("attachments")] if document.count_attachments() else []


def _lines(words: list[Word]) -> Iterator[str]:
    for _, line in groupby(words, key=lambda word: word.line):
        yield "".join(f" {w.text}" if w.is_spaced else w.text for w in line).strip()


def _words(page: Any) -> list[Word]:
    """Digits are words of their own, as they may be raised. Two calls place each word."""
    text_page, upright = page.get_textpage(), _Upright(page)
    units = [raw.FPDFText_GetUnicode(text_page, n) for n in range(text_page.count_chars())]
    words, line = [], 0

    def placed(index: int) -> Box:
        return upright.box(*text_page.get_charbox(index, loose=True))

    for found in TOKEN.finditer("".join(chr(min(unit, 0x10FFFF)) for unit in units)):
        line += "\n" in found[1]
        first, last = placed(found.start(2)), placed(found.end() - 1)
        if min(first.height, last.height) >= SMALLER * max(first.height, last.height):
            words.append(
                Word(_tidy(found[2]), first.joined(last), first.height, bool(found[1]), line)
            )
            continue
        for at, character in enumerate(found[2]):  # Some of it is raised or lowered.
            box = placed(found.start(2) + at)
            words.append(Word(_tidy(character), box, box.height, bool(found[1]) and not at, line))
    return words


def _tidy(text: str) -> str:
    """Join the halves of characters, and drop pdfium's marks of a hyphen at a line's end."""
    whole = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return whole.replace("\x02", "").replace("\ufffe", "")


class _Upright:
    """Gives places from the top left corner of the page as it is shown, as pdfplumber does."""

    def __init__(self, page: Any) -> None:
        self._page, self._turns = page.get_mediabox(), page.get_rotation() // 90

    def box(self, left: float, bottom: float, right: float, top: float) -> Box:
        x, y, end_x, end_y = self._page
        width, height = end_x - x, end_y - y
        box = Box(left - x, end_y - top, right - x, end_y - bottom)
        for _ in range(self._turns):
            box = Box(height - box.bottom, box.left, height - box.top, box.right)
            width, height = height, width
        return box


def _entries(page: Any, form: Any) -> Iterator[Word]:
    """Yield each field of a form and each typed note, at its place among the labels."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        note, rectangle = raw.FPDFPage_GetAnnot(page, index), raw.FS_RECTF()
        is_hidden = raw.FPDFAnnot_GetFlags(note) & raw.FPDF_ANNOT_FLAG_HIDDEN
        if (
            not is_hidden
            and (text := _entry(note, form))
            and raw.FPDFAnnot_GetRect(note, rectangle)
        ):
            (left, right), (bottom, top) = (
                sorted(pair)
                for pair in ((rectangle.left, rectangle.right), (rectangle.bottom, rectangle.top))
            )
            box = _Upright(page).box(left, bottom, right, top)
            yield Word(text, box, box.height, is_spaced=True, line=-1)
        raw.FPDFPage_CloseAnnot(note)


def _entry(note: Any, form: Any) -> str:
    kind = raw.FPDFAnnot_GetSubtype(note)
    if kind in WRITTEN:
        text = _string(raw.FPDFAnnot_GetStringValue, note, b"Contents")
        return text and f"[{text}]"
    if kind != raw.FPDF_ANNOT_WIDGET or not form:
        return ""
    if (field := raw.FPDFAnnot_GetFormFieldType(form, note)) in TICKED:
        return "☑" if raw.FPDFAnnot_IsChecked(form, note) else "☐"
    if field == raw.FPDF_FORMFIELD_PUSHBUTTON:
        return ""
    options = range(raw.FPDFAnnot_GetOptionCount(form, note))
    chosen = [n for n in options if raw.FPDFAnnot_IsOptionSelected(form, note, n)]
    labels = ", ".join(_string(raw.FPDFAnnot_GetOptionLabel, form, note, n) for n in chosen)
    return f"[{labels or _string(raw.FPDFAnnot_GetFormFieldValue, form, note) or ' '}]"


def _string(function: Any, *arguments: Any) -> str:
    buffer = (ctypes.c_ushort * (function(*arguments, None, 0) // 2 + 1))()
    function(*arguments, buffer, ctypes.sizeof(buffer))
    return " ".join(bytes(buffer).decode("utf-16-le", "replace").rstrip("\0").split())


class _Rules:
    """Finds the cells that a page's lines enclose."""

    def __init__(self, data: bytes) -> None:
        self._data, self._document, self._seconds = data, None, 0.0

    def tables(self, number: int) -> list[RuledTable]:
        if self._seconds > RULING_SECONDS:
            return []
        import pdfplumber

        started = time.process_time()
        document: Any = self._document or pdfplumber.open(io.BytesIO(self._data))
        self._document, page = document, document.pages[number - 1]
        x, y = page.bbox[:2]
        found = [
            [Box(left - x, top - y, right - x, bottom - y) for left, top, right, bottom in t.cells]
            for t in page.find_tables()
        ]
        page.close()
        self._seconds += time.process_time() - started
        return found
