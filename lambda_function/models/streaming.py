"""Passes an answer on while the model is writing it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler

from lambda_function.core.deadline import Deadline
from lambda_function.models.carrying import PIECES, TEXTS
from lambda_function.models.chat_model import ChatModel
from lambda_function.models.thinking import without_thinking

HALF_A_TAG = re.compile(r"<[a-z]*")


@dataclass(frozen=True)
class Viewer:
    """Who is shown the answer so far, while it is written."""

    show: Callable[[str], None]
    unwrap: Callable[[str], str | None]  # Gives the answer in a draft, or None if it is plain text.


class _Listener(BaseCallbackHandler):
    """Passes the answer on, but holds back text that a closing tag may yet show to be reasoning."""

    def __init__(self, viewer: Viewer, deadline: Deadline, may_think: bool) -> None:
        self._viewer, self._deadline = viewer, deadline
        self._written, self._may_be_thinking = "", may_think

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, **_: Any) -> None:
        pieces = chunk.message.additional_kwargs.get(PIECES, [])
        if any(name in piece for piece in pieces for name in TEXTS):
            self._may_be_thinking = False  # The server keeps the reasoning apart.
        if not chunk.text or not self._deadline.seconds_left:
            return
        self._written += chunk.text
        text = without_thinking(self._written)
        if (answer := self._viewer.unwrap(text)) is not None:
            self._viewer.show(answer)
        elif self._may_be_thinking and len(text) == len(self._written.strip()):
            return
        elif not HALF_A_TAG.fullmatch(text):
            self._viewer.show(text)


def streaming(model: ChatModel, viewer: Viewer, deadline: Deadline) -> ChatModel:
    """Return a copy of the model that gives the viewer its answer so far, until the deadline."""
    listener = _Listener(viewer, deadline, model.endpoint.profile.thinks_aloud is not False)
    return model.model_copy(
        update={"streaming": True, "stream_usage": True, "callbacks": [listener]}
    )
