"""Puts a sheet's data into SQLite, without its titles, totals and notes."""

import math
import re
import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import accumulate, count

from lambda_function.core.html_text import row_line
from lambda_function.core.text import cut
from lambda_function.features.documents.contents import MAX_ROWS, Table, UnreadableError, sql_name
from lambda_function.features.documents.readers.grids import Grid, Row, grid_of, is_a_heading
from lambda_function.features.documents.readers.values import (
    has_decimal_commas,
    is_a_number,
    understood,
)

SHOWN_ROWS = 3
SUMS = (
    r"\b(?:(?:grand |sub[- ]?)?totals?|sum)\b|summe\b|gesamt|総合計|合計金額|[総總]数|總數"
    r"|[合小総總总累中]\s*[計计]|(?<![時会會設家統温溫重圧壓])(?<![温溫湿濕]度)計(?![算画畫量測])"
)
STATISTICS = r"average|平均|median|max(?:imum)?|min(?:imum)?|最[大小高低]値?"
HINT = re.compile(rf"(?i){SUMS}|{STATISTICS}")
A_SUM = re.compile(rf"(?i)\W*(?:{SUMS})")
A_STATISTIC = re.compile(rf"(?i)\W*(?:{STATISTICS})\W*")
ONLY_A_SUM = re.compile(rf"(?i)\W*(?:{SUMS}|average|平均)\W*(?:\(.*\)|（.*）)?")
# "Tokyo total" may be one, and "Total Energies" is none. The numbers tell.
PERHAPS_A_SUM = re.compile(rf"(?i)\W*(?:{SUMS}).*|.*(?:{SUMS})\W*")
NOT_YET = re.compile(r"(?i)tb[acd]|pending|unknown|n/a|[-?？]|未定|不明|待定")


def grids_in(rows: list[Row]) -> Iterator[Grid]:
    """A heading after an empty row begins another table, if there were numbers above it."""
    start = 0
    for at in range(2, len(rows) - 1):
        (number, cells), (before, _) = rows[at], rows[at - 1]
        if number == before + 1:
            continue
        name = rows[at + 1][1] if len({*cells} - {""}) == 1 else cells  # It may have a title.
        columns = {n for n, cell in enumerate(name) if cell}
        recent = (cell for _, each in rows[max(start, at - 5) : at] for cell in each)
        has_data = any(map(is_a_number, recent)) and at - start > 2
        is_new = all(name != each for _, each in rows[start : min(at, start + 20)])
        is_words = len(columns) > 1 and not any(map(is_a_number, name)) and is_a_heading(name)
        is_words = is_words and not any(map(NOT_YET.fullmatch, name))
        below = (pair for _, each in rows[at + 1 : at + 4] for pair in enumerate(each))
        is_followed = any(n in columns and is_a_number(cell) for n, cell in below)
        if has_data and is_new and is_words and is_followed and _has_a_table(rows[start:at]):
            yield grid_of(rows[start:at])
            start = at
    if rows:
        yield grid_of(rows[start:])


def _has_a_table(rows: list[Row]) -> bool:
    """A statement's account number and dates, above its table, are none."""
    return bool(grid_of([(number, [*cells]) for number, cells in rows[:60]]).names)


class Database:
    def __init__(self) -> None:
        self.tables: list[Table] = []
        self._sqlite = sqlite3.connect(":memory:")

    def as_bytes(self) -> bytes:
        self._sqlite.commit()
        return self._sqlite.serialize() if self.tables else b""

    def add(self, name: str, grid: Grid, *, has_semicolons: bool) -> None:
        if not grid.rows:
            return
        rows = _without_notes([row for row in grid.rows if row[1] != grid.names] or grid.rows)
        rows = rows[1:] if rows[1:] and _are_units(rows[0][1], rows[1][1]) else rows
        names = _distinct(grid.names or [""] * len(rows[0][1]))
        commas = has_decimal_commas([cell for _, cells in rows[:200] for cell in cells])
        commas = has_semicolons if commas is None else commas
        sums = _sums(rows, commas)
        rows = [row for row in rows if row[0] not in sums]
        if len(rows) > MAX_ROWS:
            raise UnreadableError("too_many_rows")
        read = [
            understood(each, [cells[n] for _, cells in rows], commas=commas)
            for n, each in enumerate(names)
        ]
        columns, table = [column for column, _ in read], f"t{len(self.tables)}"
        years = [each for each in columns if re.fullmatch(r"(19|20)\d\d", each.name)]
        if len(years) == 1:  # "Rent,2025" looks like "Item,2024".
            note = f"{years[0].note} Its name may be a first row's value, which no sum includes."
            columns[columns.index(years[0])] = replace(years[0], note=note.strip())
        kinds = {"number": "NUMERIC", "date": "TEXT", "text": "TEXT COLLATE NOCASE"}
        declared = ", ".join(f"{sql_name(each.name)} {kinds[each.kind]}" for each in columns)
        self._sqlite.execute(f"CREATE TABLE {table} ({declared})")
        insert = f"INSERT INTO {table} VALUES ({', '.join('?' * len(names))})"
        self._sqlite.executemany(insert, zip(*(values for _, values in read), strict=True))
        first = self._sqlite.execute(f"SELECT * FROM {table} LIMIT {SHOWN_ROWS}")
        lines = [row_line(["" if v is None else cut(str(v), 60) for v in row]) for row in first]
        left_out = sorted({number for number, _ in grid.rows} - {number for number, _ in rows})
        self.tables.append(Table(name, columns, len(rows), lines, left_out))


def _distinct(names: list[str]) -> list[str]:
    found: dict[str, str] = {}
    for at, written in enumerate(names, 1):
        name = " ".join(written.replace("\0", "").split())[:80] or f"column{at}"
        choices = (name if number == 1 else f"{name} {number}" for number in count(1))
        name = next(each for each in choices if each.lower() not in found)
        found[name.lower()] = name
    return list(found.values())


def _are_units(cells: list[str], below: list[str]) -> bool:
    """Such a row has a word over each number, and nothing else but in brackets."""
    over = [(cell, is_a_number(under)) for cell, under in zip(cells, below, strict=True) if cell]
    is_words = not any(map(is_a_number, cells)) and any(is_over for _, is_over in over)
    return is_words and all(
        is_over or re.fullmatch(r"[(\[（].*[)\]）]|-", c) for c, is_over in over
    )


def _without_notes(rows: list[Row]) -> list[Row]:
    """A note is a lone text at the end, after an empty row or a total, or marked as a note."""
    start = len(rows)
    while start > 1 and len(rows[0][1]) > 1 and len(words := {*rows[start - 1][1]} - {""}) == 1:
        if is_a_number(words.pop()):
            break
        start -= 1
    for at in range(start, len(rows)):
        (number, cells), (before, above) = rows[at], rows[at - 1]
        is_marked = re.match(r"(?i)[*※＊`#]|(?:notes?|source|注|出典|備考|備註)\W", "".join(cells))
        if number > before + 1 or is_marked or any(map(ONLY_A_SUM.fullmatch, above)):
            return rows[:at]
    return rows


def _sums(rows: list[Row], commas: bool) -> set[int]:
    """Return the numbers of the rows that only add others up."""
    found, start, last = list[int](), 0, len(rows) - 1

    @cache
    def running(column: int) -> list[float]:
        values = understood("", [cells[column] for _, cells in rows], commas=commas)[1]
        return [0, *accumulate(each if isinstance(each, int | float) else 0 for each in values)]

    def adds_up(at: int, first: int, end: int, apart: Sequence[int] = ()) -> bool:
        """Return whether row `at` is the sum of those from `first` to before `end`."""

        def fits(sums: list[float]) -> bool:
            whole = sums[at + 1] - sums[at]
            parts = sums[end] - sums[first] - sum(sums[n + 1] - sums[n] for n in apart)
            # Under rounded figures, a last row may be a little off.
            is_rounded = at == last and end - first > 2 and any(map(A_SUM.match, rows[at][1]))
            return math.isclose(parts, whole, rel_tol=0.002 if is_rounded else 1e-7)

        columns = (running(n) for n, cell in enumerate(rows[at][1]) if is_a_number(cell))
        matches = [fits(sums) for sums in columns if sums[at + 1] != sums[at]]
        # Two rows in turn often have the same quantity.
        return any(matches) and (end - first > 1 or all(matches))

    for at, (_, cells) in enumerate(rows):
        if not at or (at != last and not HINT.search(" ".join(cells))):
            continue
        labels = {cell for cell in cells if cell and not is_a_number(cell)}
        # "Total" alone, in the middle of a list, may be the filling station.
        is_plain = at >= last - 2 or {each.lower() for each in labels} != {"total"}
        is_one = len(labels) == 1 and is_plain and all(map(ONLY_A_SUM.fullmatch, labels))
        if len(labels) == 1 and all(map(A_STATISTIC.fullmatch, labels)):
            # "Average" may be a rating, and "Max" a person.
            is_closing = at == last or any(map(ONLY_A_SUM.fullmatch, rows[at + 1][1]))
            is_one = (is_one and is_closing) or (start == at and at > last - 5)
        is_unnamed = not labels and at == last >= 3 and not cells[0] and bool(rows[0][1][0])
        if not is_one and (
            is_unnamed or (len(labels) < 3 and any(map(PERHAPS_A_SUM.fullmatch, labels)))
        ):
            is_one = adds_up(at, start, at) or (at > last - 3 and adds_up(at, 0, at, found))
        if is_one:
            found.append(at)
            start = at + 1
    # Official statistics put the total first.
    if last > 1 and any(map(ONLY_A_SUM.fullmatch, rows[0][1])) and adds_up(0, 1, last + 1, found):
        found.append(0)
    return {rows[at][0] for at in found}
