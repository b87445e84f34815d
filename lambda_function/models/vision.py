"""Puts pictures into words for a chat model that cannot see, by way of VISION_MODEL."""

import base64
import threading

from cachetools import LRUCache, cached
from langchain_core.messages import AnyMessage

from lambda_function.core.parts import Quote
from lambda_function.core.text import digest
from lambda_function.core.turn import Turn
from lambda_function.models.calls import Models
from lambda_function.models.messages import REQUEST, without_pictures
from lambda_function.models.provider_errors import ModelError

KEPT_DESCRIPTIONS = 100
QUESTION_CHARACTERS = 500


def in_words(models: Models, turn: Turn, messages: list[AnyMessage]) -> list[AnyMessage]:
    """Describe the pictures of the newest message that has any, and leave earlier ones out."""
    newest = next((each for each in reversed(messages) if _pictures(each)), None)
    return [_described(models, turn, m) if m is newest else without_pictures(m) for m in messages]


def _described(models: Models, turn: Turn, message: AnyMessage) -> AnyMessage:
    try:
        texts = [_description(models, turn, url) for url in _pictures(message)]
    except ModelError:
        if message.id == REQUEST and any(not e.is_background for e in turn.message.pictures):
            raise
        return without_pictures(message)
    quotes = (Quote(f"What picture {n} shows", text).as_shown() for n, text in enumerate(texts, 1))
    return message.model_copy(update={"content": "\n".join([*quotes, message.text])})


# A picture is shown for several turns. Only whoever has the picture can find its words here.
@cached(
    LRUCache(KEPT_DESCRIPTIONS),
    key=lambda _, turn, url: digest(turn.message.chat.session_id, url),
    lock=threading.Lock(),
)
def _description(models: Models, turn: Turn, url: str) -> str:
    text = turn.message.text
    # A small vision model only repeats a question that is not in English.
    question = text[:QUESTION_CHARACTERS] if text.isascii() else ""
    return models.describe(turn, base64.b64decode(url.partition(",")[2]), question)


def _pictures(message: AnyMessage) -> list[str]:
    blocks = message.content if isinstance(message.content, list) else []
    return [b["image_url"]["url"] for b in blocks if isinstance(b, dict) and "image_url" in b]
