"""Understands a column's cells as numbers or dates, as people write them."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import Self

from lambda_function.features.documents.contents import Column

Value = int | float | str | None

LEAST_SHARE = 0.7  # Of a column's cells, for it to be of their kind.
MOST_DIGITS = 15  # What is longer is a card's number, or the like.
# NFKC would make 10³ into 103.
PLAIN = {0xFF01 + n: 0x21 + n for n in range(94)} | str.maketrans(
    "￥−–\xa0\u202f\u3000’", "¥--   '"
)
EMPTY = re.compile(r"(?i)[¥$€£]? ?[-—―ー]*|n/?a|null|none|nan|なし|無")
CURRENCY = r"(?:NT|US|HK|[ACS])?\$|[¥\\€£₩]|USD|JPY|EUR|GBP|TWD|NTD|CHF"
NUMBER = re.compile(
    rf"""(?P<sign>[-+(▲△]?)\ ?(?P<before>{CURRENCY})?\ ?(?P<inner>[-(]?)
    (?P<digits>\d(?:[\d.,' ]*\d)?|\.\d+)(?P<power>[eE][-+]\d\d)?\ ?(?P<scale>[万萬億]?)
    (?P<after>{CURRENCY}|[%円元]|(?![年月日号號])[^\W\d_]{{1,3}})?\ ?(?P<end>[-)]?)""",
    re.VERBOSE,
)
WITH_POINT = re.compile(r"(?:\d*|[1-9]\d{0,2}(?:[,' ]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.\d+)?")
WITH_COMMA = re.compile(r"(?:\d+|[1-9]\d{0,2}(?:[.' ]\d{3})+)(?:,\d+)?")
SCALES = {"": 1, "万": 10_000, "萬": 10_000, "億": 100_000_000}
SAME_UNITS = {"円": "¥", "\\": "¥", "JPY": "¥", "元": "NT$", "TWD": "NT$", "NTD": "NT$", "EUR": "€"}

ERAS = {"令和": 2018, "R": 2018, "平成": 1988, "H": 1988, "昭和": 1925, "S": 1925, "民國": 1911}
MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
DATE = re.compile(
    rf"""(?P<era>{"|".join(ERAS)})?\ ?(\d{{1,4}}|元|[A-Za-z]{{3,9}})(?P<mark>[-/.年\ ])\ ?
    (\d{{1,2}}|[A-Za-z]{{3,9}})[-/.月\ ,]\ ?(\d{{1,4}})日?(?:\ ?\(\w+\))?
    (?:[T\ ](?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d)?)\ ?(?P<half>[AP]M)?)?""",
    re.VERBOSE,
)


class Cell(str):
    """A sheet's cell as it is shown. `value` is the exact number, or the date in ISO's form."""

    value: int | float | str

    @classmethod
    def of(cls, shown: str, value: int | float | str) -> Self:
        cell = cls(shown)
        cell.value = value
        return cell


def is_a_number(text: str) -> bool:
    if isinstance(text, Cell):
        return not isinstance(text.value, str)
    return bool(NUMBER.fullmatch(text.translate(PLAIN)))


def is_a_date(text: str) -> bool:
    return _date(text, day_first=True) is not None or _date(text, day_first=False) is not None


def has_decimal_commas(cells: Sequence[str]) -> bool | None:
    """Return None if the cells could be read either way, as 1,200 can."""
    votes = Counter[bool]()
    for cell in cells:
        if type(cell) is str and (found := NUMBER.fullmatch(cell.translate(PLAIN))):
            comma, point = (bool(e.fullmatch(found["digits"])) for e in (WITH_COMMA, WITH_POINT))
            votes[comma] += comma != point
    return votes[True] > votes[False] if votes.total() else None


def understood(name: str, cells: Sequence[str], *, commas: bool) -> tuple[Column, list[Value]]:
    """`commas` says whether the rest of the table suggests decimal commas."""
    filled = [cell for cell in cells if cell and not EMPTY.fullmatch(cell.translate(PLAIN))]
    sample = filled[:: len(filled) // 1_000 + 1]
    for is_one, reader in ((is_a_date, _dates), (is_a_number, _numbers)):
        if sample and sum(map(is_one, sample)) >= LEAST_SHARE * len(sample):
            column, values = reader(name, cells, commas)
            if column.kind == "text":
                return column, [str(cell) or None for cell in cells]
            if 2 * sum(each is not None for each in values) < len(filled):
                break  # They only look like numbers, as telephone numbers do.
            odd = [c for c, v in zip(cells, values, strict=True) if v is None and c]
            if odd := [cell for cell in odd if not EMPTY.fullmatch(cell.translate(PLAIN))]:
                note = f"{len(odd):,} cells such as “{odd[0][:30]}” are NULL. {column.note}"
                column = Column(name, column.kind, column.unit, note.strip())
            return column, values
    return Column(name, "text"), [str(cell) or None for cell in cells]


def _numbers(name: str, cells: Sequence[str], commas: bool) -> tuple[Column, list[Value]]:
    own = has_decimal_commas([cell for cell in cells if "," in cell or "." in cell][:5_000])
    commas, units, values = commas if own is None else own, set[str](), list[Value]()
    for cell in cells:
        if type(cell) is str and cell.isascii() and cell.isdecimal():
            digits, number, unit = cell, int(cell[:MOST_DIGITS]), ""
            values.append(number)
        elif found := NUMBER.fullmatch(cell.translate(PLAIN)):
            digits, unit = found["digits"], found["before"] or found["after"] or ""
            if found["before"] and found["after"] and not isinstance(cell, Cell):
                unit += found["after"]  # $5M is no $5.
            values.append(cell.value if isinstance(cell, Cell) else _number(found, commas))
        else:
            values.append(cell.value if is_a_number(cell) and isinstance(cell, Cell) else None)
            continue
        if digits.isdecimal() and (len(digits) > MOST_DIGITS or "00" <= digits[:2] <= "09"):
            return Column(name, "text"), []
        if unit or not isinstance(cell, Cell):
            units.add(SAME_UNITS.get(unit, unit))
    named = sorted(units - {""})
    # ¥500 beside 700 is plain enough. 5k or 15% beside 700 is not, nor is ¥500 beside $7.
    if len(units) > 1 and not (len(named) == 1 and re.fullmatch(CURRENCY, named[0])):
        return Column(name, "text", note=f"It mixes units: {' '.join(named[:5])}."), []
    note = "15% is 0.15." if named == ["%"] else ""
    return Column(name, "number", "".join(named), note), values


def _number(found: re.Match[str], commas: bool) -> int | float | None:
    digits, marks = found["digits"], found["sign"] + found["inner"] + found["end"]
    if not (WITH_COMMA if commas else WITH_POINT).fullmatch(digits):
        return None
    if marks not in ("", "+", "-", "▲", "△", "()") or len(digits) > 2 * MOST_DIGITS:
        return None
    digits = re.sub(r"[^\d,]", "", digits).replace(",", ".") if commas else digits
    exact = Decimal(re.sub(r"[,' ]", "", digits) + (found["power"] or "")) * SCALES[found["scale"]]
    exact *= (1 if marks in ("", "+") else -1) * Decimal("0.01" if found["after"] == "%" else 1)
    return int(exact) if exact == int(exact) and abs(exact) < 2**63 else float(exact)


def _dates(name: str, cells: Sequence[str], _: bool) -> tuple[Column, list[Value]]:
    distinct = {_key(cell): cell for cell in cells}
    day_first, month_first = (
        {key: _date(cell, day_first=order) for key, cell in distinct.items()}
        for order in (True, False)
    )
    misses = [sum(each is None for each in found.values()) for found in (day_first, month_first)]
    if misses[0] == misses[1] and day_first != month_first:
        return Column(name, "text", note="Its dates may have the day or the month first."), []
    found = day_first if misses[0] < misses[1] else month_first
    return Column(name, "date"), [found[_key(cell)] for cell in cells]


def _key(cell: str) -> Value:
    return cell.value if isinstance(cell, Cell) else cell


def _date(text: str, *, day_first: bool) -> str | None:
    if isinstance(text, Cell):
        return text.value if isinstance(text.value, str) else None
    if not (found := DATE.fullmatch(text.translate(PLAIN))):
        return None
    first, second, third = found[2].replace("元", "1"), found[4], found[5]
    with suppress(ValueError):
        if found["era"] or (first.isdecimal() and len(first) > 2):
            # Taiwan counts from 1912, and often does not say so.
            start = ERAS.get(found["era"], ERAS["民國"] if len(first) == 3 else 0)
            year, month, day = int(first) + start, second, third
        elif len(third) == 4:
            year, is_day = int(third), second.isalpha() or day_first or found["mark"] == "."
            day, month = (first, second) if is_day and first.isdecimal() else (second, first)
        else:
            return None
        number = MONTHS.index(month[:3].lower()) + 1 if month.isalpha() else int(month)
        iso = date(year, number, int(day)).isoformat()
        if not found["hour"]:
            return iso
        hour = int(found["hour"])
        hour = hour % 12 + (12 if found["half"] == "PM" else 0) if found["half"] else hour
        return f"{iso} {hour:02}{found['rest']}"
    return None
