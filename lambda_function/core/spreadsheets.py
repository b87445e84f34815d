"""Writes a table as CSV or as a workbook, so that Excel opens it rightly and text stays text."""

import csv
import io
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import Any

from lambda_function.core.message import MAX_FILE_BYTES

Rows = Sequence[Sequence[Any]]

PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,10})(?:\.\d{1,14})?")  # A longer one is a code.
EXACT_DIGITS = 15  # Excel keeps no more.
FORMULA = re.compile(r"(?!-[\d,.]+%?\Z)\s*[-=+@＝＋－＠]")
CHANGED_BY_EXCEL = re.compile(r"0\d+|\d{12,}|\d+[eE][-+]?\d+|\d{1,2}[-/]\d{1,2}")
CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")


def written(value: Any) -> str:
    if isinstance(value, float | Decimal):
        return format(value, ".15g" if isinstance(value, float) else "f")
    return "" if value is None else str(value)


def from_csv(text: str, name: str) -> bytes:
    """Save a table that a model or a tool has written as CSV."""
    csv.field_size_limit(MAX_FILE_BYTES)  # It holds for the whole process.
    rows = csv.reader(io.StringIO(text, newline=""))
    return table_file(name, [[_typed(cell) for cell in row] for row in rows])


def _typed(cell: str) -> Decimal | str:
    """A `Decimal` keeps the places that were written."""
    is_a_number = PLAIN_NUMBER.fullmatch(cell) and sum(map(str.isdigit, cell)) <= EXACT_DIGITS
    return Decimal(cell) if is_a_number else cell


def table_file(name: str, rows: Rows) -> bytes:
    return _workbook(rows) if name.lower().endswith(".xlsx") else _csv(rows)


def _csv(rows: Rows) -> bytes:
    """Without the byte order mark, Excel takes it for the country's old encoding."""

    def as_text(value: Any) -> str:
        if isinstance(value, str) and FORMULA.match(value):
            return f"'{value}"
        if isinstance(value, str) and CHANGED_BY_EXCEL.fullmatch(value):
            return f"\t{value}"  # Or 007 would open as 7, and 1-2 as a date.
        return written(value)

    csv.writer(file := io.StringIO()).writerows(map(as_text, row) for row in rows)
    return file.getvalue().encode("utf-8-sig")


def _workbook(rows: Rows) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Font
    from openpyxl.utils import get_column_letter

    book = Workbook(write_only=True)
    sheet = book.create_sheet("Sheet1")
    sheet.freeze_panes = "A2"
    for number in range(max(map(len, rows), default=0)):
        widths = [width_of(written(row[number])) for row in rows[:200] if number < len(row)]
        widest = max(widths, default=0)
        sheet.column_dimensions[get_column_letter(number + 1)].width = min(60, widest + 4)

    def cell(value: Any) -> Any:
        if isinstance(value, str) and re.fullmatch(r"[12]\d{3}-\d\d-\d\d", value):
            with suppress(ValueError):
                return WriteOnlyCell(sheet, date.fromisoformat(value))
        if isinstance(value, Decimal):
            number, places = WriteOnlyCell(sheet, value), written(value).partition(".")[2]
            number.number_format = f"0.{'0' * len(places)}".rstrip(".")
            return number
        if isinstance(value, int | float | None):
            return WriteOnlyCell(sheet, value)
        made = WriteOnlyCell(sheet, CONTROL.sub("", str(value)))
        made.data_type = "s"  # Even if it starts with "=".
        return made

    for number, row in enumerate(rows):
        cells = [cell(value) for value in row]
        for each in [] if number else cells:
            each.font = Font(bold=True)
        sheet.append(cells)
    book.save(file := io.BytesIO())
    return file.getvalue()


def width_of(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in text)
