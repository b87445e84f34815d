"""The `wolfram_alpha` tool."""

from typing import Annotated

from annotated_types import MinLen

from lambda_function.core.clock import Deadline
from lambda_function.core.component import SwitchedOffError, diagnostic, settings_of
from lambda_function.core.errors import ToolError
from lambda_function.core.feature import Feature
from lambda_function.core.turn import Tool, Turn
from lambda_function.features.wolfram import WolframSettings, is_on
from lambda_function.services.http import fetch
from lambda_function.storage.usage import Budgets


class Wolfram(Feature):
    _settings = settings_of(WolframSettings)

    def tools(self, turn: Turn) -> list[Tool]:
        return [Tool(self.wolfram_alpha, may_retry=True, is_foreign=True, proves=("look_up",))]

    def wolfram_alpha(self, turn: Turn, query: Annotated[str, MinLen(1)]) -> str:
        """Ask Wolfram|Alpha about mathematics, science, units or data. Write the query in
        English."""
        with Budgets(self.storage).searches(turn.person).spending():  # Its quota is small too.
            reply = fetch(
                "GET",
                f"{self._settings.wolfram_base_url}/api/v1/llm-api",
                params={"input": query},
                headers={"Authorization": f"Bearer {self._settings.wolfram_app_id}"},
                service="Wolfram|Alpha",
                deadline=turn.deadline,
            )
        if reply.status == 200:
            return reply.text
        if reply.status == 501:  # The body may suggest other queries.
            raise ToolError(f"Wolfram|Alpha did not understand the query. {reply.text[:1000]}")
        if reply.status in (401, 403):
            raise ToolError("Wolfram|Alpha refused the AppID; the owner must check WOLFRAM_APP_ID.")
        raise ToolError(f"Wolfram|Alpha is unavailable (HTTP {reply.status}).")

    def switches(self) -> list[tuple[str, str, bool]]:
        return [("wolfram", "WOLFRAM_APP_ID", is_on(self.bot.settings))]

    @diagnostic("wolfram")
    def _check(self, _: Deadline) -> str:
        if not is_on(self.bot.settings):
            raise SwitchedOffError("Set WOLFRAM_APP_ID.")
        return "An AppID is set. It was not tried, as that costs a query."
