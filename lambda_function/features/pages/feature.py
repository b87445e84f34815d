"""The `read_page` tool. It reads only addresses that were given: a made-up one could leak text."""

import re
from collections.abc import Iterator
from typing import Annotated
from urllib.parse import unquote

from annotated_types import MaxLen

from lambda_function.core.errors import ToolError
from lambda_function.core.feature import Feature
from lambda_function.core.message import OWN_WORDS
from lambda_function.core.turn import Arguments, Hints, Tool, Turn
from lambda_function.language.grammar import HOST, MAX_CHARACTERS, links_in
from lambda_function.services.http import HttpReply, HttpRequest, Web
from lambda_function.storage.sessions import Session

RECENT_MESSAGES = 10
HEADERS = {
    "User-Agent": "Mozilla/5.0 (compatible; kubifuri)",
    "Accept": "text/html, text/*;q=0.9, */*;q=0.1",
}

START = rf"(?ai)https?://|{HOST}[a-z]{{2,}}"
END = r"(?a)(?!/|[./?&=:%~+#-]*\w)"  # Japanese and Chinese put no space after an address.
RESULT_LINK = r"(?m)^\[\d+\] (?:.*\n)?(https?://\S+)$"

READ_BYTES = 1_500_000  # The parser takes about a second for so much.


class Pages(Feature):
    def tools(self, turn: Turn) -> list[Tool]:
        def has_an_address() -> bool:
            """With none that it may read, the tool would only make each prompt longer."""
            return bool(_links(turn)) or turn.tools.all()["search"].enabled

        tool = Tool(
            self.read_page,
            is_there=has_an_address,
            may_retry=True,
            is_foreign=True,
            proves=("look_up",),
            hints=Hints(
                preset_args=_known,
                is_sensible=lambda t: bool(_links(t)),
                cues=lambda: re.findall("https?(?=://)", turn.message.text),
            ),
        )
        return [tool]

    def read_page(self, turn: Turn, url: Annotated[str, MaxLen(2_000)]) -> str:
        """Read a web page. Give its address exactly as the user or a search result gave it."""
        if not (url := as_given(url, turn)):
            raise ToolError(
                "Not read: only an address that the user or a search result gave can be read, "
                "exactly as it was given."
            )
        # The private hosts are there for the owner's plugins, and not for a member to browse.
        web = Web(self.storage.settings.allowed_hosts if turn.person.is_owner else ())
        reply = web.send(HttpRequest("GET", url, HEADERS), turn.deadline)
        if reply.status != 200:
            raise ToolError(f"The page could not be read (HTTP {reply.status}).")
        return text_of_page(reply)


def _links(turn: Turn) -> list[str]:
    quoted = (each.text for each in turn.message.quotes)
    texts = [turn.message.text, *quoted, *turn.said_before[:RECENT_MESSAGES]]
    return [link for text in texts for link in links_in(text)]


def _known(turn: Turn) -> Arguments:
    return {"url": links[0]} if (links := _links(turn)) else {}


def as_given(url: str, turn: Turn) -> str:
    """Return the address in the spelling of whoever gave it, or "" if nobody has."""
    return next(filter(None, (spelled_in(text, url) for text in _given(turn))), "")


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


def _given(turn: Turn) -> Iterator[str]:
    """Yield the newest first. A routine's text and the bot's own words are a model's."""
    if not turn.message.scheduled:
        yield turn.message.text
        yield from (each.text for each in turn.message.quotes if each.source != OWN_WORDS)
    for step in (*turn.steps, *turn.earlier_steps):
        yield from re.findall(RESULT_LINK, step.result) if step.tool == "search" and step.ok else ()
    session = Session(turn.storage, turn.chat.session_id)
    window = session.window()
    for entries in (window.entries, session.log(window)):
        for entry in entries:
            if entry.type == "human" and not entry.metadata.scheduled:
                quoted = (str(each["text"]) for each in entry.quotes)
                yield entry.own_text
                yield from (each for each in quoted if not each.startswith(f"[{OWN_WORDS}]"))
            elif entry.data.get("name") == "search" and entry.data.get("status") != "error":
                yield from re.findall(RESULT_LINK, entry.text)


def text_of_page(reply: HttpReply) -> str:
    kind = reply.headers.get("content-type", "text/html").lower()
    if "html" in kind:
        from lambda_function.core.html_text import text_of_html  # It loads a parser.

        charset = re.search(r"charset=\W?([\w-]+)", kind)
        text = text_of_html(reply.body[:READ_BYTES], charset[1] if charset else None)
    elif re.search("^text/|json|xml", kind):
        text = reply.text.strip()
    else:
        raise ToolError(f"The address has {kind.partition(';')[0][:60]}, which is not a page.")
    if not text:
        raise ToolError("The page has no text. It may need a browser, or a sign-in.")
    return text
