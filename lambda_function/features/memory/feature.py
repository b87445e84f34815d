"""Searching the conversation, and keeping facts about the person."""

from typing import Annotated

from langchain.tools import tool
from pydantic import Field

from lambda_function.core.turn import MAX_RESULT_CHARACTERS
from lambda_function.features.memory.facts import MAX_CHARACTERS, Facts
from lambda_function.features.memory.passages import best, passages
from lambda_function.storage.sessions import Session
from lambda_function.tools.runtime import Runtime

Sentence = Annotated[str, Field(min_length=1, max_length=MAX_CHARACTERS)]


@tool
def recall(query: str, runtime: Runtime) -> str:
    """Search all of this conversation, old parts too. Use the words that were probably said."""
    turn = runtime.context
    log = Session(turn.settings, turn.message.session_id).read()
    said = passages([entry for _, batch in log for entry in batch], turn.settings.timezone)
    # A small model could not take in more than it has room for.
    room = min(MAX_RESULT_CHARACTERS, turn.settings.window_bytes // 4)
    return best(query, said, room) or "Nothing like that was said. Try other words."


@tool
def remember(fact: Sentence, runtime: Runtime, replaces: str | None = None) -> str:
    """Keep a lasting fact about the user as "topic: value". It replaces one of the same topic."""
    turn = runtime.context
    text = turn.settings.redact(" ".join(fact.split()))
    replaced = Facts(turn.message, turn.settings).remember(text, replaces or "")
    return " ".join(["Remembered.", *(f'It replaces "{old.text}".' for old in replaced)])


@tool
def forget(fact: Sentence, runtime: Runtime) -> str:
    """Drop a fact that you keep about the user."""
    turn = runtime.context
    return f'Forgot "{Facts(turn.message, turn.settings).forget(fact).text}".'
