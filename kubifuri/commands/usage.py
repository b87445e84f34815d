"""`kubifuri usage`: a month's tokens and cost."""

import json
from typing import Annotated, Any

import typer
from rich.table import Column, Table
from rich.text import Text

from kubifuri.commands.options import DATA, Data, Url, stored_data
from kubifuri.terminal import note, out, printable
from lambda_function.models.prices import format_dollars


def usage(
    month: Annotated[str, typer.Option(help="Such as 2026-12; by default, this one.")] = "",
    as_json: Annotated[bool, typer.Option("--json", help="Print the body of GET /usage.")] = False,
    url: Url = "",
    data: Data = DATA,
) -> None:
    """Show a month's tokens and cost, by person and by chat."""
    with stored_data(url, data) as stack:
        found = stack.client.call("GET", "/usage", params={"month": month})
    if as_json:
        print(json.dumps(found, ensure_ascii=False, indent=2))
    elif not found["total"]["calls"]:
        note(f"No model was called in {found['month']}.")
    else:
        total = found["total"] | {"id": f"All of {found['month']}"}
        out.print(_table("Person", found["people"], total))
        out.print(_table("Chat", found["chats"], total))
        if total["cost"] is None:
            note("? means that the server gave no count, or that MODEL_PRICES lacks the model.")


def _table(heading: str, rows: list[dict[str, Any]], total: dict[str, Any]) -> Table:
    figures = [Column(name, justify="right") for name in ("Calls", "Input", "Output", "Cost")]
    table = Table(Column(heading, overflow="fold"), *figures)
    for row in [*rows, total]:
        counts = (f"{row[name]:,}" for name in ("calls", "input_tokens", "output_tokens"))
        cost = "?" if row["cost"] is None else format_dollars(row["cost"])
        table.add_row(
            Text(printable(f"{row.get('name', '')} {row['id']}".strip())),
            *counts,
            cost,
            end_section=row is rows[-1],
        )
    return table
