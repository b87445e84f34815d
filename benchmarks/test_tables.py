"""Reads a table of 30,000 rows and one of 300,000, and sums a column of each."""

import random
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from decimal import Decimal
from multiprocessing import get_context

import openpyxl
import pytest

from lambda_function.core.clock import Deadline
from lambda_function.core.message import File
from lambda_function.features.documents import reading
from tests.fakes.documents import saved


def table(kind, cents):
    rows = [["day", "shop", "amount"]]
    rows += [
        [f"2026-{n % 12 + 1:02}-15", f"shop {n % 40}", Decimal(c) / 100]
        for n, c in enumerate(cents)
    ]
    if kind == "csv":
        return "\n".join(",".join(map(str, row)) for row in rows).encode()
    sheet = (book := openpyxl.Workbook(write_only=True)).create_sheet()
    for row in rows:
        sheet.append(row)
    return saved(book)


def measure(file):
    """Return the sum, the seconds, and the peak memory of the processes that did the work."""
    started, deadline = time.perf_counter(), Deadline.after(120)
    database = File(file.name, reading.read(file, deadline).database)
    found, _ = reading.in_child(
        "query", database, deadline, table=0, sql="SELECT sum(amount) FROM data"
    )
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    return Decimal(found["rows"][0][0]), time.perf_counter() - started, peak


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_tables(kind):
    costs = []
    for rows in (30_000, 300_000):
        cents = random.Random(rows).choices(range(1, 10**7), k=rows)
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            total, *cost = fresh.submit(measure, File(f"a.{kind}", table(kind, cents))).result()
        assert total == Decimal(sum(cents)) / 100
        costs.append(cost)
    slower, larger = (many / few for few, many in zip(*costs, strict=True))
    print(f"\n{kind}: ten times the rows take {slower:.1f} times the time, {larger:.1f} the memory")
    print(f"({costs[1][0]:.0f} s and {costs[1][1] / 1000:.0f} MB)")
    assert slower <= 12 and larger <= 12
