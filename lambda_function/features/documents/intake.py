"""The files and the photographed pages that come with a message."""

from dataclasses import dataclass, field, replace
from itertools import count

from lambda_function.core.clock import now_in
from lambda_function.core.files import unread as cannot_open
from lambda_function.core.message import File, Message, Quote
from lambda_function.core.records import pick
from lambda_function.core.text import as_code
from lambda_function.core.turn import Turn
from lambda_function.features.documents import indexing, scans, searching
from lambda_function.features.documents.contents import Contents, Part
from lambda_function.features.documents.reading import DocumentError
from lambda_function.features.documents.store import Documents, id_of, shelf_of
from lambda_function.features.documents.wording import described, unread
from lambda_function.language.templates import has_pattern

TITLE_CHARACTERS = 30
FOR_TOTALS = "(Use query_table for any total or count. It has all the rows, and you do not.)"


@dataclass
class Opened:
    quotes: list[Quote] = field(default_factory=list)
    contents: dict[str, Contents] = field(default_factory=dict)  # By name.
    kept: list[str] = field(default_factory=list)
    sampled: list[str] = field(default_factory=list)  # Those of which the quote is only a part.


def opened(turn: Turn, room: int) -> Opened:
    """Read a message's files, and keep its own. A refusal leaves none of them stored."""
    message, store, shelf = turn.message, Documents(turn.storage), shelf_of(turn.message)
    found, notes, new = Opened(), [turn.opening], dict[str, File]()
    for file in message.files:
        name, is_new = " ".join(file.name.split())[-200:], _is_to_be_kept(file, message)
        if is_new:
            name, note = _place_for(store, turn, File(name, file.data), set(new))
            notes.append(note)
            indexing.check_room(store, shelf, name)
        try:
            contents = found.contents[name] = scans.read(turn, File(name, file.data))
        except DocumentError:
            if not file.is_background:
                raise
            quote = cannot_open(name)
        else:
            contents.has_scans_to_come &= is_new
            text, is_whole = _shown(name, contents, message.text, room)
            quote = Quote.of_file(name, text)
            found.sampled += [] if is_whole else [name]
            notes.append(unread(name, contents.all_gaps, turn.language))
            new |= {name: replace(file, name=name)} if is_new else {}
        found.quotes.append(replace(quote, **pick(file, "author", "message_id", "is_background")))
    for name, file in new.items():
        cause = replace(message, external_id=file.message_id or message.external_id)
        indexing.add(turn.storage, cause, shelf, file, found.contents[name], in_chat=True)
    turn.opening, found.kept = "\n\n".join(filter(None, notes)), list(new)
    return found


def _is_to_be_kept(file: File, message: Message) -> bool:
    """In a LINE group a file can mention nobody, so its sender gives it by quoting it."""
    if not file.message_id:
        return True
    is_own = file.author == message.person.account and not file.is_background
    return is_own and message.chat.is_group


def _shown(name: str, contents: Contents, question: str, room: int) -> tuple[str, bool]:
    tables = [FOR_TOTALS, described(contents.tables)] if contents.tables else []
    start = "\n".join(filter(None, [unread(name, contents.all_gaps), *tables]))
    text, is_whole = searching.excerpt(name, contents, question, room - len(start.encode()))
    return f"{start}\n{text}".strip(), is_whole


def keep_page(turn: Turn, jpeg: bytes) -> None:
    """Keep a photo as a document if it shows a page. It is named by its day and its first line."""
    if not (text := scans.words_in(turn, jpeg)):
        return
    title = " ".join(text.splitlines()[0].replace("/", " ").split())[:TITLE_CHARACTERS]
    store, shelf = Documents(turn.storage), shelf_of(turn.message)
    file = File(f"{now_in(turn.timezone):%Y-%m-%d} {title}.jpg", jpeg)
    file = replace(file, name=_place_for(store, turn, file, set())[0])
    indexing.check_room(store, shelf, file.name)
    contents = Contents([Part("transcribed", text, scan=1)])
    indexing.add(turn.storage, turn.message, shelf, file, contents, in_chat=True)


def _place_for(store: Documents, turn: Turn, file: File, taken: set[str]) -> tuple[str, str]:
    """Return a name for a file, and what to say if another file has its own.

    It takes the place only of its sender's, and only if it is the same or they ask for that.
    """
    wants_to_replace = has_pattern("replacing", turn.message.text)
    stem, _, ending = file.name.rpartition(".")
    for number in count(1):
        name = file.name if number == 1 else f"{stem} ({number}).{ending}"
        there = store.get(id_of(shelf_of(turn.message), name))
        is_theirs = there is not None and there.person in turn.person.ids
        if name in taken:
            continue
        if not there or (is_theirs and there.digest == file.digest):
            break
        if is_theirs and wants_to_replace:
            return name, turn.say("document_replaced", name=as_code(name))
    names = {"name": as_code(file.name), "new": as_code(name)}
    return name, "" if name == file.name else turn.say("document_kept_beside", **names)
