"""Which tools a turn gets. One whose settings are missing is absent."""

from langchain_core.tools import BaseTool

from lambda_function.access import may_move
from lambda_function.tools.clock import get_date_time
from lambda_function.tools.head import gesture, look, turn_pan_tilt
from lambda_function.tools.memory import forget, recall, remember
from lambda_function.tools.search import search
from lambda_function.tools.turn import Turn

HEAD_TOOLS = [look, turn_pan_tilt, gesture]
SAFE_TO_RETRY: list[BaseTool | str] = [search]


def tools_for(turn: Turn) -> list[BaseTool]:
    tools = [get_date_time, recall, remember, forget]
    if turn.settings.serpapi_api_key:
        tools.append(search)
    if turn.settings.robot_name and may_move(turn.message, turn.settings):
        tools += HEAD_TOOLS
    return tools
