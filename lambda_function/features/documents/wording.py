"""Tells a person and a model what was read, what a table holds, and what is missing."""

from collections.abc import Sequence

from lambda_function.core.text import as_code, cut, to_json
from lambda_function.features.documents.contents import Gap, Table, spans
from lambda_function.language.detection import Language
from lambda_function.language.phrases import say

TABLE_CHARACTERS = 2_500
MOST_TABLES = 6


def quoted(text: str) -> str:
    """Mark each line, so that no text can pass for another file's name, or for an order."""
    return "\n".join(f"> {line}" for line in text.splitlines())


def in_words(gaps: Sequence[Gap], language: Language) -> list[str]:
    return [say(f"gap_{gap.kind}", language, where=as_code(gap.where)) for gap in gaps]


def unread(name: str, gaps: Sequence[Gap], language: Language = "en") -> str:
    """Return the sentence that names what is missing, if anything is."""
    listing = say("gap_separator", language).join(in_words(gaps, language))
    return listing and say("document_gaps", language, name=as_code(name), gaps=listing)


def described(tables: Sequence[Table]) -> str:
    """Return what a model needs to write a query."""
    others = [table.name for table in tables[MOST_TABLES:]]
    more = [f"Further sheets: {cut(to_json(others), TABLE_CHARACTERS)}"] if others else []
    return "\n".join([*map(_table, tables[:MOST_TABLES]), *more])


def _table(table: Table) -> str:
    columns = (
        f"{to_json(each.name)} {each.kind}"
        + (f" in {each.unit}" if each.unit else "")
        + (f" ({each.note})" if each.note else "")
        for each in table.columns
    )
    name = f"Sheet {to_json(table.name)}" if table.name else "The table"
    left_out = spans(table.left_out)
    apart = f", without the totals and notes in rows {left_out}" if left_out else ""
    lines = [
        f"{name} has {table.rows:,} rows{apart}. Its columns: {', '.join(columns)}. It starts:"
    ]
    return cut("\n".join([*lines, *table.first_rows]), TABLE_CHARACTERS)
