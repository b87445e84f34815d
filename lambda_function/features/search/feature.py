"""The `search` tool."""

from typing import Annotated

from annotated_types import MinLen

from lambda_function.core.clock import Deadline
from lambda_function.core.component import SwitchedOffError, diagnostic, settings_of
from lambda_function.core.errors import BotError
from lambda_function.core.feature import Feature
from lambda_function.core.turn import Tool, Turn
from lambda_function.features.search import SearchSettings, is_on
from lambda_function.storage.usage import Budgets


class Search(Feature):
    _settings = settings_of(SearchSettings)

    def tools(self, turn: Turn) -> list[Tool]:
        return [Tool(self.search, may_retry=True, is_foreign=True, proves=("look_up",))]

    def search(self, turn: Turn, query: Annotated[str, MinLen(1)]) -> str:
        """Search the web for news, people and facts. Write the query in the user's language."""
        from lambda_function.features.search import serpapi  # It loads SerpAPI's client.

        with Budgets(self.storage).searches(turn.person).spending():
            found = serpapi.search(query, turn.language, self._settings, turn.deadline)
        return serpapi.as_text(found)

    def switches(self) -> list[tuple[str, str, bool]]:
        return [("search", "SERPAPI_API_KEY", is_on(self.bot.settings))]

    @diagnostic("search")
    def _check(self, deadline: Deadline) -> str:
        from lambda_function.features.search import serpapi

        if not is_on(self.bot.settings):
            raise SwitchedOffError("Set SERPAPI_API_KEY.")
        if not (left := serpapi.searches_left(self._settings, deadline)):
            raise BotError("No searches are left. Wait for next month, or change the SerpAPI plan.")
        return f"{left:,} searches are left."
