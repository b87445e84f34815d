"""Runs the libraries' share of a turn once, in memory, since their first run is the slow one."""

from langchain.agents import create_agent
from langchain_core.messages import HumanMessage

from lambda_function.conversation.transcript import step_messages
from lambda_function.core.messages import Step
from lambda_function.core.phrases import catalogue
from lambda_function.services import clients
from lambda_function.tools.catalogue import BUILT_IN, specification

COMPLETION = {
    "choices": [{"message": {"role": "assistant", "content": "Hello."}, "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
}


def rehearse() -> None:
    catalogue()
    model = clients.model_that_answers(COMPLETION)
    messages = [HumanMessage("Hello"), *step_messages(Step("look", {}, "", ok=True, ms=0))]
    agent = create_agent(model, [*map(specification, BUILT_IN)], system_prompt="Answer.")
    agent.invoke({"messages": [*messages]})
