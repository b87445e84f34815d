"""The documents that a turn may use, and what it has seen of them."""

from collections import Counter
from dataclasses import dataclass, field

from lambda_function.core.errors import ToolError
from lambda_function.core.files import SHEET_ENDINGS
from lambda_function.core.text import cut, folded, to_json
from lambda_function.core.turn import Turn
from lambda_function.features.documents.contents import Contents
from lambda_function.features.documents.store import (
    SHARED,
    Document,
    Documents,
    own_shelves,
    room_shelf,
)
from lambda_function.storage.people import Visits
from lambda_function.storage.traces import note_quoted

GLANCED_AT = 60  # Of each shelf.


@dataclass
class Seen:
    documents: list[Document] | None = None
    glanced: list[Document] | None = None  # Some of them, if there are more than every turn reads.
    attached: dict[str, Contents] = field(default_factory=dict)  # Also those that are not kept.
    sampled: list[str] = field(default_factory=list)  # Attached, and too long to be shown whole.
    places: list[str] = field(default_factory=list)  # Of the passages found, the best first.
    unread: dict[str, dict[int, str]] = field(default_factory=dict)  # Of those being read in order.
    sizes: dict[str, int] = field(default_factory=dict)  # How many parts those have.
    computed: dict[str, int] = field(default_factory=dict)  # The rows of each table queried.


def glance(turn: Turn) -> tuple[list[Document], bool]:
    """Return the visible documents, or some if there are many, and whether those are all."""
    seen, store = turn.state(Seen), Documents(turn.storage)
    if seen.documents is None and seen.glanced is None:
        found = store.on(_shelves(turn), GLANCED_AT) if store.are_in_use() else []
        if max(Counter(each.shelf for each in found).values(), default=0) < GLANCED_AT:
            seen.documents = _permitted(turn, found)
        else:
            seen.glanced = _permitted(turn, found) or visible(turn)
    return (seen.glanced or [], False) if seen.documents is None else (seen.documents, True)


def may_have_tables(turn: Turn) -> bool:
    return not glance(turn)[1] or bool(table_names(turn))


def visible(turn: Turn) -> list[Document]:
    seen = turn.state(Seen)
    if seen.documents is None:
        seen.documents = open_to(turn) if Documents(turn.storage).are_in_use() else []
    return seen.documents


def open_to(turn: Turn) -> list[Document]:
    return _permitted(turn, Documents(turn.storage).on(_shelves(turn)))


def _shelves(turn: Turn) -> list[str]:
    """The rooms are the home's, for those who belong to it."""
    return [*dict.fromkeys([*own_shelves(turn.message), *map(room_shelf, turn.chat.rooms), SHARED])]


def _permitted(turn: Turn, found: list[Document]) -> list[Document]:
    """In an API session that others write in, a person's own are those sent there."""
    chat = turn.chat
    here = [each for each in found if each.shelf == SHARED or each.session == chat.session_id]
    if here == found or chat.has_accounts:
        return found
    return here if Visits(turn.storage).has_company(turn.message) else found


def names(turn: Turn) -> list[str]:
    """Return the newest last."""
    attached = turn.state(Seen).attached
    return [*(each.name for each in visible(turn) if each.name not in attached), *attached]


def table_names(turn: Turn) -> list[str]:
    return [name for name in names(turn) if name.lower().endswith(SHEET_ENDINGS)]


def stem(name: str) -> str:
    return folded(name.rpartition("/")[2].rpartition(".")[0])


def load(turn: Turn, wanted: str, *, with_database: bool = False) -> tuple[str, Contents]:
    """Return a document's full name and its contents. Of two with one name, the person's own."""
    from lambda_function.features.documents.indexing import read_again  # It loads numpy.

    every = table_names(turn) if with_database else names(turn)
    matches = {name for name in every if folded(name) == folded(wanted)} or {
        name for name in every if folded(wanted) == stem(name) or name.endswith(wanted)
    }
    if len(matches) != 1:
        raise ToolError(f"Name one of these: {cut(to_json(sorted(matches) or every[-30:]), 2_000)}")
    if contents := turn.state(Seen).attached.get(name := matches.pop()):
        return name, contents
    store, named = Documents(turn.storage), [each for each in visible(turn) if each.name == name]
    own = own_shelves(turn.message)
    document = max(named, key=lambda each: (each.shelf in own, each.shelf != SHARED, each.at))
    if not (current := store.get(document.id)):
        raise ToolError(f"{name} has been removed.")
    if (contents := store.contents_of(current)) and with_database and contents.tables:
        contents.database = store.database_of(current)
        contents = contents if contents.database else None
    if not (contents := contents or read_again(store, current, turn.deadline)):
        raise ToolError(f"{name} is damaged, so ask for it again.")
    note_quoted(turn, [document.source])
    return name, contents
