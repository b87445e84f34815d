"""Which addresses may be read. A model could send private text away in one that it made up."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from lambda_function.core.parts import OWN_WORDS
from lambda_function.core.turn import Turn
from lambda_function.language.links import HOST, MAX_CHARACTERS
from lambda_function.storage.collection import Storage
from lambda_function.storage.sessions import Session

START = rf"(?ai)https?://|{HOST}[a-z]{{2,}}"
END = r"(?a)(?!/|[./?&=:%~+#-]*\w)"  # Japanese and Chinese put no space after an address.
RESULT_LINK = r"(?m)^\[\d+\] (?:.*\n)?(https?://\S+)$"


def as_given(url: str, turn: Turn, storage: Storage) -> str:
    """Return the address in the spelling of whoever gave it, or "" if nobody has."""
    return next(filter(None, (spelled_in(text, url) for text in _given(turn, storage))), "")


def spelled_in(text: str, url: str) -> str:
    wanted = _bare(url)
    for start in re.finditer(START, text):
        run = text[start.start() : start.start() + MAX_CHARACTERS].split()[0]
        if wanted and _bare(run).startswith(wanted):
            links = (run[: end.start()] for end in re.finditer(END, run))
            link = next((each for each in links if _bare(each).startswith(wanted)), "")
            if _bare(link) == wanted:
                return link if re.match("(?i)https?://", link) else f"https://{link}"
    return ""


def _bare(url: str) -> str:
    return unquote(re.sub("(?i)^https?://", "", url.strip().partition("#")[0]).rstrip("/"))


def _given(turn: Turn, storage: Storage) -> Iterator[str]:
    """Yield the newest first. A routine's text and the bot's own words are a model's."""
    if not turn.message.scheduled:
        yield from (
            turn.message.text,
            *(q.text for q in turn.message.quotes if q.source != OWN_WORDS),
        )
    for step in (*turn.steps, *turn.earlier_steps):
        yield from re.findall(RESULT_LINK, step.result) if step.tool == "search" and step.ok else ()
    session = Session(storage, turn.message.chat.session_id)
    window = session.window()
    for entries in (window.entries, session.log(window)):
        for entry in entries:
            if entry.type == "human" and not entry.metadata.scheduled:
                quoted = (str(each["text"]) for each in entry.quotes)
                yield entry.own_text
                yield from (each for each in quoted if not each.startswith(f"[{OWN_WORDS}]"))
            elif entry.data.get("name") == "search" and entry.data.get("status") != "error":
                yield from re.findall(RESULT_LINK, entry.text)
