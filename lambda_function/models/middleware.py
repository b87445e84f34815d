"""The model for an agent, with the middleware that makes every provider behave alike."""

from collections.abc import Callable
from typing import Any

from langchain.agents.middleware import (
    AgentMiddleware,
    ModelFallbackMiddleware,
    ModelRetryMiddleware,
)
from langchain_core.language_models import BaseChatModel

from lambda_function.core.turn import Turn
from lambda_function.models.calls import GuardModel, Models
from lambda_function.models.clients import chat_model
from lambda_function.models.errors import WORTH_A_RETRY, ModelError
from lambda_function.models.json_actions import JsonActions

Layer = AgentMiddleware[Any, Any, Any]

LEAST_SECONDS_FOR_A_RETRY = 3


def model_for_agent(
    models: Models, turn: Turn, show: Callable[[str], None] | None
) -> tuple[BaseChatModel, list[Layer]]:
    """Return the model and its middleware, the outermost first."""

    def worth_a_retry(error: Exception) -> bool:
        in_time = turn.deadline.seconds_left > LEAST_SECONDS_FOR_A_RETRY
        return in_time and isinstance(error, ModelError) and error.code in WORTH_A_RETRY

    settings = models.settings
    if not settings.openai_api_key and not settings.openai_base_url:
        raise ModelError("model_not_configured")
    layers: list[Layer] = []
    if settings.fallback_model:
        layers.append(ModelFallbackMiddleware(chat_model(settings, settings.fallback_model)))
    layers.append(
        ModelRetryMiddleware(retry_on=worth_a_retry, initial_delay=0.5, on_failure="error")
    )
    if settings.tool_calling == "json":
        layers.append(JsonActions(settings.openai_base_url))
    return chat_model(settings, settings.model), [*layers, GuardModel(models, show)]
