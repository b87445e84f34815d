"""Runs a model's SQL on a table: read-only, exact, and within a time and a size."""

import re
import sqlite3
import statistics
import time
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any

from lambda_function.core.spreadsheets import table_file, written
from lambda_function.features.documents.contents import MAX_ROWS, sql_name
from lambda_function.features.documents.readers import charts

QUERY_SECONDS = 5
QUERY_BYTES = 256_000_000
VALUE_BYTES = 100_000
SHOWN_ROWS = 200
READING = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)
TOKEN = re.compile(r"""'[^']*'|`[^`]*`|\[[^]]*]?|--.*|/\*(?s:.*?)(?:\*/|\Z)|"((?:[^"]|"")*)"|/""")
DIVIDED = "*1.0/"


class QueryError(Exception):
    """Its text tells the model what to change."""


def answer(
    database: bytes, table: int, sql: str, chart: str = "", save_as: str = "", title: str = ""
) -> tuple[dict[str, Any], bytes]:
    """Return the result's start and size, and the bytes of the chart followed by the file's."""
    try:
        names, rows, count = _result(database, table, sql, MAX_ROWS if save_as else SHOWN_ROWS)
        picture = charts.chart(chart, title, names, rows[: SHOWN_ROWS + 1], count) if chart else b""
        saved = table_file(save_as, [names, *rows]) if save_as else b""
    except (QueryError, charts.ChartError) as error:
        return {"error": str(error)}, b""
    shown = [[written(value)[:500] for value in row] for row in rows[:SHOWN_ROWS]]
    return {"names": names, "rows": shown, "count": count, "chart": len(picture)}, picture + saved


def _result(database: bytes, table: int, sql: str, kept: int) -> tuple[list[str], list[Any], int]:
    problems: list[str] = []  # SQLite passes on no message of a function's.
    connection = _opened(database, table, problems)
    ends_at = time.monotonic() + QUERY_SECONDS
    connection.set_progress_handler(lambda: time.monotonic() > ends_at, 1_000)
    try:
        cursor, rows, count, size = connection.execute(TOKEN.sub(_as_meant, sql)), [], 0, 0
        for count, row in enumerate(cursor, 1):
            if count > MAX_ROWS:
                raise QueryError(f"The result is past the limit of {MAX_ROWS:,} rows.")
            if count <= kept:
                rows.append(row)
                if (size := size + len(str(row))) > QUERY_BYTES // 4:
                    raise MemoryError
    except (MemoryError, sqlite3.DataError):
        raise QueryError("The query is past the limit of 256 MB, or of 100 KB a value.") from None
    except (sqlite3.Error, ValueError) as error:
        if time.monotonic() > ends_at:
            raise QueryError(f"The query is past the limit of {QUERY_SECONDS} seconds.") from None
        is_refused = re.search("authoriz|cannot modify", str(error))
        why = "Only SELECT is allowed." if is_refused else f"{error}."
        raise QueryError(problems[0] if problems else why) from None
    if not cursor.description:
        raise QueryError("Only SELECT is allowed.")
    names = [each[0].replace(DIVIDED, "/").replace("`", "") for each in cursor.description]
    return names, rows, count


def _as_meant(token: re.Match[str]) -> str:
    """Make 7/2 into 3.5, and a misspelt "column" into an error."""
    if token[1] is not None:
        return sql_name(token[1].replace('""', '"'))
    return DIVIDED if token[0] == "/" else token[0]


def _opened(database: bytes, table: int, problems: list[str]) -> sqlite3.Connection:
    connection = sqlite3.connect(":memory:")
    connection.deserialize(database)
    connection.executescript(
        f"""PRAGMA temp_store = MEMORY; PRAGMA hard_heap_limit = {QUERY_BYTES + len(database)};
        CREATE TEMP VIEW data AS SELECT * FROM t{table}; PRAGMA query_only = ON;"""
    )
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, VALUE_BYTES)
    measures: dict[str, Callable[[list[Decimal]], Decimal | None]] = {
        "median": statistics.median,
        "stddev": lambda numbers: statistics.stdev(numbers) if numbers[1:] else None,
    }
    for name, measure in measures.items():
        connection.create_aggregate(name, 1, partial(_Measure, problems, measure))  # type: ignore[arg-type]
    for name in ("sum", "total", "avg"):
        connection.create_window_function(name, 1, partial(_Sum, problems, name == "avg"))
    connection.create_function("hours", 1, partial(_hours, problems))
    connection.set_authorizer(lambda action, *_: 0 if action in READING else sqlite3.SQLITE_DENY)
    return connection


def _exact(problems: list[str], value: Any) -> Decimal:
    if not isinstance(value, int | float):
        problems.append(f"“{str(value)[:40]}” is text, and cannot be added up.")
        raise TypeError
    return Decimal(repr(value))


def _hours(problems: list[str], value: Any) -> float | None:
    if value is None:
        return None
    if not (found := re.fullmatch(r"(\d+):(\d\d)(?::(\d\d))?", str(value))):
        problems.append(f"hours() takes a time such as 25:30, and not “{str(value)[:40]}”.")
        raise ValueError
    return (3_600 * int(found[1]) + 60 * int(found[2]) + int(found[3] or 0)) / 3_600


class _Sum:
    """SQLite's own takes text for 0, and loses cents over many rows."""

    def __init__(self, problems: list[str], is_a_mean: bool) -> None:
        self._problems, self._is_a_mean = problems, is_a_mean
        self._total, self._count = Decimal(0), 0

    def step(self, value: Any, sign: int = 1) -> None:
        if value is not None:
            self._total += sign * _exact(self._problems, value)
            self._count += sign

    def inverse(self, value: Any) -> None:
        self.step(value, -1)

    def value(self) -> Any:
        if not self._count:
            return None
        found = self._total / self._count if self._is_a_mean else self._total
        return int(found) if found == int(found) and abs(found) < 2**63 else float(found)

    finalize = value


class _Measure:
    def __init__(self, problems: list[str], measure: Callable[[list[Decimal]], Any]) -> None:
        self._problems, self._measure, self._numbers = problems, measure, list[Decimal]()

    def step(self, value: Any) -> None:
        if value is not None:
            self._numbers.append(_exact(self._problems, value))

    def finalize(self) -> float | None:
        found = self._measure(self._numbers) if self._numbers else None
        return None if found is None else float(found)
