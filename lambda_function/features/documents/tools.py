"""The tools that search, read, compute on and write files."""

import re
from typing import Annotated, Any, Literal

from annotated_types import MaxLen, MinLen

from lambda_function.core.change import ToolResult
from lambda_function.core.errors import ToolError
from lambda_function.core.html_text import row_line
from lambda_function.core.message import File
from lambda_function.core.spreadsheets import from_csv
from lambda_function.core.text import as_code, folded, pieces, to_json
from lambda_function.core.turn import Turn
from lambda_function.features.documents import reach
from lambda_function.features.documents.contents import Contents, Part
from lambda_function.features.documents.reach import Seen
from lambda_function.features.documents.reading import DocumentError, in_child
from lambda_function.features.documents.wording import described, quoted, unread
from lambda_function.models.profiles import result_characters

SKIPPED = "These files could not be searched. If that lasts, ask for them again: {names}"
ONLY_ROWS = "These are only some rows. Use query_table for a total or a count."
DIALECT = "Dates are text such as 2026-01-31. There are also median, stddev and hours('25:30')."
TABLE_ENDINGS = (".csv", ".xlsx")
WRITTEN_ENDINGS = (".txt", ".md", ".json", ".ics", ".vcf", ".xml", ".yaml", ".sql", ".py")
NUMBERED = r"\b(?:page|slide|rows?) \d+(?:–\d+)?$"
ROOM_FOR_NOTES = 500
PIECE_BYTES = 1_500


def search_documents(turn: Turn, query: Annotated[str, MinLen(1)]) -> ToolResult:
    """Find passages in the files that people have given you."""
    from lambda_function.features.documents.searching import search  # It loads numpy.

    found, skipped = search(turn, reach.visible(turn), query, _room(turn))
    places = [
        ", ".join(filter(None, [document.name, passage.label])) for document, passage in found
    ]
    turn.state(Seen).places += places
    texts = [f"[{place}]\n{quoted(p.text)}" for place, (_, p) in zip(places, found, strict=True)]
    documents = [document for document, _ in found] or reach.visible(turn)[-3:]
    notes = [
        SKIPPED.format(names=to_json(skipped)) if skipped else "",
        *(texts or ["Nothing fits that."]),
        *dict.fromkeys(unread(each.name, each.gaps) for each in documents),
        ONLY_ROWS if any(document.is_a_table for document, _ in found) else "",
    ]
    # The history keeps these after the file has been erased, so they have no word of it.
    sources = (f"{each.id} {''.join(re.findall(NUMBERED, p.label)[-1:])}" for each, p in found)
    return ToolResult("\n\n".join(filter(None, notes)), sources=[*dict.fromkeys(sources)])


def read_document(turn: Turn, name: str, place: str = "") -> str:
    """Read a file in order, from its start or a `place` such as "page 3"."""
    name, contents = reach.load(turn, name)
    parts = [
        Part(part.place, piece, part.heading)
        for part in contents.parts
        for piece in pieces(part.text, PIECE_BYTES * (4 if part.is_rows else 1))
    ]
    start = end = _start(parts, place)
    lines = [unread(name, contents.all_gaps), "" if start else quoted(described(contents.tables))]
    room = _room(turn) - sum(map(len, lines))
    for part in parts[start:]:
        is_new = end == start or part.heading != parts[end - 1].heading
        text = f"[{name}, {part.place}]".replace(", ]", "]") + "\n"
        text += quoted(part.whole if is_new else part.text)
        if (room := room - len(text) - 1) < 0 and end > start:
            break
        lines, end = [*lines, text], end + 1
    seen = turn.state(Seen)
    left = seen.unread.setdefault(name, {n: part.place for n, part in enumerate(parts)})
    seen.unread[name] = {n: at for n, at in left.items() if not start <= n < end}
    seen.sizes[name] = len(parts)
    rest = f'It goes on at the place "part {end + 1}", of {len(parts)} parts.'
    return "\n".join(filter(None, [*lines, rest if end < len(parts) else "That is its end."]))


def _room(turn: Turn) -> int:
    return result_characters(turn.settings) - ROOM_FOR_NOTES


def _start(parts: list[Part], place: str) -> int:
    wanted = folded(place)
    numbered = re.fullmatch(r"part (\d{1,9})", wanted)
    if numbered and 0 < int(numbered[1]) <= len(parts):
        return int(numbered[1]) - 1
    row = re.fullmatch(r"(.*)rows? (\d{1,9})(?:\D\d+)?", wanted)
    for number, part in enumerate(parts):
        own, last = folded(part.place), re.search(r"rows? (?:\d+–)?(\d+)$", part.place)
        if row and last and row[1] in own and int(last[1]) >= int(row[2]):
            return number
        if not row and re.search(rf"(?<!\d){re.escape(wanted)}(?!\d)", own):
            return number
    if not wanted:
        return 0
    raise ToolError(f'There is no such place. It has "part 1" to "part {len(parts)}".')


def query_table(
    turn: Turn,
    document: str,
    sql: Annotated[str, MaxLen(10_000)],
    sheet: str = "",
    chart: Literal["bar", "line", "pie"] | None = None,
    save_as: str = "",
) -> ToolResult:
    """Run an SQLite SELECT on all rows of a CSV or a sheet, as the table `data`. `chart` sends a
    picture of the result, labels first. `save_as` sends it as NAME.csv or NAME.xlsx."""
    if save_as and not save_as.lower().endswith(TABLE_ENDINGS):
        raise ToolError("save_as must end in .csv or .xlsx.")
    name, contents = reach.load(turn, document, with_database=True)
    number = _sheet(contents, sheet)
    table, title = contents.tables[number], save_as.rpartition(".")[0]
    found, made = run_query(
        turn, name, contents, number, sql, chart=chart or "", save_as=save_as, title=title
    )
    if "error" in found:
        raise ToolError(f"{found['error']} {DIALECT}\n{quoted(described([table]))}")
    turn.state(Seen).computed[
        " / ".join(filter(None, [as_code(name), sheet and as_code(table.name)]))
    ] = table.rows
    notes = [
        f"{to_json(c.name)}: {c.note}"
        for c in table.columns
        if c.note and c.name.lower() in sql.lower()
    ]
    start = [
        f"The query ran on all {table.rows:,} rows of {name}.",
        *notes,
        unread(name, contents.all_gaps),
    ]
    lines, room = [row_line(found["names"])], _room(turn) - sum(map(len, start))
    for row in found["rows"]:
        if (room := room - len(line := row_line(cell or "NULL" for cell in row)) - 3) < 0:
            break
        lines.append(line)
    cut = f" Only the first {len(lines) - 1} follow." if len(lines) <= found["count"] else ""
    text = [
        *filter(None, start),
        f"Rows in the result: {found['count']:,}.{cut}",
        quoted("\n".join(lines)),
    ]
    files = [
        File(f"{title or 'chart'}.png", made[: found["chart"]]),
        File(save_as, made[found["chart"] :]),
    ]
    return ToolResult("\n".join(text), files=[each for each in files if each.data])


def run_query(
    turn: Turn, name: str, contents: Contents, table: int, sql: str, **more: str
) -> tuple[Any, bytes]:
    database = File(name, contents.database)
    try:
        return in_child("query", database, turn.deadline, table=table, sql=sql, **more)
    except DocumentError:
        raise ToolError("The query needs more time or memory than there is.") from None


def _sheet(contents: Contents, wanted: str) -> int:
    """With several to choose from, a guess could give another year's total."""
    sheets = [folded(table.name) for table in contents.tables]
    if folded(wanted) in sheets:
        return sheets.index(folded(wanted))
    if len(sheets) == 1 and not (wanted and sheets[0]):
        return 0
    if not sheets:
        raise ToolError("It has no rows.")
    raise ToolError(f"Name one sheet.\n{quoted(described(contents.tables))}")


def make_file(turn: Turn, name: str, text: Annotated[str, MinLen(1)]) -> ToolResult:
    """Send the user a text file, such as NAME.md. For NAME.csv or NAME.xlsx, write CSV."""
    text = turn.settings.redact(turn.tools.only_given_links(text))
    if name.lower().endswith(TABLE_ENDINGS):
        data = from_csv(text, name)
    elif name.lower().endswith(WRITTEN_ENDINGS):
        data = text.encode()
    else:
        raise ToolError(f"The name must end in one of: {' '.join(WRITTEN_ENDINGS + TABLE_ENDINGS)}")
    return ToolResult("It is written.", files=[File(name, data)])
