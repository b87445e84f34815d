"""The `search` tool."""

from typing import Annotated

from annotated_types import MinLen

from lambda_function.core.bot import Bot
from lambda_function.core.clock import Deadline
from lambda_function.core.component import Check, SwitchedOffError
from lambda_function.core.errors import BotError
from lambda_function.core.feature import Feature
from lambda_function.core.reply import Step
from lambda_function.core.turn import Example, Hints, Tool, Turn
from lambda_function.features.search import SearchSettings
from lambda_function.storage.usage import Budgets

EXAMPLE = Example(
    "Who is the mayor of Exampleton?",
    [
        Step(
            "search",
            {"query": "mayor of Exampleton"},
            "[1] Town hall\nhttps://example.org/mayor\nThe mayor of Exampleton is A. Sample.",
            ok=True,
        )
    ],
    "The mayor of Exampleton is A. Sample. https://example.org/mayor",
    made_up=("Exampleton", "A. Sample", "example.org/mayor"),
)


class Search(Feature):
    def __init__(self, bot: Bot) -> None:
        super().__init__(bot)
        self._settings = bot.settings.of(SearchSettings)
        self._budgets = Budgets(bot.storage)
        self._is_on = bool(self._settings.serpapi_api_key)

    def tools(self, turn: Turn) -> list[Tool]:
        return [
            Tool(
                self.search,
                enabled=self._is_on,
                may_retry=True,
                is_foreign=True,
                proves=("look_up",),
                hints=Hints(examples=(EXAMPLE,)),
            )
        ]

    def search(self, turn: Turn, query: Annotated[str, MinLen(1)]) -> str:
        """Search the web for news, people and facts. Write the query in the user's language."""

        from lambda_function.features.search import serpapi  # It loads SerpAPI's client.

        with self._budgets.searches(turn.person).spending():
            found = serpapi.search(query, turn.language, self._settings, turn.deadline)
        return serpapi.as_text(found)

    def checks(self) -> dict[str, Check]:
        return {"search": self._check}

    def switches(self) -> list[tuple[str, str, bool]]:
        return [("search", "SERPAPI_API_KEY", self._is_on)]

    def _check(self, deadline: Deadline) -> str:

        from lambda_function.features.search import serpapi

        if not self._is_on:
            raise SwitchedOffError("Set SERPAPI_API_KEY.")
        if not (left := serpapi.searches_left(self._settings, deadline)):
            raise BotError("No searches are left. Wait for next month, or change the SerpAPI plan.")
        return f"{left:,} searches are left."


FEATURE = Search
