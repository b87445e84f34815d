"""Numbers and dates in a table's cells, whole tables, and the model's SQL."""

from datetime import date
from decimal import Decimal

from hypothesis import given
from hypothesis import strategies as st

from lambda_function.features.documents.contents import UnreadableError
from lambda_function.features.documents.readers import kinds, queries
from lambda_function.features.documents.readers.values import understood
from tests.parsers.inputs import edited, joined, runs

AMOUNTS = st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=8)  # In cents.
FRAMES = [("{}", "-{}"), ("¥{}", "▲¥{}"), ("${}", "(${})"), ("{} €", "-{} €"), ("{}円", "△{}円")]
CELLS = ["¥1,200", "(1.234,56 €)", "15%", "1.5万円", "1E+05", "令和9年1月5日", "5 Jan 2027 3:04 PM"]
SALES = kinds.read("a.csv", "shop,yen,day\nA,100,2027-01-05\n猫,250,2027-02-06\n".encode())
SQL = [
    "SELECT shop, sum(\"yen\") / 2 FROM data WHERE day > '2027-01' GROUP BY 1 -- all",
    "WITH t AS (SELECT yen FROM data) SELECT median(yen), stddev(yen), hours('25:30') FROM t",
]


def written(cents, frames, marks):
    digits = f"{Decimal(abs(cents)) / 100:,.2f}".translate(str.maketrans(",.", marks))
    return frames[cents < 0].format(digits)


@runs(0.3)
@given(AMOUNTS, st.sampled_from(FRAMES), st.sampled_from([",.", ".,", " ,", "'."]))
def test_amounts_in_any_usual_style_add_up_exactly(amounts, frames, marks):
    rows = [f'shop {n};"{written(each, frames, marks)}"' for n, each in enumerate(amounts)]
    database = kinds.read("a.csv", "\n".join(["shop;price", *rows]).encode("utf-8-sig")).database
    result, _ = queries.answer(database, 0, "SELECT sum(price), count(price) FROM data")
    [[total, count]] = result["rows"]
    assert (Decimal(total) * 100, int(count)) == (sum(amounts), len(amounts))


@runs(0.2)
@given(
    st.lists(st.dates(date(1990, 1, 1), date(2099, 1, 1)), min_size=1, max_size=5),
    st.sampled_from(["%Y/%m/%d", "%Y年%m月%d日", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%b %d, %Y"]),
)
def test_dates_are_read_rightly_or_stay_text_with_a_note(days, style):
    column, values = understood("day", [each.strftime(style) for each in days], commas=False)
    assert values == [*map(str, days)] or (column.kind == "text" and "month first" in column.note)


@runs(0.5)
@given(st.lists(edited(*CELLS), min_size=1, max_size=2), st.booleans())
def test_a_cell_that_is_not_understood_stays_text_or_is_counted_in_a_note(cells, commas):
    column, values = understood("a", cells, commas=commas)
    lost = [cell for cell, value in zip(cells, values, strict=True) if value is None]
    assert "NULL" in column.note or not any(map(str.isdecimal, "".join(lost)))


@runs(0.3)
@given(joined(*',,;\t\n\n" ', "a", "Total", "合計", "1", "2", "3", "¥", "※", "2027-01-05", most=30))
def test_any_grid_is_refused_or_has_the_rows_and_columns_that_the_model_is_told(text):
    try:
        contents = kinds.read("a.csv", text.encode())
    except UnreadableError:
        return
    for number, table in enumerate(contents.tables):
        result, _ = queries.answer(contents.database, number, "SELECT * FROM data")
        assert (result["count"], len(result["names"])) == (table.rows, len(table.columns))


@runs(0.5)
@given(edited(*SQL, extra=["DELETE", "PRAGMA", "ATTACH", "x'00'", "t0", "shop", "/*"]))
def test_any_query_gives_rows_or_a_reason(sql):
    result, _ = queries.answer(SALES.database, 0, sql)
    assert result.get("error") or all(len(row) == len(result["names"]) for row in result["rows"])
