"""Which tools a turn gets. One whose settings are missing is absent."""

from functools import cache
from typing import Any

from langchain.tools import ToolRuntime, tool
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from lambda_function.access import may_move
from lambda_function.tools.clock import get_date_time
from lambda_function.tools.extras import most_relevant
from lambda_function.tools.head import gesture, look, turn_pan_tilt
from lambda_function.tools.memory import forget, recall, remember
from lambda_function.tools.notify import notify
from lambda_function.tools.reminders import cancel_reminder, list_reminders, set_reminder
from lambda_function.tools.search import search
from lambda_function.tools.stocks import get_best_performing, get_stock_change, get_stock_price
from lambda_function.tools.turn import Extra, Turn
from lambda_function.tools.weather import get_weather
from lambda_function.tools.wolfram import wolfram_alpha

FOUND_AT_ONCE = 8


@tool
def find_tools(query: str, runtime: ToolRuntime[Turn]) -> str:
    """You have more tools than are shown. Find them by English keywords, and then call them."""
    turn = runtime.context
    count = min(FOUND_AT_ONCE, turn.settings.max_tools)
    found = most_relevant(query, list(extras_for(turn).values()), count)
    turn.found[:0] = [extra.name for extra in found]
    return "\n".join(f"{extra.name}: {extra.description[:200]}" for extra in found) or "None fits."


HEAD = [look, turn_pan_tilt, gesture]
STOCKS = [get_stock_price, get_stock_change, get_best_performing]
OUTSIDE = [search, get_weather, wolfram_alpha, *STOCKS]
READING = [get_date_time, recall, list_reminders, find_tools, *OUTSIDE]
CHANGING = [remember, forget, set_reminder, cancel_reminder, notify, *HEAD]
BUILT_IN = {each.name: each for each in [*READING, *CHANGING]}
SAFE_TO_RETRY: list[BaseTool | str] = [*OUTSIDE]


def tools_for(turn: Turn) -> list[BaseTool]:
    settings, attended = turn.settings, not turn.message.scheduled
    in_a_channel = settings.line_channel_access_token or settings.slack_bot_token
    groups: list[tuple[object, list[BaseTool]]] = [
        (True, [get_date_time, recall, remember, forget]),
        (settings.serpapi_api_key, [search]),
        (settings.robot_name and may_move(turn.message, settings), HEAD),
        (True, [get_weather, *STOCKS]),
        (settings.wolfram_app_id, [wolfram_alpha]),
        # A routine's answer is sent anyway, and one that set routines would multiply.
        (attended and settings.scheduler_role, [set_reminder, list_reminders, cancel_reminder]),
        (attended and in_a_channel and turn.outlet.push, [notify]),
        (len(extras_for(turn)) > settings.max_tools, [find_tools]),
    ]
    return [each for wanted, group in groups if wanted for each in group]


def extras_for(turn: Turn) -> dict[str, Extra]:
    if turn.extras is None:
        found = []
        if turn.settings.plugins or turn.settings.mcp_servers:
            from lambda_function.tools.plugins import registry

            found += registry.extras(turn, BUILT_IN)
        turn.extras = {extra.name: extra for extra in found}
    return turn.extras


def changes_something(turn: Turn, name: str) -> bool:
    extra = extras_for(turn).get(name)
    return not extra.read_only if extra else any(name == each.name for each in CHANGING)


@cache
def specification(name: str) -> dict[str, Any]:
    """A built-in tool as it goes over the wire. Working that out takes milliseconds each time."""
    return convert_to_openai_tool(BUILT_IN[name])
