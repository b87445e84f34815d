"""Chooses the agent for TOOL_CALLING, and loads LangChain only then."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from lambda_function.coldstart.imports import importing_the_agent
from lambda_function.core.feature import Feature
from lambda_function.core.turn import Turn
from lambda_function.models import ModelSettings
from lambda_function.storage.collection import Storage

if TYPE_CHECKING:
    from lambda_function.conversation.agent.loop import Agent
    from lambda_function.models.profiles import Endpoint


def new_agent(
    turn: Turn, features: Sequence[Feature], storage: Storage, only: "Endpoint | None" = None
) -> "Agent":
    """Return the agent for a turn. With `only`, no other model is asked."""
    with importing_the_agent():  # Most of a cold start; commands and reflexes skip it.
        kind = _agent_class(storage.settings.of(ModelSettings).tool_calling)
    return kind(turn, features, storage, only)


def _agent_class(mode: str) -> "type[Agent]":
    if mode == "native":
        from lambda_function.conversation.agent.loop import Agent

        return Agent
    from lambda_function.conversation.small_model.agents import GuidedAgent, JsonAgent

    return GuidedAgent if mode == "guided" else JsonAgent
