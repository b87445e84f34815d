"""Makes lines and tables of words that have only a place on a page."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise, product
from statistics import median
from typing import NamedTuple

from lambda_function.core.html_text import Block, lowered, raised
from lambda_function.features.documents.readers.values import is_a_number

# In heights of a line.
WORD_GAP, CELL_GAP, ROW_GAP = 0.15, 0.7, 2.5
SMALLER = 0.85  # Than the word before, to be raised or lowered.
PROSE_BYTES = 32  # Columns whose lines are all longer are a newspaper's.
LEAST_ROWS = 3


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def middle(self) -> float:
        return (self.top + self.bottom) / 2

    def joined(self, other: "Box") -> "Box":
        return Box(*map(min, self[:2], other[:2]), *map(max, self[2:], other[2:]))

    def holds(self, other: "Box") -> bool:
        """A long text runs over its cell's edge, so its start counts."""
        start = other.left + min(other.right - other.left, other.height) / 2
        return self.left <= start < self.right and self.top <= other.middle < self.bottom

    def shares_columns(self, other: "Box") -> bool:
        return self.left < other.right and other.left < self.right


@dataclass
class Word:
    """Also a phrase, once words that follow one another have been joined."""

    text: str
    box: Box
    size: float
    is_spaced: bool
    line: int  # In the file's own order, which is right for columns of prose and vertical text.


RuledTable = list[Box]  # Its cells.
Line = list[Word]


def may_have_a_table(words: list[Word]) -> bool:
    return sum(len(line) > 1 for line in _lines(_phrases(words, []))) > 1


def blocks_of(words: list[Word], entries: list[Word], ruled: list[RuledTable]) -> list[Block]:
    """`entries` are what was typed into a form. Each is put beside its label."""
    if entries:
        return [*_form(_lines([*_phrases(words, []), *entries]))]
    phrases = _phrases(words, [cell for cells in ruled for cell in cells])
    tables = [table for cells in ruled if (table := _ruled(cells, phrases))]
    taken = {id(each) for _, members in tables for each in members}
    rest = [each for each in phrases if id(each) not in taken]
    for run in _runs(_lines(rest)):
        tables.append((_aligned(run), [each for line in run for each in line]))
    table_of = {id(each): grid for grid, members in tables for each in members}
    blocks, shown = list[Block](), set[int]()
    for _, line in groupby(phrases, key=lambda each: each.line):
        own = list(line)
        if text := " ".join(each.text for each in own if id(each) not in table_of):
            blocks.append(text)
        for grid in (table_of[id(each)] for each in own if id(each) in table_of):
            blocks += [] if id(grid) in shown else [grid]
            shown.add(id(grid))
    return blocks


def _form(lines: list[Line]) -> Iterator[Block]:
    """A statement with a note or a field on it still has its debits and credits in columns."""
    runs = [
        run
        for run in _runs(lines)
        if 2 * sum(any(is_a_number(each.text) for each in line) for line in run) > len(run)
    ]
    starts, taken = {id(run[0]): run for run in runs}, {id(line) for run in runs for line in run}
    for line in lines:
        if id(line) in starts:
            yield _aligned(starts[id(line)])
        elif id(line) not in taken:
            yield "  ".join(each.text for each in line)


def _phrases(words: list[Word], cells: list[Box]) -> list[Word]:
    """Join words that follow one another closely, but never across the edge of a cell."""
    found: list[Word] = []
    for word in words:
        if not found or not _goes_on(last := found[-1], word):
            found.append(Word(word.text, word.box, word.size, True, word.line))
            continue
        gap, text = word.box.left - last.box.right, word.text
        is_apart = word.is_spaced and gap > WORD_GAP * max(word.size, last.size) / 2
        at_edge = is_apart and gap > 0.3 * word.size and _are_parted(last.box, word.box, cells)
        is_a_new_number = is_apart and last.text[-1:].isdecimal() and text[:1].isdecimal()
        if at_edge or (is_a_new_number and gap > 0.4 * word.size):
            found.append(Word(text, word.box, word.size, True, word.line))
            continue
        if word.size < SMALLER * last.size and not is_apart:
            if word.box.middle < last.box.middle - 0.1 * last.size:
                text = raised(text)
            elif word.box.bottom > last.box.bottom + 0.02 * last.size:
                text = lowered(text)
        last.text += f" {text}" if is_apart else text
        last.box = last.box._replace(right=max(last.box.right, word.box.right))
    return found


def _are_parted(first: Box, second: Box, cells: list[Box]) -> bool:
    return any(first.right - 1 <= cell.left and cell.holds(second) for cell in cells)


def _goes_on(phrase: Word, word: Word) -> bool:
    size, gap = max(phrase.size, word.size), word.box.left - phrase.box.right
    is_level = abs(word.box.middle - phrase.box.middle) < 0.6 * size
    return is_level and -0.5 * size < gap < CELL_GAP * size


def _lines(phrases: list[Word]) -> list[Line]:
    lines: list[Line] = []
    for phrase in sorted(phrases, key=lambda each: each.box.middle):
        first = lines[-1][0] if lines else None
        if first and phrase.box.middle - first.box.middle < 0.5 * max(phrase.size, first.size):
            lines[-1].append(phrase)
        else:
            lines.append([phrase])
    return [sorted(line, key=lambda each: each.box.left) for line in lines]


def _ruled(cells: RuledTable, phrases: list[Word]) -> tuple[list[list[str]], list[Word]] | None:
    """Return None for a mere frame. A line may be drawn only after every few rows or columns."""
    lefts, tops = (sorted({round(cell[side]) for cell in cells}) for side in (0, 1))
    grid = [[list[Word]() for _ in lefts] for _ in tops]
    for cell in cells:
        rows = [n for n, y in enumerate(tops) if cell.top - 1 < y < cell.bottom - 1]
        columns = [n for n, x in enumerate(lefts) if cell.left - 1 < x < cell.right - 1]
        for line in _lines([each for each in phrases if cell.holds(each.box)]):
            for phrase in line:
                own = [n for n in columns if 2 * lefts[n] < phrase.box.left + phrase.box.right]
                for row, column in product(rows, own[-1:] if line[1:] and own else columns):
                    grid[row][column].append(phrase)
    members = [*{id(each): each for row in grid for cell in row for each in cell}.values()]
    if len(lefts) < 2 or len(tops) < 2 or not members:
        return None
    rows_shown = [each for row in grid for each in _unstacked(row)]
    return [[" ".join(each.text for each in cell) for cell in row] for row in rows_shown], members


def _unstacked(row: list[list[Word]]) -> list[list[list[Word]]]:
    if all(len(cell) < 2 or not all(is_a_number(each.text) for each in cell) for cell in row):
        return [row]
    lines = [{*map(id, line)} for line in _lines([each for cell in row for each in cell])]
    return [[[each for each in cell if id(each) in line] for cell in row] for line in lines]


def _runs(lines: list[Line]) -> Iterator[list[Line]]:
    """Yield the runs of lines that are in columns. One short line between them may belong."""
    run: list[Line] = []
    for line, following in zip(lines, [*lines[1:], []], strict=False):
        is_near = bool(run) and line[0].box.top - run[-1][0].box.bottom < ROW_GAP * line[0].size
        is_inside = is_near and len(following) > 1 and _spanned(line[0], run) < 2
        if not is_near or (len(line) < 2 and not is_inside):
            yield from [run] if _is_a_table(run) else []
            run = []
        run += [line] if len(line) > 1 or is_inside else []
    yield from [run] if _is_a_table(run) else []


def _spanned(phrase: Word, lines: list[Line]) -> int:
    return max(sum(phrase.box.shares_columns(each.box) for each in line) for line in lines)


def _is_a_table(run: list[Line]) -> bool:
    """Columns of prose, vertical writing and lists with their marks are none."""
    if sum(len(line) > 1 for line in run) < LEAST_ROWS:
        return False
    phrases = [each for line in run for each in line]
    shortest = median(min(len(each.text.encode()) for each in line) for line in run)
    # A narrow column of prose is written to its end before the next, and a table row by row.
    is_downwards = median(line[-1].line - line[0].line for line in run) >= max(len(run) / 2, 6)
    is_prose = shortest > (PROSE_BYTES / 2 if is_downwards else PROSE_BYTES)
    is_vertical = median(e.box.height / (e.size or 1) for e in phrases) > 2 or all(
        len(each.text) == 1 and not each.text.isdecimal() for each in phrases[:40]
    )
    is_a_list = all(len(line) < 3 for line in run) and all(
        re.fullmatch(r"\W|\(?\w{1,2}[.)]", line[0].text) for line in run if len(line) > 1
    )
    return not (is_prose or is_vertical or is_a_list)


def _aligned(run: list[Line]) -> list[list[str]]:
    """A column is where phrases overlap from line to line. One that spans others makes none."""
    sample = sorted(run, key=len)[-10:]
    columns: list[Box] = []
    for box in sorted(e.box for line in run for e in line if _spanned(e, sample) < 2):
        if columns and columns[-1].shares_columns(box):
            columns[-1] = columns[-1].joined(box)
        else:
            columns.append(box)
    columns = columns or [run[0][0].box]
    grid = [[""] * len(columns) for _ in run]
    for row, line in zip(grid, run, strict=True):
        for phrase in line:
            under = [n for n, column in enumerate(columns) if column.shares_columns(phrase.box)]
            nearest = min(range(len(columns)), key=lambda n: abs(columns[n].left - phrase.box.left))
            for n in under if len(under) > 1 and row in grid[:2] else under[:1] or [nearest]:
                row[n] = f"{row[n]} {phrase.text}".strip()
    return _with_headings_over_their_values(grid)


def _with_headings_over_their_values(grid: list[list[str]]) -> list[list[str]]:
    """A heading at a column's left need not overlap the numbers at its right."""
    for left, right in reversed(list(pairwise(range(len(grid[0]))))):
        is_bare = grid[0][left] and not any(row[left] for row in grid[1:])
        if is_bare and not grid[0][right]:
            grid[0][right] = grid[0][left]
            for row in grid:
                del row[left]
    return grid
