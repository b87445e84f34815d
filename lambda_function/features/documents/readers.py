"""The child process that reads a document. A stranger's file may take any memory and any time.

It takes the file's ending as its argument and its bytes as its input. It prints JSON: a list of
`[place, text]`, or the code of a refusal.
"""

import contextlib
import io
import itertools
import json
import re
import resource
import sys
from collections.abc import Callable, Iterator
from typing import Any

from device.text import decode

Pages = Iterator[tuple[str, str]]

MAX_PAGES = 1_000
MAX_CHARACTERS = 3_000_000
MEMORY_BYTES = 1_000_000_000
OLD_OR_LOCKED_OFFICE = bytes.fromhex("d0cf11e0")
TABLE_BYTES = 900  # As a passage has.
MOST_TITLES = 5  # Above the line that names a table's columns.


class RefusedError(Exception):
    pass


def _pdf(data: bytes) -> Pages:
    import pypdfium2

    try:
        document = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        raise RefusedError("locked" if "password" in str(error).lower() else "broken") from None
    if len(document) > MAX_PAGES:
        raise RefusedError("too_long")
    for number, page in enumerate(document, 1):
        # pdfium marks a hyphen at a line's end with one of these two.
        text = page.get_textpage().get_text_bounded().replace("\x02", "").replace("\ufffe", "")
        yield f"page {number}", text.replace("\r\n", "\n")
        page.close()


def _word(data: bytes) -> Pages:
    """It has no fixed pages, so a place is the heading above it."""
    import docx
    from docx.text.paragraph import Paragraph

    document, heading, lines = docx.Document(io.BytesIO(data)), "", list[str]()
    # The library's own text leaves out tracked insertions, content controls and inner tables.
    for block in document.element.xpath("(.//w:p | .//w:tr)[not(ancestor::w:p | ancestor::w:tr)]"):
        if block.tag.endswith("}tr"):
            cells = (" ".join(map(_runs, cell.xpath(".//w:p"))) for cell in block.tc_lst)
            lines.append(" | ".join(cells))
            continue
        text, style = _runs(block), Paragraph(block, document).style
        if style and str(style.name).startswith("Heading") and text.strip():
            yield heading, "\n".join(lines)
            heading, lines = f"under “{' '.join(text.split())[:60]}”", []
        lines.append(text)
    yield heading, "\n".join(lines)


def _runs(paragraph: Any) -> str:
    runs = paragraph.xpath(".//w:r[not(ancestor::w:del | ancestor::w:moveFrom | ancestor::w:r)]")
    return "".join(each.text for each in runs)


def _excel(data: bytes) -> Pages:
    import openpyxl

    for sheet in openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True):
        sheet.reset_dimensions()  # Some programs write a wrong size, and the rest would be lost.
        rows = (["" if each is None else str(each) for each in row] for row in sheet.values)
        yield from _table(f"sheet {sheet.title}, ", (" | ".join(row).rstrip(" |") for row in rows))


def _table(place: str, lines: Iterator[str]) -> Pages:
    """Repeat the line that names the columns, so that each piece can be understood."""
    numbered = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    start = list(itertools.islice(numbered, MOST_TITLES + 1))
    at = next((n for n, (_, line) in enumerate(start) if re.search(r"[|,;\t].*\w", line)), 0)
    titles = start if at + 1 == len(start) else start[:at]  # A heading with no rows is one too.
    yield from ((f"{place}row {number}", line) for number, line in titles)
    heading, rows = start[at][1] if start else "", dict[int, str]()
    for number, line in itertools.chain(start[at + 1 :], numbered, [(0, "")]):
        if rows and (
            not number or len("\n".join([heading, *rows.values(), line]).encode()) > TABLE_BYTES
        ):
            yield f"{place}rows {min(rows)}–{max(rows)}", "\n".join([heading, *rows.values()])
            rows = {}
        rows[number] = line


def _csv(data: bytes) -> Pages:
    return _table("", iter(_text(data).splitlines()))


def _html(data: bytes) -> Pages:
    from lambda_function.core.html_text import text_of_html

    yield "", text_of_html(data, None, is_whole=True)


def _plain(data: bytes) -> Pages:
    yield "", "\n".join(_text(data).splitlines())


def _text(data: bytes) -> str:
    with contextlib.suppress(UnicodeError):
        if "\0" not in (text := decode(data)):
            return text
    raise RefusedError("encoding")


READERS: dict[str, Callable[[bytes], Pages]] = {
    "pdf": _pdf,
    "docx": _word,
    "xlsx": _excel,
    "xlsm": _excel,
    "csv": _csv,
    "tsv": _csv,
    "html": _html,
    "htm": _html,
    **dict.fromkeys(("md", "markdown", "txt"), _plain),
}


def read(ending: str, data: bytes) -> list[tuple[str, str]]:
    if ending not in READERS:
        raise RefusedError("kind")
    if data.startswith(OLD_OR_LOCKED_OFFICE):
        raise RefusedError("locked")
    pages, size = [], 0
    for place, text in READERS[ending](data):
        if (size := size + len(text)) > MAX_CHARACTERS:
            raise RefusedError("too_long")
        if text.strip():
            pages.append((place, text))
    if not pages:
        raise RefusedError("no_text")
    return pages


def main(ending: str) -> None:
    with contextlib.suppress(ValueError):  # macOS has no such limit.
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    try:
        print(json.dumps(read(ending, sys.stdin.buffer.read())))
    except RefusedError as error:
        print(json.dumps(str(error)))
    except MemoryError:
        print('"too_long"')


if __name__ == "__main__":
    main(sys.argv[1])
