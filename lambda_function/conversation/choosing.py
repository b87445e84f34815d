"""Chooses which tools a model is shown, when more have been added than MAX_TOOLS."""

import re

from lambda_function.core.ranking import scores
from lambda_function.core.turn import Tool, Turn

FOUND_AT_ONCE = 8
FIND_TOOLS = "find_tools"


def find_tools(max_tools: int) -> Tool:
    return Tool(_Finder(max_tools).find_tools, for_code=False, is_work=False)


class _Finder:
    def __init__(self, max_tools: int) -> None:
        self._count = min(FOUND_AT_ONCE, max_tools)

    def find_tools(self, turn: Turn, query: str) -> str:
        """You have more tools than are shown. Find them by English keywords, and then call them."""
        added = [tool for tool in turn.tools.allowed("model").values() if tool.is_added]
        found = _most_relevant(query, added)[: self._count]
        turn.tools.wanted[:0] = [tool.name for tool in found]
        return "\n".join(f"{t.name}: {t.description[:200]}" for t in found) or "None fits."


def shown_tools(turn: Turn, max_tools: int, said: str, used: list[str]) -> list[Tool]:
    """Return the built-in tools, and of the added ones first those asked for, used or matching."""
    tools = turn.tools.allowed("model")
    added = {name: tool for name, tool in tools.items() if tool.is_added}
    if len(added) <= max_tools:
        return [tool for name, tool in tools.items() if name != FIND_TOOLS]
    matching = [tool.name for tool in _most_relevant(said, list(added.values()))]
    ranked = dict.fromkeys([*turn.tools.wanted, *used, *matching, *added])
    chosen = [name for name in ranked if name in added][:max_tools]
    return [tool for name, tool in tools.items() if name in chosen or not tool.is_added]


def _most_relevant(query: str, tools: list[Tool]) -> list[Tool]:
    texts = [f"{re.sub('(?<=[a-z])(?=[A-Z])', ' ', t.name)} {t.description}" for t in tools]
    ranked = sorted(zip(scores(query, texts), tools, strict=True), key=lambda pair: -pair[0])
    return [tool for score, tool in ranked if score > 0]
