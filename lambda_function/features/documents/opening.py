"""Reads the files of a message: the model gets an excerpt, and a new one is kept."""

from dataclasses import replace

from lambda_function.core.files import unread
from lambda_function.core.parts import File, Quote
from lambda_function.core.records import pick
from lambda_function.core.turn import Turn
from lambda_function.features.documents import adding, finding, reading
from lambda_function.features.documents.store import Documents, id_of, shelf_of
from lambda_function.storage.segments import Segment
from lambda_function.storage.tables import Storage


def opened(storage: Storage, turn: Turn, room: int) -> tuple[list[Quote], list[str]]:
    """Return the excerpts, and the names of the documents. A refusal leaves none of them stored."""
    message, store, shelf = turn.message, Documents(storage), shelf_of(turn.message)
    quotes, new = list[Quote](), dict[str, tuple[File, Segment]]()
    for file in message.files:
        name, is_new = " ".join(file.name.split())[-200:], not file.message_id
        if is_new:  # If not, it is in a message that this one quotes or follows.
            name = _free_name(store, turn, name, set(new))
            adding.check_room(store, shelf, name)
        try:
            pages = reading.read(File(name, file.data), turn.deadline)
        except reading.DocumentError:
            if not file.is_background:
                raise
            quote = unread(name)
        else:
            segment = adding.segment_of(name, pages)
            text = finding.excerpt(pages, segment, message.text, room, is_kept=is_new)
            quote = Quote(f"Attached file {name}", text, file.digest)
            new |= {name: (File(name, file.data), segment)} if is_new else {}
        quotes.append(replace(quote, **pick(file, "author", "message_id", "is_background")))
    for file, segment in new.values():
        adding.add(storage, message, shelf, file, segment, in_chat=True)
    return quotes, list(new)


def _free_name(store: Documents, turn: Turn, name: str, taken: set[str]) -> str:
    """A file takes the place only of one that its own sender has sent before."""
    (stem, _, ending), number = name.rpartition("."), 1
    while True:
        there = store.get(id_of(shelf_of(turn.message), name))
        if name not in taken and (not there or there.person in turn.person.ids):
            return name
        number += 1
        name = f"{stem} ({number}).{ending}"
