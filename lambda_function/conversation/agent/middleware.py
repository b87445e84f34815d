"""The model for an agent, with the middleware that makes every provider behave alike."""

from collections.abc import Callable
from typing import Any

from langchain.agents.middleware import (
    AgentMiddleware,
    ModelFallbackMiddleware,
    ModelRetryMiddleware,
)
from langchain_core.language_models import BaseChatModel

from lambda_function.conversation.small_model.json_actions import JsonActions
from lambda_function.conversation.small_model.short_actions import ShortActions
from lambda_function.core.turn import Turn
from lambda_function.models.calls import Models
from lambda_function.models.clients import chat_model
from lambda_function.models.errors import WORTH_A_RETRY, ModelError
from lambda_function.models.guard import GuardModel

Layer = AgentMiddleware[Any, Any, Any]


def model_for_agent(
    models: Models, turn: Turn, show: Callable[[str], None] | None
) -> tuple[BaseChatModel, list[Layer]]:
    """Return the model and its middleware, the outermost first."""
    settings, guard = models.settings, GuardModel(models, turn, show)

    def worth_a_retry(error: Exception) -> bool:
        if not isinstance(error, ModelError) or error.code not in WORTH_A_RETRY:
            return False
        return guard.can_wait(error.endpoint, error.retry_after_seconds)

    if not settings.openai_api_key and not settings.openai_base_url:
        raise ModelError("model_not_configured")
    layers: list[Layer] = []
    if models.fallback:
        layers.append(ModelFallbackMiddleware(chat_model(models.fallback)))
    layers.append(
        ModelRetryMiddleware(retry_on=worth_a_retry, initial_delay=0.5, on_failure="error")
    )
    if settings.tool_calling == "guided" and not turn.task_id:
        layers.append(ShortActions())
    elif settings.tool_calling != "native":
        layers.append(JsonActions())
    return chat_model(models.main), [*layers, guard]
