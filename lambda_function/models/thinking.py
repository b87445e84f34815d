"""Finds the reasoning that some servers leave in an answer's text."""

import re

from lambda_function.core.text import well_formed

TAG = "think|thinking|thought|reasoning"
BLOCKS = re.compile(rf"(?is)(?:\s*<({TAG})>.*?(?:</\1>|\Z))+")
CODE_OR_TAG = re.compile(rf"(?is)```.*?```|`[^`\n]+`|<(/?)(?:{TAG})>")
END_OF_A_THOUGHT = re.compile(r"""(?:\A|[.!?。！？…]["')」）]?|[^\s:：]\s*\n)\s*\Z""")


def without_thinking(text: str) -> str:
    """Return the answer that follows the reasoning. Text about the tags stays whole."""
    text = well_formed(text).strip()
    text = text[end_of_untagged_thinking(text) :]
    return text[blocks.end() if (blocks := BLOCKS.match(text)) else 0 :].strip()


def end_of_untagged_thinking(text: str) -> int:
    """Return where reasoning ends whose opening tag the server put into the prompt, or 0."""
    for found in CODE_OR_TAG.finditer(text):
        if found[1] == "":  # An opening tag, so the next closing one is its pair.
            break
        before, after = text[: found.start()], text[found.end() :]
        ends_a_line = after.startswith("\n") and after.strip() and before[-1:] != " "
        if found[1] and (END_OF_A_THOUGHT.search(before[-200:]) or ends_a_line):
            return found.end()
    return 0
