"""Wolfram|Alpha, by its LLM API."""

from typing import Annotated

from langchain.tools import tool
from pydantic import Field

from lambda_function.core.errors import ToolError
from lambda_function.storage import budgets
from lambda_function.tools.runtime import Runtime


@tool
def wolfram_alpha(query: Annotated[str, Field(min_length=1)], runtime: Runtime) -> str:
    """Ask Wolfram|Alpha about mathematics, science, units or data. Write the query in English."""
    from lambda_function.services.http import fetch

    turn = runtime.context
    budgets.searches(turn.message, turn.settings).reserve(1)  # Its free quota is small too.
    reply = fetch(
        "GET",
        f"{turn.settings.wolfram_base_url}/api/v1/llm-api",
        params={"input": query},
        headers={"Authorization": f"Bearer {turn.settings.wolfram_app_id}"},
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
