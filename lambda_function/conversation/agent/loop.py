"""Builds the LangChain agent for one invocation, and runs it."""

from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    ModelCallLimitMiddleware,
    ModelFallbackMiddleware,
    ModelRetryMiddleware,
    ToolCallLimitMiddleware,
    ToolErrorMiddleware,
    ToolRetryMiddleware,
)
from langchain.agents.middleware.model_call_limit import ModelCallLimitExceededError
from langchain.agents.middleware.tool_call_limit import ToolCallLimitExceededError
from langchain_core.messages import AnyMessage

from lambda_function.conversation.agent.prompt import chat_prompt
from lambda_function.conversation.agent.tool_calls import RecordSteps, explain_failure
from lambda_function.conversation.agent.toolbox import Toolbox
from lambda_function.conversation.outcomes import account_of, truthful
from lambda_function.core.errors import UnreachableError
from lambda_function.core.turn import Turn
from lambda_function.features.code.writing import CodeWriter
from lambda_function.models.calls import WORTH_A_RETRY, GuardModel, ModelError
from lambda_function.models.json_actions import JsonActions
from lambda_function.services import clients
from lambda_function.storage.entries import Entry
from lambda_function.tools.catalogue import SAFE_TO_RETRY

Layer = AgentMiddleware[Any, Any, Any]

MAX_MODEL_CALLS = 8
MAX_TOOL_CALLS = 12
LEAST_SECONDS_FOR_A_RETRY = 3


def ask(turn: Turn, window: list[Entry], summary: str = "") -> str:
    """The reply to the turn's message. Steps and usage gather on `turn`."""
    reply = run(turn, *chat_prompt(turn, window, summary), MAX_MODEL_CALLS)
    return account_of(turn, "too_many_steps") if reply is None else truthful(turn, reply)


def run(
    turn: Turn, system: str, messages: list[AnyMessage], model_calls: int, *outer: Layer
) -> str | None:
    """The model's answer in words, or None if it was still calling tools at the limit."""
    settings = turn.settings
    if not settings.openai_api_key and not settings.openai_base_url:
        raise ModelError("model_not_configured")
    agent = create_agent(
        clients.chat_model(settings, settings.model),
        tools=[],  # `Toolbox` brings them, for less, and those that are built during the turn.
        system_prompt=system,
        middleware=[*outer, *_middleware(turn, model_calls)],
        context_schema=Turn,
    )
    try:
        # One tool at a time, so that "right, then left" ends on the left.
        state = agent.invoke({"messages": [*messages]}, {"max_concurrency": 1}, context=turn)
    except (ModelCallLimitExceededError, ToolCallLimitExceededError):
        return None
    return str(state["messages"][-1].text)


def _middleware(turn: Turn, model_calls: int) -> list[Layer]:
    """The outermost comes first."""

    def worth_a_retry(error: Exception) -> bool:
        in_time = turn.deadline.seconds_left > LEAST_SECONDS_FOR_A_RETRY
        return in_time and isinstance(error, ModelError) and error.code in WORTH_A_RETRY

    settings = turn.settings
    layers: list[Layer] = [
        ModelCallLimitMiddleware(run_limit=model_calls, exit_behavior="error"),
        ToolCallLimitMiddleware(run_limit=MAX_TOOL_CALLS, exit_behavior="error"),
        *([CodeWriter()] if settings.code_model else []),
        RecordSteps(),
        ToolErrorMiddleware(explain_failure),
        ToolRetryMiddleware(
            tools=SAFE_TO_RETRY,
            retry_on=(UnreachableError,),
            max_retries=1,
            initial_delay=0.1,
            on_failure="error",
        ),
        Toolbox(),
    ]
    if settings.fallback_model:
        layers.append(
            ModelFallbackMiddleware(clients.chat_model(settings, settings.fallback_model))
        )
    layers.append(
        ModelRetryMiddleware(retry_on=worth_a_retry, initial_delay=0.5, on_failure="error")
    )
    if settings.tool_calling == "json":
        layers.append(JsonActions())
    return [*layers, GuardModel()]
