"""Example turns for JSON mode. Small models follow these far better than instructions."""

from collections.abc import Iterable

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage

from lambda_function.core.turn import Example, Tool
from lambda_function.models.messages import step_messages

FIRST = Example("Hello!", [], "Hello! How can I help?")
LAST = [
    Example("I like tea.", [], "Tea is a fine choice!"),
    Example("Those were only examples. Our real conversation starts now.", [], "Understood."),
]


def worked_examples(tools: Iterable[Tool], *, in_a_task: bool) -> list[AnyMessage]:
    # Tools that change something come late: a small model leans towards what it saw last.
    ordered = sorted(tools, key=lambda tool: not tool.changes)[::-1]
    examples = [FIRST, *(example for tool in ordered for example in tool.examples), *LAST]
    messages: list[AnyMessage] = []
    for example in examples:
        if bool(example.reply) != in_a_task:
            messages.append(HumanMessage(example.prompt))
            messages += [message for step in example.steps for message in step_messages(step)]
            messages += [AIMessage(example.reply)] if example.reply else []
    return messages


def has_copied(answer: AIMessage, tools: Iterable[Tool], messages: list[AnyMessage]) -> bool:
    """Return whether an answer or a call has a fact that only an example has told."""
    written, real = f"{answer.text} {answer.tool_calls}", " ".join(each.text for each in messages)
    facts = (fact for tool in tools for example in tool.examples for fact in example.made_up)
    return any(fact in written and fact not in real for fact in facts)
