"""Which tools a turn gets. One whose settings are missing is absent."""

import json
from functools import cache, partial
from typing import Any

from langchain.tools import tool
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from lambda_function.access import may_move
from lambda_function.core.turn import Extra, Turn
from lambda_function.features.clock.feature import get_date_time
from lambda_function.features.code.built_tools import BuiltTool, BuiltTools
from lambda_function.features.code.feature import create_or_update_tool, run_python
from lambda_function.features.head.feature import gesture, look, turn_pan_tilt
from lambda_function.features.memory.feature import forget, recall, remember
from lambda_function.features.notify.feature import destination, notify
from lambda_function.features.reminders.feature import cancel_reminder, list_reminders, set_reminder
from lambda_function.features.search.feature import search
from lambda_function.features.stocks.feature import (
    get_best_performing,
    get_stock_change,
    get_stock_price,
)
from lambda_function.features.tasks.feature import task_completed
from lambda_function.features.weather.feature import get_weather
from lambda_function.features.wolfram.feature import wolfram_alpha
from lambda_function.tools.extras import most_relevant
from lambda_function.tools.runtime import Runtime
from lambda_function.tools.workshop import install_package, run_shell

FOUND_AT_ONCE = 8


@tool
def find_tools(query: str, runtime: Runtime) -> str:
    """You have more tools than are shown. Find them by English keywords, and then call them."""
    turn = runtime.context
    count = min(FOUND_AT_ONCE, turn.settings.max_tools)
    found = most_relevant(query, list(extras_for(turn).values()), count)
    turn.found[:0] = [extra.name for extra in found]
    return "\n".join(f"{extra.name}: {extra.description[:200]}" for extra in found) or "None fits."


HEAD = [look, turn_pan_tilt, gesture]
STOCKS = [get_stock_price, get_stock_change, get_best_performing]
OUTSIDE = [search, get_weather, wolfram_alpha, *STOCKS]
WORKSHOP = [install_package, run_shell]
ABOUT_TOOLS = [find_tools, run_python, create_or_update_tool, task_completed]
KEEPING = [remember, forget, set_reminder, cancel_reminder, create_or_update_tool]
CHANGING = [*KEEPING, notify, *HEAD, *WORKSHOP]
BUILT_IN = {
    each.name: each
    for each in [get_date_time, recall, list_reminders, *OUTSIDE, *ABOUT_TOOLS, *CHANGING]
}
NOT_FOR_CODE = {each.name for each in [*ABOUT_TOOLS, *WORKSHOP]}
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
        (True, [run_python]),
        (attended and turn.is_owner, [create_or_update_tool]),
        (attended and turn.is_owner and settings.workshop_function, WORKSHOP),
        (turn.task, [task_completed]),
        (len(extras_for(turn)) > settings.max_tools, [find_tools]),
    ]
    return [each for wanted, group in groups if wanted for each in group]


def extras_for(turn: Turn) -> dict[str, Extra]:
    if turn.extras is None:
        built = BuiltTools(turn.settings).all()
        found = [
            # What such a tool changes, it changes through other tools, which answer for it.
            Extra(t.name, t.description, json.loads(t.schema), partial(_run, t), read_only=True)
            for t in built
            if turn.is_owner or (t.shared and not t.in_workshop)
            if turn.settings.workshop_function or not t.in_workshop
        ]
        if turn.settings.plugins or turn.settings.mcp_servers:
            from lambda_function.features.plugins import feature as registry

            found += registry.extras(turn, [*BUILT_IN, *(each.name for each in built)])
        turn.extras = {extra.name: extra for extra in found if extra.name not in BUILT_IN}
    return turn.extras


def _run(built_tool: BuiltTool, turn: Turn, arguments: dict[str, Any]) -> str:
    from lambda_function.features.code import building as built

    return built.call(built_tool, turn, arguments)


def changes_something(turn: Turn, name: str) -> bool:
    extra = extras_for(turn).get(name)
    return not extra.read_only if extra else any(name == each.name for each in CHANGING)


def name_of_change(turn: Turn, name: str, args: dict[str, Any]) -> str:
    """A message that arrives in one place does not make up for one that failed in another."""
    place = destination(turn, args) if name == notify.name else ""
    return f"{name} ({place})" if place else name


@cache
def specification(name: str) -> dict[str, Any]:
    """A built-in tool as it goes over the wire. Working that out takes milliseconds each time."""
    return convert_to_openai_tool(BUILT_IN[name])
