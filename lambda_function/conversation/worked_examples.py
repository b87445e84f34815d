"""Example turns for JSON mode. Small models follow these far better than instructions."""

from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage

# The user's words; the tool, its arguments and its result; the reply.
EXAMPLES: list[tuple[str, str, dict[str, Any], str, str]] = [
    ("Hello!", "", {}, "", "Hello! How can I help?"),
    (
        "Is there anything on the floor?",
        "look",
        {"direction": "down"},
        "The head is at pan 0, tilt 90, facing down.",
        "I turned my head down, but I have no camera to see with.",
    ),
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
    ("I like tea.", "", {}, "", "Tea is a fine choice!"),
]
END = "Those were only examples. Our real conversation starts now."


def worked_examples(tools: set[str]) -> list[AnyMessage]:
    messages: list[AnyMessage] = []
    for prompt, tool, arguments, result, reply in EXAMPLES:
        if tool and tool not in tools:
            continue
        messages.append(HumanMessage(prompt))
        if tool:
            call = {"name": tool, "args": arguments, "id": f"example-{len(messages)}"}
            messages += [
                AIMessage("", tool_calls=[call]),
                ToolMessage(result, tool_call_id=call["id"]),
            ]
        messages.append(AIMessage(reply))
    return [*messages, HumanMessage(END), AIMessage("Understood.")]
