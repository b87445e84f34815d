"""Tries a model as a turn would: a tool call with its result, and then a picture."""

import base64
import io
import random
import re

from langchain_core.messages import HumanMessage
from PIL import Image

from lambda_function.conversation.turn import new_agent
from lambda_function.core.errors import BotError
from lambda_function.core.feature import Feature
from lambda_function.core.turn import Tool, Turn
from lambda_function.models.calls import Models
from lambda_function.models.clients import context_tokens
from lambda_function.models.profiles import Endpoint
from lambda_function.models.provider_errors import ModelError
from lambda_function.storage.sessions import Window

TOOL_REQUEST = "What is the number of my locker? Use the tool get_locker_number."
PICTURE_REQUEST = "Name the colours of this picture's three stripes, from the top, in English."
COLOURS = ("red", "green", "blue", "yellow", "black")
STRIPE_PIXELS = 64
SMALL_CONTEXT_TOKENS = 8_192


class _Locker(Feature):
    number = ""

    def tools(self, turn: Turn) -> list[Tool]:
        return [Tool(self.get_locker_number)]

    def get_locker_number(self, turn: Turn) -> str:
        """Look up the number of the user's locker."""
        return f"The locker's number is {self.number}."


def check_model(turn: Turn, endpoint: Endpoint) -> str:
    """Return what works in a turn on `TOOL_REQUEST`, or raise a `BotError` that names the cure."""
    locker, models = _Locker(turn.bot), Models(turn, endpoint)
    locker.number, turn.features = str(random.randrange(100, 1_000)), [locker]
    agent = new_agent(turn, endpoint)
    reply = agent.answer(agent.history(Window()))
    style = models.settings.tool_calling
    if locker.number not in reply or not turn.steps:
        fault = "did not use a tool's result" if turn.steps else "did not call a tool"
        cure = "Set TOOL_CALLING=json, or choose" if style == "native" else "Choose"
        raise BotError(f"{endpoint.model} answers, but {fault}. {cure} another model.")
    sentences = [
        f"{endpoint.model} called a tool and used its result, with TOOL_CALLING={style}"
        f" and MODEL_API={endpoint.profile.api}.",
        _sight(models),
    ]
    if 0 < (tokens := context_tokens(endpoint, turn.deadline)) < SMALL_CONTEXT_TOKENS:
        sentences.append(f"Its context has only {tokens:,} tokens, so it sees little of a chat.")
        sentences.append(ModelError("model_overflow", endpoint).advice("en"))
    if not tokens and endpoint.profile.cuts_silently:
        sentences.append("Its server gave no context size. If it cuts prompts, set CONTEXT_TOKENS.")
    return " ".join(sentences)


def _sight(models: Models) -> str:
    """Ask about a picture that cannot be guessed, since some servers drop one without a word."""
    colours = random.sample(COLOURS, 3)
    url = f"data:image/png;base64,{base64.b64encode(_stripes(colours)).decode()}"
    picture = {"type": "image_url", "image_url": {"url": url}}
    try:
        reply = models.complete(
            [HumanMessage([{"type": "text", "text": PICTURE_REQUEST}, picture])]
        )
    except ModelError as error:
        if error.code != "model_blind":
            return f"Whether it sees pictures is not known. {error}"
        reply = ""
    named = dict.fromkeys(re.findall(rf"\b({'|'.join(COLOURS)})\b", reply.lower()))
    return "It sees pictures." if list(named) == colours else "It does not see pictures."


def _stripes(colours: list[str]) -> bytes:
    """Return a square PNG with a horizontal stripe of each colour."""
    side, png = STRIPE_PIXELS * len(colours), io.BytesIO()
    image = Image.new("RGB", (side, side))
    for number, colour in enumerate(colours):
        image.paste(colour, (0, number * STRIPE_PIXELS, side, side))
    image.save(png, "PNG")
    return png.getvalue()
