"""CSV files and workbooks: the rows that a person sees, each cell as its format shows it."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from itertools import islice
from typing import Any

from lambda_function.core.message import MAX_FILE_BYTES
from lambda_function.features.documents.contents import (
    MAX_ROWS,
    Contents,
    Gap,
    Part,
    UnreadableError,
    spans,
)
from lambda_function.features.documents.readers import OLD_OFFICE, ZIP, text_of
from lambda_function.features.documents.readers.grids import MOST_TITLES, PERIOD, Row, passages
from lambda_function.features.documents.readers.tables import Database, grids_in
from lambda_function.features.documents.readers.values import Cell, is_a_number

UNSAVED = "(formula, no saved value)"
MAX_COLUMNS = 1_000
MAX_CELLS = 20_000_000
CUT_NUMBER = re.compile(r"(?<![^\0])\D{0,3}[1-9]\d{0,2}\0\d{3}(?:\.\d+)?(?![^\0])")  # From 1,200.
DELIMITERS = ",\t;|"
QUOTED_OR_BRACKETED = re.compile(r'"[^"]*"|\\.|\[(?![hms]+\])[^]]*\]')
# Excel shows these in the reader's own way: a country's short date, an era's year or a weekday.
LOCAL_DATE = re.compile(r"(?i)^mm-dd-yy$|^m/d/yy\b|^general$|[ge]|aaa")
CJK_DATES = {*range(27, 32), *range(34, 37), *range(50, 55), 57, 58}  # Formats known by number.
ODF = {
    name: f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}"
    for name in ("table", "office", "style", "text")
}


@dataclass
class Sheet:
    """Rows and columns count from 1, and a merged range includes its ends."""

    name: str
    is_hidden: bool = False
    rows: dict[int, list[str]] = field(default_factory=dict)
    merged: list[tuple[int, int, int, int]] = field(
        default_factory=list
    )  # Top, left, and the ends.
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    has_semicolons: bool = False  # As where the comma is the decimal mark.
    _cells: int = 0

    def add(self, number: int, cells: list[str]) -> None:
        while cells and not cells[-1]:
            cells.pop()
        self._cells += len(cells)
        if cells:
            self.rows[number] = cells
        if len(self.rows) > MAX_ROWS + MOST_TITLES:
            raise UnreadableError("too_many_rows")
        if len(cells) > MAX_COLUMNS or self._cells > MAX_CELLS:
            raise UnreadableError("too_many_rows")

    def shown(self) -> list[Row]:
        last = max(self.rows, default=0)
        for top, left, bottom, right in self.merged:
            right, first = min(right, MAX_COLUMNS), self.rows.get(top, [])[left - 1 : left]
            # An amount counts once. A year, or a number that starts its row, is a label.
            if first and is_a_number(first[0]) and not PERIOD.fullmatch(first[0]):
                first = [] if any(self.rows[top][: left - 1]) else first
            for number in range(top, min(bottom, last) + 1) if first else ():
                if cells := self.rows.get(number):
                    cells += [""] * (right - len(cells))
                    cells[left - 1 : right] = first * (right - left + 1)
        rows = [(n, cells) for n, cells in self.rows.items() if n not in self.hidden_rows]
        if hidden := self.hidden_columns:
            return [(n, [c for at, c in enumerate(row, 1) if at not in hidden]) for n, row in rows]
        return rows

    def gaps(self) -> Iterator[Gap]:
        """A hidden sheet's name is hidden too."""
        name = self.name[:40]
        if hidden := sorted(self.hidden_rows & self.rows.keys()):
            yield Gap("hidden_rows", f"{name} {spans(hidden)}")
        columns = [n for n in self.hidden_columns if n <= MAX_COLUMNS]
        if any(any(cells[n - 1 : n]) for cells in self.rows.values() for n in columns):
            yield Gap("hidden_columns", name)
        if unsaved := [number for number, cells in self.rows.items() if UNSAVED in cells]:
            yield Gap("formulas", f"{name} {spans(unsaved)}")


def parts(data: bytes, contents: Contents) -> Iterator[Part]:
    """Fill in the tables before any part is yielded, as the reader of those may stop early."""
    database, grids, gaps = Database(), [], contents.gaps
    for sheet in _sheets(data, gaps):
        if sheet.is_hidden:
            gaps += [] if Gap("hidden_sheets") in gaps else [Gap("hidden_sheets")]
            continue
        gaps += sheet.gaps()
        for number, grid in enumerate(grids_in(sheet.shown()), 1):
            name = sheet.name if number == 1 else f"{sheet.name} ({number})".strip()
            database.add(name, grid, has_semicolons=sheet.has_semicolons)
            grids.append((sheet.name and f"sheet {sheet.name}", grid))
    contents.tables, contents.database = database.tables, database.as_bytes()
    for place, grid in grids:
        yield from passages(grid, place, by_row=True)


def _sheets(data: bytes, gaps: list[Gap]) -> Iterator[Sheet]:
    """Go by what the file is. A bank's `.xls` is often text."""
    if data.startswith(OLD_OFFICE):
        return _xls(data)
    if not data.startswith(ZIP):
        is_html = b"<table" in (start := data[:5_000].lower()) and re.search(
            rb"</t[dhr]>|<tr", start
        )
        return _html(data) if is_html else _csv(text_of(data))
    archive = zipfile.ZipFile(io.BytesIO(data))
    if any(
        re.match("xl/(media|drawings)/.*(?<!vml)$|Pictures/|Object ", n) for n in archive.namelist()
    ):
        gaps.append(Gap("pictures"))
    return _ods(archive) if "content.xml" in archive.namelist() else _xlsx(data)


def _csv(text: str) -> Iterator[Sheet]:
    csv.field_size_limit(MAX_FILE_BYTES)  # It holds for the whole process.
    if stated := re.match(r'"?sep=(.)"?\r?\n', text):
        text = text[stated.end() :]
    delimiter = stated[1] if stated else max(DELIMITERS, key=lambda d: _regularity(text, d))
    if delimiter == "," and not stated and _is_one_column(text):
        delimiter = "\t"
    sheet = Sheet("", has_semicolons=delimiter == ";")
    named = 0  # The most columns that a row of words has had.
    for number, cells in enumerate(_records(text, delimiter), 1):
        if number <= MOST_TITLES and not any(map(is_a_number, cells)):
            named = max(named, len(cells))
        if delimiter == "," and 1 < named < len(cells) and CUT_NUMBER.search("\0".join(cells)):
            raise UnreadableError("commas")
        # ="007" is how a program asks Excel to keep the zeros.
        sheet.add(number, [c[2:-1] if c.startswith('="') else c.strip() for c in cells])
    yield sheet


def _is_one_column(text: str) -> bool:
    """Under a lone heading, 1,50 is one number. German Excel saves it without quotation marks."""
    heading, *lines = text[:10_000].splitlines()[:60] or [""]
    return "," not in heading and all(is_a_number(line) for line in lines if line)


def _records(text: str, delimiter: str) -> Iterator[list[str]]:
    """A quotation mark that is never closed would swallow all the rows after it."""
    records = partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
    done = 0
    try:
        for cells in records(io.StringIO(text, newline=""), strict=True):
            done += 1
            yield cells
    except csv.Error:  # Excel reads `"Big" box` too, and within one line it swallows nothing.
        for cells in islice(records(io.StringIO(f"{text}\n", newline="")), done, None):
            if any("\n" in cell or "\r" in cell for cell in cells):
                raise UnreadableError("quotes") from None
            yield cells


def _regularity(text: str, delimiter: str) -> tuple[int, bool, int]:
    """`csv.Sniffer` is misled by title rows and decimal commas."""
    rows = islice(csv.reader(io.StringIO(text[:100_000], newline=""), delimiter=delimiter), 60)
    widths = Counter(len(row) for row in rows if len(row) > 1)
    width, count = max(widths.items(), key=lambda each: each[::-1], default=(0, 0))
    return count, delimiter in "\t;", width


def _html(data: bytes) -> Iterator[Sheet]:
    from lambda_function.core.html_text import Page

    tables = [b for b in Page(data, None, is_whole=True).blocks() if not isinstance(b, str)]
    for count, table in enumerate(tables, 1):
        yield Sheet(str(count), rows=dict(enumerate(table, 1)))


def _xlsx(data: bytes) -> Iterator[Sheet]:
    import openpyxl
    from openpyxl.styles.numbers import BUILTIN_FORMATS, BUILTIN_FORMATS_MAX_SIZE
    from openpyxl.worksheet._reader import FORMULA_TAG, VALUE_TAG, WorkSheetParser

    class Parser(WorkSheetParser):  # type: ignore[misc]
        def parse_cell(self, element: Any) -> Any:
            cell = super().parse_cell(element)
            if cell["value"] is None and element.find(FORMULA_TAG) is not None:
                is_empty_text = element.get("t") == "str" and element.find(VALUE_TAG) is not None
                cell["value"] = "" if is_empty_text else UNSAVED
            return cell

    book = openpyxl.load_workbook(io.BytesIO(_transitional(data)), read_only=True)
    known = BUILTIN_FORMATS | dict.fromkeys(CJK_DATES, "mm-dd-yy")
    known |= dict(enumerate(book._number_formats, BUILTIN_FORMATS_MAX_SIZE))
    formats = [known.get(style.numFmtId, "General") for style in book._cell_styles] or ["General"]
    is_1904 = book.epoch.year == 1904
    for page in book.worksheets:
        sheet = Sheet(page.title, is_hidden=page.sheet_state != "visible")
        if not sheet.is_hidden and (page.max_row or 0) > MAX_ROWS:
            _refuse_if_too_many_rows(page._get_source())
        parser = Parser(page._get_source(), page._shared_strings, data_only=True)
        for number, found in () if sheet.is_hidden else parser.parse():
            found = [cell for cell in found if cell["value"] is not None]
            cells = [""] * max((cell["column"] for cell in found), default=0)
            for cell in found:
                shown = _shown(cell["value"], formats[cell["style_id"]], is_1904)
                cells[cell["column"] - 1] = shown
            sheet.add(number, cells)
            if parser.row_dimensions.pop(str(number), {}).get("hidden") in ("1", "true"):
                sheet.hidden_rows.add(number)
        for each in parser.column_dimensions.values():
            if each.get("hidden") in ("1", "true"):
                sheet.hidden_columns |= {*range(int(each["min"]), int(each["max"]) + 1)}
        ranges = parser.merged_cells.mergeCell if parser.merged_cells else []
        sheet.merged = [(r.min_row, r.min_col, r.max_row, r.max_col) for r in ranges]
        yield sheet


def _refuse_if_too_many_rows(source: Any) -> None:
    """Counting takes a second, where parsing would take minutes."""
    if source.read().count(b"</row>") > MAX_ROWS + MOST_TITLES:
        raise UnreadableError("too_many_rows")


def _transitional(data: bytes) -> bytes:
    """openpyxl finds no sheet in the Strict format, whose names differ."""
    from lambda_function.features.documents.readers.office_xml import rewritten, without_strict

    is_strict = b"purl.oclc.org" in zipfile.ZipFile(io.BytesIO(data)).read("_rels/.rels")
    return rewritten(data, lambda _, part: without_strict(part)) if is_strict else data


def _xls(data: bytes) -> Iterator[Sheet]:
    import xlrd

    try:
        book = xlrd.open_workbook(file_contents=data, formatting_info=True)
    except xlrd.XLRDError as error:
        raise UnreadableError("locked" if "encrypted" in str(error) else "broken") from None
    formats = [book.format_map[each.format_key].format_str or "General" for each in book.xf_list]

    def shown(cell: Any) -> str:
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return str(xlrd.error_text_from_code[cell.value])
        value = bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value
        is_a_date = cell.ctype == xlrd.XL_CELL_DATE and formats[cell.xf_index] == "General"
        return _shown(value, "mm-dd-yy" if is_a_date else formats[cell.xf_index], book.datemode)

    for page in book.sheets():
        sheet = Sheet(page.name, is_hidden=bool(page.visibility))
        for number, row in enumerate(page.get_rows(), 1):
            sheet.add(number, [*map(shown, row)])
        sheet.hidden_rows = {n + 1 for n, each in page.rowinfo_map.items() if each.hidden}
        sheet.hidden_columns = {n + 1 for n, each in page.colinfo_map.items() if each.hidden}
        sheet.merged = [
            (top + 1, left + 1, end, right) for top, end, left, right in page.merged_cells
        ]
        yield sheet


def _shown(value: Any, number_format: str, is_1904: bool) -> str:
    if isinstance(value, str | bool):
        return value.strip() if isinstance(value, str) else str(value).upper()
    if not isinstance(value, int | float):  # The Strict format has dates as such.
        return Cell.of(iso := str(value).removesuffix(" 00:00:00"), iso)
    if number_format in ("General", "@"):  # Excel would cut it to the column's width.
        return Cell.of(f"{value:.15g}", value)
    from xlfmt import format_value

    code, text = QUOTED_OR_BRACKETED.sub("", number_format).lower(), f"{value:.15g}"
    with suppress(ValueError, OverflowError):
        text = format_value(value, number_format, date1904=is_1904).strip()
    if re.search("[yd]", code) or re.fullmatch(r"[gemd\W]+", code):
        with suppress(OverflowError):
            start = datetime(1904, 1, 1) if is_1904 else datetime(1899, 12, 30)
            iso = str(start + timedelta(seconds=round(value * 86_400))).removesuffix(" 00:00:00")
            return Cell.of(iso if LOCAL_DATE.search(code) else text, iso)
    if re.search("[hs]", code) or re.fullmatch(r"0[-0 ]+0", number_format.replace("\\", "")):
        return text  # A time, or a postcode.
    if value < 0 and not re.search("[-−(▲△]", text):  # Only its colour shows that.
        text = f"-{text}"
    return Cell.of(text, value) if text else ""


def _ods(archive: zipfile.ZipFile) -> Iterator[Sheet]:
    """anydoc would give hidden cells too, and only rounded numbers."""
    from lambda_function.features.documents.readers.office_xml import open_document

    table, style = ODF["table"], ODF["style"]
    root = open_document(archive.read("content.xml"), archive, set())
    hiding = root.iterfind(f".//{style}table-properties[@{table}display='false']")
    hidden_styles = {each.getparent().get(f"{style}name") for each in hiding}

    def repeated(elements: Any, counter: str) -> Iterator[tuple[range, Any]]:
        end = 1
        for element in elements:
            start, end = end, end + int(element.get(f"{table}number-{counter}-repeated", 1))
            yield range(start, end), element

    for page in root.iter(f"{table}table"):
        sheet = Sheet(page.get(f"{table}name"), page.get(f"{table}style-name") in hidden_styles)
        for numbers, column in repeated(page.iter(f"{table}table-column"), "columns"):
            if column.get(f"{table}visibility", "visible") != "visible":
                sheet.hidden_columns |= {*numbers[:MAX_COLUMNS]}
        for numbers, row in repeated(page.iter(f"{table}table-row"), "rows"):
            cells: list[str] = []
            for columns, cell in repeated(row, "columns"):
                cells += [_ods_cell(cell)] * len(columns[: MAX_COLUMNS + 1])
                down, across = (
                    int(cell.get(f"{table}number-{n}-spanned", 1)) for n in ("rows", "columns")
                )
                if down * across > 1:
                    top, left = numbers[0], columns[0]
                    sheet.merged.append((top, left, top + down - 1, left + across - 1))
            for number in numbers if any(cells) else ():
                sheet.add(number, [*cells])
                if row.get(f"{table}visibility", "visible") != "visible":
                    sheet.hidden_rows.add(number)
        yield sheet


def _ods_cell(cell: Any) -> str:
    text = "\n".join("".join(p.itertext()) for p in cell.iterfind(f"{ODF['text']}p")).strip()
    if day := cell.get(f"{ODF['office']}date-value"):
        return Cell.of(text, day[:19].replace("T", " ").removesuffix(" 00:00:00"))
    if (number := cell.get(f"{ODF['office']}value")) and not re.fullmatch(r"\d+-\d+", text):
        return Cell.of(text or number, float(number))
    return text or (UNSAVED if cell.get(f"{ODF['table']}formula") and not len(cell) else "")
