"""The list of conversations, and what is happening in one."""

import contextlib
import time
from typing import Any

from lambda_function.channels.api.ids import session_id_of, time_after
from lambda_function.conversation.transcript import PICTURE
from lambda_function.core.errors import SettingsError
from lambda_function.core.gateway import Request, Response, respond
from lambda_function.core.text import digest
from lambda_function.core.turn import SHORT_ID
from lambda_function.storage.collection import Storage
from lambda_function.storage.inbox import INBOX
from lambda_function.storage.sessions import ACTIVITY, Session, Window, scan_sessions
from lambda_function.storage.turns import running_turns, turn_id

TITLE_CHARACTERS = 80
MOST_CHANGES = 50
OVERLAP_SECONDS = 10  # A write bears the time at which it began, and may land later.


class Conversations:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    def index(self, request: Request) -> Response:
        """Give a page of them all. It reads the whole table, so ask for `changes` afterwards."""
        now, rows = time.time(), []
        items, cursor = scan_sessions(self._storage, request.query.get("cursor", ""))
        for session_id, item in items.items():
            window = Window()
            with contextlib.suppress(SettingsError):  # Opening it will say what is wrong.
                window = Window.from_item(item, self._storage)
            rows.append(_row(Session(self._storage, session_id), window))
        return respond({"conversations": rows, "cursor": cursor, "now": now})

    def changes(self, request: Request) -> Response:
        """Give those that have changed `after` a time, and the time to ask with next."""
        now, rows, gone = time.time(), [], []
        after, every = time_after(request), ACTIVITY.of(self._storage).items()
        changed = sorted(
            ((each["at"], id) for id, each in every if each["at"] > after), reverse=True
        )
        for at, session_id in changed[:MOST_CHANGES]:
            session = Session(self._storage, session_id)
            window = session.window()
            if window.entries or window.archived or INBOX.of(self._storage, session_id).all():
                rows.append(_row(session, window) | {"time": at})
            else:
                gone.append(session_id)
        return respond({"conversations": rows, "gone": gone, "after": now - OVERLAP_SECONDS})

    def state(self, request: Request) -> Response:
        """Give what runs, a version that changes with the history, and each key's turn."""
        session_id = session_id_of(request)
        # In this order, a turn that ends meanwhile is either still running or already stored.
        running = running_turns(self._storage, session_id)
        changed_at = (ACTIVITY.of(self._storage).get(session_id) or {}).get("at", 0)
        window = Session(self._storage, session_id).window()
        keys = filter(None, request.query.get("keys", "").split(","))
        return respond(
            {
                "running": running,
                "time": max(changed_at, _time_of(window)),
                "version": digest(f"{changed_at} {window.revision} {len(window.entries)}"),
                "erased_at": self._storage.fence.erased_at(session_id),
                "turns": {key: turn_id(session_id, key)[:SHORT_ID] for key in keys},
            }
        )


def _row(session: Session, window: Window) -> dict[str, Any]:
    """The title is the first thing said. It is not stored, so erasing that leaves no copy."""
    first = next(filter(str.strip, (entry.own_text for entry in session.log(window))), "")
    title = " ".join(first.replace(PICTURE, "🖼").split())[:TITLE_CHARACTERS]
    return {"session_id": session.id, "title": title, "time": _time_of(window)}


def _time_of(window: Window) -> float:
    """Return 0 if it is not known, as LangChain's own class writes no times."""
    return max((entry.at for entry in window.entries), default=0)
