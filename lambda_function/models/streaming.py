"""Shows an answer while it is being written, where the host can stream it."""

import json
import re
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel

from lambda_function.core.text import well_formed, without_thinking
from lambda_function.core.turn import Turn

ANSWER_SO_FAR = re.compile(
    r'"action"\s*:\s*"Final Answer"\s*,\s*"action_input"\s*:\s*"'
    r'((?:[^"\\]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*)'
)


class Watcher(BaseCallbackHandler):
    def __init__(self, turn: Turn) -> None:
        self._turn, self._written = turn, ""

    def on_llm_new_token(self, token: Any, **_: Any) -> None:
        if not token or not isinstance(token, str):
            return
        self._written += token
        turn, text = self._turn, without_thinking(self._written)
        if turn.settings.tool_calling == "json" and text.startswith(("{", "`")):
            match = ANSWER_SO_FAR.search(text)
            text = json.loads(f'"{match[1]}"', strict=False) if match else ""
        if text and turn.outlet.watch:
            turn.outlet.watch({"text": turn.settings.redact(well_formed(text))})


def watched(model: BaseChatModel, turn: Turn) -> BaseChatModel:
    changes = {"streaming": True, "stream_usage": True, "callbacks": [Watcher(turn)]}
    return model.model_copy(update=changes)
