"""What has been read of a document, and what has not."""

from dataclasses import dataclass, field

from lambda_function.core.records import not_stored

MAX_CHARACTERS = 3_000_000
MAX_PAGES = 1_000
MAX_ROWS = 500_000
MAX_UNPACKED_BYTES = 400_000_000


class UnreadableError(Exception):
    """Its text ends the name of a phrase that starts with `document_`."""


@dataclass(frozen=True)
class Part:
    place: str  # Such as "page 3".
    text: str
    heading: str = ""  # Of the table that `text` has rows of.
    is_rows: bool = False  # Then it is never cut.
    scan: int = 0  # The number of a page that only a model can read. At first it has no text.

    @property
    def whole(self) -> str:
        return "\n".join(filter(None, [self.heading, self.text]))


@dataclass(frozen=True)
class Gap:
    """Something that a person would see in the file, or could unhide, and the bot does not."""

    kind: str  # It ends the name of a phrase that starts with `gap_`.
    where: str = ""


@dataclass(frozen=True)
class Column:
    name: str
    kind: str  # "number", "date" or "text".
    unit: str = ""
    note: str = ""  # How its cells were understood, where that is not plain.


@dataclass(frozen=True)
class Table:
    """A CSV file or a sheet. In the database, the nth table is called `t{n}`."""

    name: str
    columns: list[Column]
    rows: int
    first_rows: list[str]
    left_out: list[int]  # The numbers of its rows of totals, repeated headings and notes.


@dataclass
class Contents:
    parts: list[Part] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    database: bytes = not_stored(b"")
    has_scans_to_come: bool = not_stored(False)  # Only the time has kept them from being read.

    @property
    def unread_scans(self) -> list[int]:
        return [part.scan for part in self.parts if part.scan and not part.text]

    @property
    def all_gaps(self) -> list[Gap]:
        pages = self.unread_scans
        kind = "scans_to_come" if self.has_scans_to_come else "scans"
        return [*self.gaps, *([Gap(kind, spans(pages))] if pages else [])]


def spans(numbers: list[int], most: int = 8) -> str:
    """Write rising numbers in short, such as "1–3, 7"."""
    known = set(numbers)
    starts = [number for number in numbers if number - 1 not in known]
    ends = [number for number in numbers if number + 1 not in known]
    runs = [str(a) if a == b else f"{a}–{b}" for a, b in zip(starts, ends, strict=True)]
    return ", ".join([*runs[:most], "…"] if len(runs) > most else runs)


def sql_name(name: str) -> str:
    """SQLite would take a misspelt name in double quotation marks for a string."""
    return "`" + name.replace("`", "``") + "`"
