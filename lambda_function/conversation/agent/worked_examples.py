"""Example turns for JSON mode. Small models follow these far better than instructions."""

from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage

from lambda_function.conversation.transcript import step_messages
from lambda_function.core.messages import Step

# The user's words; the tool, its arguments and its result; the reply.
Example = tuple[str, str, dict[str, Any], str, str]

EXAMPLES: list[Example] = [
    ("Hello!", "", {}, "", "Hello! How can I help?"),
    ("What is 612 times 47?", "run_python", {"code": "612 * 47"}, "28764", "It is 28764."),
    (
        "Who is the mayor of Exampleton?",
        "search",
        {"query": "mayor of Exampleton"},
        "[1] Town hall\nhttps://example.org/mayor\nThe mayor of Exampleton is A. Sample.",
        "The mayor of Exampleton is A. Sample. https://example.org/mayor",
    ),
    (
        "What day is it today?",
        "get_date_time",
        {},
        "It is 09:00 on Saturday, 2000-01-01 in UTC (UTC+0000).",
        "It is 09:00 on Saturday, 2000-01-01.",
    ),
    # The head comes late: a small model leans towards the tool that it saw last.
    (
        "Turn to the left.",
        "look",
        {"direction": "left"},
        "The head is at pan 90, tilt 0, facing left.",
        "I turned my head to the left.",
    ),
    (
        "Is there anything on the floor?",
        "look",
        {"direction": "down"},
        "The head is at pan 0, tilt 90, facing down.",
        "I turned my head down, but I have no camera to see with.",
    ),
    ("I like tea.", "", {}, "", "Tea is a fine choice!"),
]
TASKS: list[Example] = [
    (
        "Task: Add up the cubes of 1 to 9.",
        "run_python",
        {"code": "print(sum(n ** 3 for n in range(1, 10)))"},
        "2025",
        "The sum is 2025.",
    ),
    (
        "Task: Write the word lamp backwards.",
        "run_python",
        {"code": "print('lamp'[::-1])"},
        "pmal",
        "It is pmal.",
    ),
]
END = "Those were only examples. Our real conversation starts now."


def worked_examples(tools: set[str]) -> list[AnyMessage]:
    in_a_task = "task_completed" in tools
    messages: list[AnyMessage] = []
    for prompt, tool, arguments, result, reply in TASKS if in_a_task else EXAMPLES:
        if tool and tool not in tools:
            continue
        messages.append(HumanMessage(prompt))
        if tool:
            messages += step_messages(Step(tool, arguments, result, ok=True, ms=0))
        if in_a_task:
            messages += step_messages(
                Step("task_completed", {"result": reply}, "Accepted.", True, 0)
            )
        else:
            messages.append(AIMessage(reply))
    return messages if in_a_task else [*messages, HumanMessage(END), AIMessage("Understood.")]
