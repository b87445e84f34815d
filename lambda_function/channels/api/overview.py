"""`GET /sessions/{id}/overview`: all that the bot holds for a session, beside its messages."""

from typing import Any

from lambda_function.channels.api.ids import session_id_of
from lambda_function.core.bot import Bot
from lambda_function.core.feature import View
from lambda_function.core.gateway import Request, Response, respond
from lambda_function.core.message import CONSOLE, Person
from lambda_function.core.parsers import MILLION
from lambda_function.core.records import pick
from lambda_function.storage.approvals import Approvals
from lambda_function.storage.collection import Storage
from lambda_function.storage.people import Links
from lambda_function.storage.sessions import Session
from lambda_function.storage.usage import Budgets, Counter


class Overview:
    def __init__(self, bot: Bot, storage: Storage) -> None:
        self._bot, self._storage = bot, storage

    def read(self, request: Request) -> Response:
        bot, session_id = self._bot, session_id_of(request)
        waiting = Approvals(self._storage, session_id).waiting()
        found = {
            "summary": Session(self._storage, session_id).window().summary.text,
            "approvals": [pick(each, "code", "tool", "shown", "valid_until") for each in waiting],
            "usage": self._usage(),
            "features": [
                {"name": name, "on": is_on, "setting": setting}
                for component in (*bot.all_features, *bot.channels.values())
                for name, setting, is_on in component.switches()
            ],
        }
        view = view_of(bot, self._storage, session_id, in_console="console" in request.query)
        for feature in bot.all_features:
            found |= feature.overview(view)
        return respond(found)

    def _usage(self) -> dict[str, Any]:
        budgets, owner = Budgets(self._storage), Person(id="", role="owner")
        return {
            name: _as_json(counter)
            for name, budget in (("tokens", budgets.tokens), ("searches", budgets.searches))
            for counter in budget(owner).counters
        }


def view_of(bot: Bot, storage: Storage, session_id: str, *, in_console: bool) -> View:
    """In each of its own conversations, the console shows all that is its person's."""
    if not in_console or bot.channel_of(session_id).has_accounts:
        return View(session_id)
    return View(session_id, Person(id=CONSOLE, linked=Links(storage).others(CONSOLE)).ids)


def _as_json(counter: Counter) -> dict[str, Any]:
    if counter.is_in_dollars:
        return {"used": counter.used() / MILLION, "limit": counter.limit / MILLION, "unit": "USD"}
    return {"used": counter.used(), "limit": counter.limit}
