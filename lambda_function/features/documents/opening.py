"""Reads the files of a message: the model gets an excerpt, and a new one is kept."""

from dataclasses import replace
from itertools import count

from lambda_function.core.files import unread
from lambda_function.core.parts import File, Quote
from lambda_function.core.records import pick
from lambda_function.core.text import as_code
from lambda_function.core.turn import Turn
from lambda_function.features.documents import adding, finding, reading
from lambda_function.features.documents.store import Documents, id_of, shelf_of
from lambda_function.language.detection import LANGUAGES
from lambda_function.language.templates import find
from lambda_function.storage.collection import Storage
from lambda_function.storage.segments import Segment


def opened(storage: Storage, turn: Turn, room: int) -> tuple[list[Quote], list[str]]:
    """Return the excerpts, and the names of the documents. A refusal leaves none of them stored."""
    message, store, shelf = turn.message, Documents(storage), shelf_of(turn.message)
    quotes, notes, new = list[Quote](), [turn.opening], dict[str, tuple[File, Segment]]()
    for file in message.files:
        name, is_new = " ".join(file.name.split())[-200:], not file.message_id
        if is_new:  # If not, it is in a message that this one quotes or follows.
            name, note = _place_for(store, turn, File(name, file.data), set(new))
            notes.append(note)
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
            quote = Quote.of_file(name, text)
            new |= {name: (File(name, file.data), segment)} if is_new else {}
        quotes.append(replace(quote, **pick(file, "author", "message_id", "is_background")))
    for file, segment in new.values():
        adding.add(storage, message, shelf, file, segment, in_chat=True)
    turn.opening = "\n\n".join(filter(None, notes))
    return quotes, list(new)


def _place_for(store: Documents, turn: Turn, file: File, taken: set[str]) -> tuple[str, str]:
    """Return a name for a file, and what to say if another file has its own.

    It takes the place only of its sender's, and only if it is the same or they ask for that.
    """
    wants_to_replace = any(find("replacing", turn.message.text, each) for each in LANGUAGES)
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
