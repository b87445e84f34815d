"""Chooses which tools a model is shown, when those that were added are too many or too large."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from lambda_function.core.schemas import schema_of
from lambda_function.core.text import json_bytes
from lambda_function.core.turn import Tool, Turn
from lambda_function.language.ranking import scores

FOUND_AT_ONCE = 8
FIND_TOOLS = "find_tools"
MAX_HINTS = 20


@dataclass(frozen=True)
class Hint:
    """What a person has said, or else the name of a tool that was used."""

    said: str = ""
    used: str = ""


def find_tools(max_tools: int) -> Tool:
    return Tool(_Finder(max_tools).find_tools, for_code=False, is_work=False, is_choosable=False)


class _Finder:
    def __init__(self, max_tools: int) -> None:
        self._count = min(FOUND_AT_ONCE, max_tools)

    def find_tools(self, turn: Turn, query: str) -> str:
        """You have more tools than are shown. Find them by English keywords, and then call them."""
        added = [tool for tool in turn.tools.allowed("model").values() if tool.is_dynamic]
        found = _most_relevant(query, added)[: self._count]
        turn.tools.wanted[:0] = [tool.name for tool in found]
        return "\n".join(f"{t.name}: {t.description[:200]}" for t in found) or "None fits."


def shown_tools(turn: Turn, max_tools: int, max_bytes: int, hints: list[Hint]) -> list[Tool]:
    """Return the built-in tools, and then the added ones that fit. The newest hint comes first.

    Tools begin a prompt, so any change in them spoils a provider's cache. They keep their order,
    and a message that points to no tool leaves the choice as it was.
    """
    tools = turn.tools.allowed("model")
    built_in = [tool for tool in tools.values() if not tool.is_dynamic]
    added = {name: tool for name, tool in tools.items() if tool.is_dynamic}
    if len(added) <= max_tools and added_bytes(added.values()) <= max_bytes:
        return [tool for tool in [*built_in, *added.values()] if tool.name != FIND_TOOLS]
    chosen: set[str] = set()
    for name in _ranked(turn, added, hints):
        if name in added and name not in chosen:
            size = added_bytes([added[name]])
            # However large the tool that the model has looked for is, it must be able to call it.
            if size <= max_bytes or (not chosen and name in turn.tools.wanted):
                chosen.add(name)
                max_bytes -= size
        if len(chosen) == max_tools:
            break
    return [*built_in, *(tool for name, tool in added.items() if name in chosen)]


def added_bytes(tools: Iterable[Tool]) -> int:
    return sum(json_bytes([t.name, t.description, schema_of(t)]) for t in tools if t.is_dynamic)


def _ranked(turn: Turn, added: dict[str, Tool], hints: list[Hint]) -> Iterator[str]:
    yield from turn.tools.wanted
    for hint in hints[:MAX_HINTS]:
        matching = _most_relevant(hint.said, [*added.values()]) if hint.said else []
        yield from [hint.used, *(tool.name for tool in matching)]
    yield from added


def _most_relevant(query: str, tools: list[Tool]) -> list[Tool]:
    texts = [f"{re.sub('(?<=[a-z])(?=[A-Z])', ' ', t.name)} {t.description}" for t in tools]
    ranked = sorted(zip(scores(query, texts), tools, strict=True), key=lambda pair: -pair[0])
    return [tool for score, tool in ranked if score > 0]
