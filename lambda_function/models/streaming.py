"""Passes an answer on while the model is writing it."""

import json
import re
from collections.abc import Callable
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel

from lambda_function.core.deadline import Deadline
from lambda_function.models.messages import without_thinking

ANSWER_SO_FAR = re.compile(
    r'"action"\s*:\s*"Final Answer"\s*,\s*"action_input"\s*:\s*"'
    r'((?:[^"\\]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*)'
)


class _Listener(BaseCallbackHandler):
    def __init__(self, show: Callable[[str], None], deadline: Deadline, is_json: bool) -> None:
        self._show, self._deadline, self._is_json, self._written = show, deadline, is_json, ""

    def on_llm_new_token(self, token: Any, **_: Any) -> None:
        if not token or not isinstance(token, str) or not self._deadline.seconds_left:
            return
        self._written += token
        text = without_thinking(self._written)
        if self._is_json and text.startswith(("{", "`")):
            match = ANSWER_SO_FAR.search(text)
            text = json.loads(f'"{match[1]}"', strict=False) if match else ""
        self._show(text)


def streaming(
    model: BaseChatModel, show: Callable[[str], None], deadline: Deadline, is_json: bool
) -> BaseChatModel:
    """Return a copy of the model that gives `show` its answer so far, until the deadline."""
    listener = _Listener(show, deadline, is_json)
    return model.model_copy(
        update={"streaming": True, "stream_usage": True, "callbacks": [listener]}
    )
