"""What the console needs beside the API: its page, its list of conversations, and their state."""

import base64
import contextlib
import re
import time
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from lambda_function.channels.api.ids import session_id_of, time_after
from lambda_function.channels.api.sessions import view_of
from lambda_function.channels.api.store import TITLES
from lambda_function.core import version
from lambda_function.core.component import Component, route
from lambda_function.core.entries import PICTURE
from lambda_function.core.errors import BadRequestError, NotFoundError, SettingsError, TooLargeError
from lambda_function.core.feature import on_remove
from lambda_function.core.gateway import Request, Response, identifier, respond
from lambda_function.core.records import pick
from lambda_function.core.text import digest, folded, well_formed
from lambda_function.core.turn import SHORT_ID
from lambda_function.services.dynamodb import reading_together
from lambda_function.storage.access import Access
from lambda_function.storage.idempotency import running_turns, turn_id
from lambda_function.storage.media import Pictures
from lambda_function.storage.sessions import (
    ACTIVITY,
    Session,
    Window,
    newest_sessions,
    scan_sessions,
)
from lambda_function.storage.waiting import INBOX

MAX_MARKDOWN_CHARACTERS = 100_000

FOLDER = Path(__file__).with_name("static")
FILE = r"/console/(?:(\w+)/)?([\w-]+\.(?:css|js|svg|json|png))"  # With or without the build.
TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
    ".json": "application/manifest+json",
    ".png": "image/png",
}
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "manifest-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
HEADERS = {
    "Content-Security-Policy": POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
}
FOR_GOOD = "public, max-age=31536000, immutable"

TITLE_CHARACTERS = 80
NEWS_CHARACTERS = 200  # Of what the bot has sent unasked.
PAGE = 50  # Conversations.
OVERLAP_SECONDS = 10  # A write bears the time at which it began, and may land later.


def response_for(path: str) -> Response:
    """A file's address names the build, so a browser asks the function for it only once."""
    build, name = match.groups() if (match := re.fullmatch(FILE, path)) else ("", "index.html")
    if not (file := FOLDER / name).is_file():
        raise NotFoundError("There is no such file.")
    is_binary, data = file.suffix == ".png", file.read_bytes()
    text = (base64.b64encode(data) if is_binary else data).decode()
    if not match:
        modules = " ".join(sorted(each.name for each in FOLDER.glob("*.js")))
        text = text.replace("{build}", version.build()).replace("{modules}", modules)
    headers = {
        "Content-Type": TYPES[file.suffix] + ("" if is_binary else "; charset=utf-8"),
        "Cache-Control": FOR_GOOD if build == version.build() else "no-cache",
    }
    return {
        "statusCode": 200,
        "headers": HEADERS | headers,
        "body": text,
        "isBase64Encoded": is_binary,
    }


class Console(Component):
    @route("GET /", needs_token=False)
    @route(f"GET {FILE}", needs_token=False)
    def _file(self, request: Request) -> Response:
        return response_for(request.path)

    @route("GET /console/picture")
    def _picture(self, request: Request) -> Response:
        name = identifier(request.query.get("name"), "name")
        jpeg = Pictures(self.storage, session_id_of(request)).get(name)
        return respond({"base64": jpeg and base64.b64encode(jpeg).decode()})

    @route("POST /console/markdown")
    def _markdown(self, request: Request) -> Response:
        from lambda_function.channels.api.console.markdown import tree  # It loads a parser.

        texts = request.json_object().get("texts")
        if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
            raise BadRequestError("texts must be a list of strings.")
        if sum(map(len, texts)) > MAX_MARKDOWN_CHARACTERS:
            raise TooLargeError(f"Send at most {MAX_MARKDOWN_CHARACTERS:,} characters at once.")
        return respond({"trees": [tree(well_formed(text)) for text in texts]})

    @route("POST /console/remove")
    def _remove(self, request: Request) -> Response:
        """Remove an item of the overview. One that has gone already is no error."""
        fields, removers = request.json_object(), on_remove.among(self.bot.features)
        session_id, item = identifier(fields.get("session_id"), "session_id"), fields.get("item")
        if not (remover := removers.get(str(fields.get("from")))) or not isinstance(item, str):
            raise BadRequestError(f"Name an item, and what it is from: {' or '.join(removers)}.")
        remover.run(view_of(self.bot, session_id, in_console=True), item)
        return respond({})

    @route("GET /console/people")
    def _people(self, _: Request) -> Response:
        access = Access(self.storage)
        people = [pick(e, "id", "name", "role") for e in access.grants() if e.role != "stranger"]
        return respond(
            {"people": people, "waiting": [pick(e, "id", "name", "code") for e in access.waiting()]}
        )

    @route("POST /console/title")
    def _rename(self, request: Request) -> Response:
        fields, titles = request.json_object(), TITLES.of(self.storage)
        session_id = identifier(fields.get("session_id"), "session_id")
        title = " ".join(well_formed(str(fields.get("title") or "")).split())[:TITLE_CHARACTERS]
        writes = titles.put(digest(session_id), {"title": title, "session": session_id})
        writes += ACTIVITY.of(self.storage).put(session_id, {"at": time.time()})
        self.storage.write(self.bot.api_message(session_id), writes)
        return respond({})

    @route("GET /console/search")
    def _search(self, request: Request) -> Response:
        """Give those of a page of conversations that have the words, each with that place."""
        words, rows = folded(identifier(request.query.get("words"), "words")), []
        items, cursor = scan_sessions(self.storage, request.query.get("cursor", ""))
        for session, window in self._opened(items):
            texts = (" ".join(e.own_text.split()) for e in session.log(window) if e.type != "tool")
            if found := next((text for text in texts if words in folded(text)), ""):
                start = max(0, folded(found).index(words) - 15)
                rows.append(
                    self._row(session, window) | {"found": found[start : start + TITLE_CHARACTERS]}
                )
        return respond({"conversations": rows, "cursor": cursor})

    def _opened(self, items: dict[str, Any]) -> Iterator[tuple[Session, Window]]:
        for session_id, item in items.items():
            window = Window()
            with contextlib.suppress(SettingsError):  # Opening it will say what is wrong.
                window = Window.from_item(item, self.storage)
            yield Session(self.storage, session_id), window

    @cached_property
    def _titles(self) -> dict[str, str]:
        return {each["session"]: each["title"] for each in TITLES.of(self.storage).all()}

    def _row(self, session: Session, window: Window) -> dict[str, Any]:
        """Unless it was named, the title is the first thing said, of which no copy is kept."""
        texts = (entry.own_text for entry in session.log(window))
        first = self._titles.get(session.id) or next(filter(str.strip, texts), "")
        title = " ".join(first.replace(PICTURE, "🖼").split())[:TITLE_CHARACTERS]
        asked = [entry for entry in window.entries if entry.type == "human"]
        news = (
            window.entries[-1].text[:NEWS_CHARACTERS]
            if asked and asked[-1].metadata.scheduled
            else ""
        )
        return {"session_id": session.id, "title": title, "time": window.changed_at, "news": news}

    @route("GET /console/conversations")
    def index(self, request: Request) -> Response:
        """Give a page of them all. It reads the whole table, so ask for `changes` afterwards."""
        now = time.time()
        items, cursor = scan_sessions(self.storage, request.query.get("cursor", ""))
        rows = [self._row(*each) for each in self._opened(items)]
        return respond({"conversations": rows, "cursor": cursor, "now": now})

    @route("GET /console/newest")
    def newest(self, _: Request) -> Response:
        """Give the newest page, which costs the same however many there are."""
        now, times = time.time(), newest_sessions(self.storage)
        rows, _gone = self._changed(times)
        return respond({"conversations": rows, "has_older": len(times) > PAGE, "now": now})

    @route("GET /console/changes")
    def changes(self, request: Request) -> Response:
        """Give those that have changed `after` a time, and the time to ask with next."""
        now, after, every = time.time(), time_after(request), ACTIVITY.of(self.storage).items()
        rows, gone = self._changed({id: each["at"] for id, each in every if each["at"] > after})
        return respond({"conversations": rows, "gone": gone, "after": now - OVERLAP_SECONDS})

    def _changed(self, times: dict[str, float]) -> tuple[list[dict[str, Any]], list[str]]:
        """Return the rows of a page of the newest, and the ids of those that have been erased."""
        sessions = [
            Session(self.storage, id) for id in sorted(times, key=times.__getitem__)[-PAGE:]
        ]
        rows, gone = [], []
        with reading_together([(each.table, each.key) for each in sessions]):
            for session in reversed(sessions):
                item = session.table.get(session.key)
                [(_, window)] = self._opened({session.id: item or {"History": []}})
                has_history = item is not None and item.get("History") != []
                if has_history or window.archived or INBOX.of(self.storage, session.id).all():
                    rows.append(self._row(session, window) | {"time": times[session.id]})
                else:
                    gone.append(session.id)
        return rows, gone

    @route("GET /console/state")
    def state(self, request: Request) -> Response:
        """Give what runs, a version that changes with the history, and each key's turn."""
        session_id = session_id_of(request)
        # In this order, a turn that ends meanwhile is either still running or already stored.
        running = running_turns(self.storage, session_id)
        changed_at = (ACTIVITY.of(self.storage).get(session_id) or {}).get("at", 0)
        window = Session(self.storage, session_id).window()
        keys = filter(None, request.query.get("keys", "").split(","))
        return respond(
            {
                "running": running,
                "time": max(changed_at, window.changed_at),
                "version": digest(f"{changed_at} {window.revision} {len(window.entries)}"),
                "erased_at": self.storage.fence.erased_at(session_id),
                "turns": {key: turn_id(session_id, key)[:SHORT_ID] for key in keys},
            }
        )
