"""A table of any format as a grid: its titles, its column names and its rows."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from statistics import median_high

from lambda_function.core.html_text import Block, row_line
from lambda_function.features.documents.contents import Part
from lambda_function.features.documents.readers.values import is_a_date, is_a_number

Row = tuple[int, list[str]]  # With its number in the sheet. A merged value is in each of its cells.

PASSAGE_BYTES = 900
MOST_TITLES = 20
ROWS_SAMPLED = 60
LEAST_SHARE_NAMED = 0.7
LIKELY_YEARS = range(2010, 2040)  # To name a table's only column of numbers.
DIGITS_LIKE_A_YEAR = range(2, 7)  # Of the amounts among which 2000 is one more.
PERIOD = re.compile(r"(?:19|20)\d\d|[1-4][QH]|\d\d?(?:st|nd|rd|th)")


@dataclass(frozen=True)
class Grid:
    titles: list[Row]
    names: list[str]  # Empty if its first row is data already.
    rows: list[Row]


def grid_of(every: list[Row]) -> Grid:
    """Leave out empty rows and columns, and find the one or two rows that name the columns."""
    every = [row for row in every if any(row[1])]
    used = sorted({n for _, cells in every for n, cell in enumerate(cells) if cell})
    for _, cells in every:
        if len(cells) != len(used) or used[-1] >= len(used):
            cells[:] = [cells[n] if n < len(cells) else "" for n in used]
    if (at := _first_wide_row([cells for _, cells in every[:ROWS_SAMPLED]])) is None:
        return Grid([], [], every)
    while at and every[at - 1][0] + 1 == every[at][0] and _belongs(every[at - 1][1], every[at][1]):
        at -= 1
    above, own, below, after = (
        every[n][1] if 0 <= n < len(every) else [] for n in range(at - 1, at + 3)
    )
    if not below or not is_a_heading(own) or _has_an_amount(own, every[at + 1 : ROWS_SAMPLED]):
        return Grid(every[:at], [], every[at:])
    if _is_grouped(own, below, after):
        return Grid(every[:at], _joined(own, below), every[at + 2 :])
    if above and every[at - 1][0] + 1 == every[at][0] and _is_grouped(above, own, below):
        return Grid(every[: at - 1], _joined(above, own), every[at + 1 :])
    return Grid(every[:at], own, every[at + 1 :])


def _first_wide_row(rows: list[list[str]]) -> int | None:
    widths = [sum(map(bool, cells)) for cells in rows if len({*cells} - {""}) > 1]
    if not widths:
        return 0 if rows and len(rows[0]) == 1 else None
    least = LEAST_SHARE_NAMED * median_high(widths)
    for at, cells in enumerate(rows[:MOST_TITLES]):
        filled = [cell for cell in cells if cell]
        is_a_title = len({*filled}) == 1 or filled[0].endswith((":", "："))
        if not is_a_title and len(filled) + (not cells[0]) >= least:  # The corner may be empty.
            return at
    return None


def _belongs(above: list[str], first: list[str]) -> bool:
    """Return whether a shorter row above the first data is data too, or names its numbers."""
    over = [cell for cell, under in zip(above, first, strict=True) if is_a_number(under)]
    if is_a_heading(first) or not over or not all(over) or len({*above} - {""}) < 2:
        return False
    if is_a_date(above[0]) and is_a_date(first[0]):
        return True
    return is_a_heading(above) and bool(above[0]) and not above[0].endswith((":", "："))


def is_a_heading(cells: list[str]) -> bool:
    """Columns may be named by years, by quarters, by dates, or by the days of a month."""
    numbers = [cell for cell in cells if is_a_number(cell) and not PERIOD.fullmatch(cell)]
    dates = [cell for cell in cells if is_a_date(cell)]
    counts_up = len(numbers) > 4 and numbers == [str(n + 1) for n in range(len(numbers))]
    return (not numbers or counts_up) and len(dates) != 1


def _has_an_amount(first: list[str], rest: list[Row]) -> bool:
    """Tell "Rent,2000" from "Item,2024": the year is unlikely, and is like the amounts below it."""
    numbers = [(n, cell) for n, cell in enumerate(first) if is_a_number(cell)]
    if len(numbers) != 1 or not numbers[0][1].isdigit() or int(numbers[0][1]) in LIKELY_YEARS:
        return False
    below = [cells[numbers[0][0]] for _, cells in rest]
    digits = [len(re.sub(r"\.\d*|\D", "", cell)) for cell in below if is_a_number(cell)]
    return len(digits) > len(below) / 2 and median_high(digits) in DIGITS_LIKE_A_YEAR


def _is_grouped(upper: list[str], lower: list[str], first: list[str]) -> bool:
    """Return whether `upper` names groups of the columns that `lower` names."""
    if not first or len({*upper} - {""}) < (2 if upper[0] else 1):
        return False
    if not is_a_heading(upper) or not is_a_heading(lower):
        return False
    names = [cell for cell in lower if cell]
    is_merged = any(a and a == b for a, b in pairwise(upper))
    is_spread = any(a and not b and c for (a, b), c in zip(pairwise(upper), lower[1:], strict=True))
    is_continued = lower[0] in ("", upper[0])
    has_numbers = any(map(is_a_number, first))
    return len(names) > 1 and (
        (is_merged and (is_continued or has_numbers))
        or (is_spread and (is_continued or len({*names}) < len(names)) and has_numbers)
    )


def _joined(upper: list[str], lower: list[str]) -> list[str]:
    names, group = [], ""
    for above, own in zip(upper, lower, strict=True):
        group = above or (group if own else "")
        names.append(" ".join(filter(None, dict.fromkeys([group, own]))))
    return names


def passages(grid: Grid, place: str, *, by_row: bool) -> Iterator[Part]:
    """Yield whole rows under the column names, so that each passage can be understood alone."""

    def at(first: int, last: int) -> str:
        rows = f"row {first}" if first == last else f"rows {first}–{last}"
        return ", ".join(filter(None, [place, rows if by_row else ""]))

    for number, cells in grid.titles:
        yield Part(at(number, number), row_line([*filter(None, dict.fromkeys(cells))]))
    heading, lines = row_line(grid.names), dict[int, str]()
    room = whole_room = max(PASSAGE_BYTES - len(heading.encode()), PASSAGE_BYTES // 2)
    for number, cells in grid.rows:
        size = len((line := row_line(cells)).encode()) + 1
        if lines and size > room:
            yield Part(at(min(lines), max(lines)), "\n".join(lines.values()), heading, True)
            lines, room = {}, whole_room
        lines[number], room = line, room - size
    if lines:
        yield Part(at(min(lines), max(lines)), "\n".join(lines.values()), heading, True)


def flowing(place: str, blocks: Iterable[Block]) -> Iterator[Part]:
    """Yield the parts of a page or a section, which has lines of text and tables."""
    for _, run in groupby(blocks, key=lambda block: isinstance(block, str) or id(block)):
        first, *_ = together = list(run)
        if isinstance(first, str):
            yield Part(place, "\n".join(map(str, together)))
        else:
            yield from passages(grid_of(list(enumerate(first, 1))), place, by_row=False)
