"""The `read_page` tool."""

import re
from typing import Annotated

from annotated_types import MaxLen

from lambda_function.core.errors import ToolError
from lambda_function.core.feature import Feature
from lambda_function.core.turn import Arguments, Hints, Tool, Turn
from lambda_function.features.pages.addresses import as_given
from lambda_function.language.links import links_in

RECENT_MESSAGES = 10
HEADERS = {
    "User-Agent": "Mozilla/5.0 (compatible; kubifuri)",
    "Accept": "text/html, text/*;q=0.9, */*;q=0.1",
}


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
        from lambda_function.features.pages.reading import text_of_page
        from lambda_function.services.http import HttpRequest, Web

        if not (url := as_given(url, turn, self.storage)):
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


FEATURE = Pages
