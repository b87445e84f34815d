"""Totals and counts for a model that is too small to write SQL: they are computed, or declined."""

import re
from typing import Any

from lambda_function.core.errors import ToolError
from lambda_function.core.text import as_code, as_text, folded
from lambda_function.core.turn import Turn
from lambda_function.features.documents import reach
from lambda_function.features.documents.contents import Column, Contents, Table, sql_name
from lambda_function.features.documents.reach import Seen
from lambda_function.features.documents.tools import run_query
from lambda_function.language.templates import has_pattern
from lambda_function.language.text_files import table as entries

MEASURES = {"average": "avg", "largest": "max", "smallest": "min", "sum": "sum", "count": "count"}
NEWEST_TABLES = 3
RECENT_ENTRIES = 8
MOST_GROUPS = 30
NUMBER = re.compile(r"\d[\d,.]*\d|\d")


def is_asked_for(turn: Turn) -> bool:
    return any(has_pattern(f"asks_{name}", turn.message.text[:500]) for name in MEASURES)


def has_guessed(turn: Turn, reply: str) -> bool:
    """Return whether the reply to such a question has a number that the files do not."""
    said = [entry.text for entry in turn.history if entry.quotes]
    texts = [*said, *(each.text for each in turn.message.quotes)]
    if not (texts or turn.state(Seen).places) or not is_asked_for(turn):
        return False
    known = "\n".join([*texts, turn.message.text, *(step.result for step in turn.steps)])
    return not _numbers(reply) <= _numbers(known)


def _numbers(text: str) -> set[str]:
    return {each.replace(",", "") for each in NUMBER.findall(folded(text))}


def answer(turn: Turn) -> str:
    """Return "" unless the message asks for a total or a count of a table."""
    if not is_asked_for(turn) or "query_table" not in turn.tools.allowed("model"):
        return ""
    text = folded(turn.message.text)
    if not (name := _meant(turn, text)):
        return ""
    try:
        name, contents = reach.load(turn, name, with_database=True)
    except ToolError:
        return turn.say("total_unknown")
    tables = contents.tables
    named = [each for each in tables if each.name and _has(text, each.name)] or tables
    for words in (name, reach.stem(name), *(each.name for each in named if each.name)):
        is_a_column = any(folded(words) == folded(c.name) for t in named for c in t.columns)
        text = text if is_a_column else _without(text, words)
    turn.has_foreign_words = True
    if len(named) == 1 and (found := _computed(turn, name, contents, named[0], text)):
        return f"{found}\n\n{turn.say('rows_covered', rows=named[0].rows, name=as_code(name))}"
    columns = dict.fromkeys(as_code(c.name) for each in named for c in each.columns)
    sheets = [as_code(each.name) for each in named if len(named) > 1]
    declined = turn.say("total_declined", name=as_code(name), columns=", ".join([*columns][:20]))
    return " ".join(
        [declined, turn.say("total_sheets", sheets=", ".join(sheets))] if sheets else [declined]
    )


def _meant(turn: Turn, text: str) -> str:
    """Return the table that is named, attached, just sent, or has a column that is named."""
    newest = reach.table_names(turn)[::-1]
    sent = "\n".join(e.text[:300] + e.text[-300:] for e in turn.history[-RECENT_ENTRIES:])
    sent += "\n".join(q["text"][:300] for e in turn.history[-RECENT_ENTRIES:] for q in e.quotes)
    for fits in (
        lambda name: _has(text, reach.stem(name)),
        lambda name: name in turn.state(Seen).attached or name in sent,
        lambda name: name in newest[:NEWEST_TABLES] and _has_a_column(turn, name, text),
    ):
        if found := next(filter(fits, newest), ""):
            return found
    return ""


def _has_a_column(turn: Turn, name: str, text: str) -> bool:
    try:
        tables = reach.load(turn, name)[1].tables
    except ToolError:
        return False
    return any(_has(text, c.name) for table in tables for c in table.columns if c.kind == "number")


def _word(words: str) -> str:
    return rf"(?<![a-z0-9]){re.escape(folded(words))}s?(?![a-z0-9])"


def _has(text: str, words: str) -> bool:
    return bool(words and re.search(_word(words), text))


def _without(text: str, words: str) -> str:
    return re.sub(_word(words), " ", text) if words else text


def _computed(turn: Turn, name: str, contents: Contents, table: Table, text: str) -> str:
    """Every word must be accounted for, or "but not in March" would be passed over."""
    is_grouped, columns = bool(re.search(_pattern(turn, "per_group"), text)), list[Column]()
    for column in sorted(table.columns, key=lambda each: -len(each.name)):
        if _has(text, column.name):
            columns.append(column)
            rest = _without(text, column.name)
            # A column called "Total" leaves the word that asks for the sum.
            text = rest if _measures(turn, rest) else f"{rest} {column.name.lower()}"
    if not (measures := _measures(turn, text)) or len({*measures} - {"sum", "count"}) > 1:
        return ""
    numbers = [c for c in columns if c.kind == "number"]
    groups = [c for c in columns if c.kind != "number"]
    if is_grouped and "sum" in measures[1:]:  # "The highest total by shop" takes two steps.
        return ""
    for each in (*(f"asks_{measure}" for measure in MEASURES), "per_group"):
        text = re.sub(_pattern(turn, each), " ", text)
    # In "the total for IT" and "for A", those are values.
    kept = {each.lower() for each in re.findall(r"\b(?:IT|A|ALL|IN|ME)\b", turn.message.text)}
    text = re.sub(_pattern(turn, "around_a_total"), lambda w: w[0] if w[0] in kept else " ", text)
    value = " ".join(re.sub(r"[?!。、,\"“”「」]|\.\s*$", " ", text).split())
    measure = measures[0]
    if measures == ["sum", "count"] and not numbers:  # "The total number of rows".
        measure = "count"
    if measure != "count":
        numbers = numbers or [c for c in table.columns if c.kind == "number"]
    if len(numbers) != (0 if measure == "count" else 1) or len(groups) != (1 if is_grouped else 0):
        return ""
    what = f"{MEASURES[measure]}({sql_name(numbers[0].name) if numbers else '*'})"
    texts = [sql_name(c.name) for c in table.columns if c.kind == "text"]
    literal = "'" + value.replace("'", "''") + "'"
    where = f"WHERE {' OR '.join(f'{c} = {literal}' for c in texts) or 0}" if value else ""
    group = sql_name(groups[0].name) if groups else "''"
    sql = f"SELECT {group}, {what}, count(*) FROM data {where} GROUP BY 1 ORDER BY 2 DESC"
    found, _ = run_query(turn, name, contents, contents.tables.index(table), sql)
    if not 0 < found.get("count", 0) <= MOST_GROUPS or any(not row[1] for row in found["rows"]):
        return ""
    return _worded(turn, measure, numbers[0] if numbers else None, value, found["rows"])


def _worded(turn: Turn, measure: str, column: Column | None, value: str, rows: list[Any]) -> str:
    def figure(text: str) -> str:
        if column and column.unit == "%":
            return f"{100 * float(text):,.6g}%"
        whole, point, decimals = text.partition(".")
        shown = f"{float(text):,.2f}" if measure == "average" and abs(float(text)) >= 1 else text
        if shown == text and re.fullmatch(r"-?[1-9]\d*", whole):
            shown = f"{int(whole):,}{point}{decimals}"
        return f"{shown} ({column.unit})" if column and column.unit else shown

    heading = turn.say(f"total_{measure}", column=as_code(column.name if column else ""))
    if value:
        heading += turn.say("total_where", value=as_code(value), rows=sum(int(r[2]) for r in rows))
    if len(rows) == 1 and not rows[0][0]:
        lines = [f"{heading}: **{figure(rows[0][1])}**"]
    else:
        lines = [f"{heading}:", *(f"- {as_text(row[0] or '–')}: {figure(row[1])}" for row in rows)]
    has_gaps = column and "NULL" in column.note
    return "\n".join([*lines, *([f"\n{turn.say('total_has_gaps')}"] if has_gaps else [])])


def _measures(turn: Turn, text: str) -> list[str]:
    return [name for name in MEASURES if re.search(_pattern(turn, f"asks_{name}"), text)]


def _pattern(turn: Turn, name: str) -> str:
    """Chinese is left as it is written, or a column's name would not be found in it."""
    return str(entries("patterns", turn.language)[name])
