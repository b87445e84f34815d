"""What a room's session records of an answer that was not heard out."""

from lambda_function.core.entries import Entry
from lambda_function.storage.collection import Storage
from lambda_function.storage.sessions import Session

CUT_OFF = "\n\n(Cut off"
UNCONFIRMED = f"{CUT_OFF}: the robot did not take this, so it may not have been spoken.)"
QUOTED_CHARACTERS = 80


def mark_as_cut_off(storage: Storage, session_id: str, turn: str, said: str | None) -> None:
    """Add to a turn's answer how far it was spoken, or with None that this is not known."""
    how_far = f"after “{said[-QUOTED_CHARACTERS:]}”. The rest" if said else "at once. It"
    note = UNCONFIRMED if said is None else f"{CUT_OFF} {how_far} was not spoken.)"

    def marked(entry: Entry) -> Entry:
        is_it = entry.type == "ai" and entry.metadata.turn == turn and CUT_OFF not in entry.text
        return entry.with_content(entry.text + note) if is_it else entry

    Session(storage, session_id).rewrite_window(lambda batch: [e and marked(e) for e in batch])
