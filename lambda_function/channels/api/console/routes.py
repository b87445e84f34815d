"""What the console needs beside the API."""

import base64
from functools import partial

from lambda_function.channels.api.console import page
from lambda_function.channels.api.console.conversations import Conversations
from lambda_function.channels.api.ids import session_id_of
from lambda_function.channels.api.overview import view_of
from lambda_function.core.bot import Bot
from lambda_function.core.component import Route
from lambda_function.core.errors import BadRequestError, TooLargeError
from lambda_function.core.gateway import Request, Response, identifier, respond
from lambda_function.core.text import well_formed
from lambda_function.storage.collection import Storage
from lambda_function.storage.pictures import Pictures

MAX_MARKDOWN_CHARACTERS = 100_000


def console_routes(bot: Bot, storage: Storage) -> list[Route]:
    conversations = Conversations(storage)
    return [
        Route("GET", "/", page.serve, needs_token=False),
        Route("GET", page.FILE, page.serve, needs_token=False),
        Route("GET", "/console/conversations", conversations.index),
        Route("GET", "/console/changes", conversations.changes),
        Route("GET", "/console/state", conversations.state),
        Route("GET", "/console/picture", partial(_picture, storage)),
        Route("POST", "/console/markdown", _markdown),
        Route("POST", "/console/remove", partial(_remove, bot, storage)),
    ]


def _picture(storage: Storage, request: Request) -> Response:
    name = identifier(request.query.get("name"), "name")
    jpeg = Pictures(storage, session_id_of(request)).get(name)
    return respond({"base64": jpeg and base64.b64encode(jpeg).decode()})


def _markdown(request: Request) -> Response:
    from lambda_function.channels.api.console.markdown import tree  # No turn needs the parser.

    texts = request.json_object().get("texts")
    if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
        raise BadRequestError("texts must be a list of strings.")
    if sum(map(len, texts)) > MAX_MARKDOWN_CHARACTERS:
        raise TooLargeError(f"Send at most {MAX_MARKDOWN_CHARACTERS:,} characters at once.")
    return respond({"trees": [tree(well_formed(text)) for text in texts]})


def _remove(bot: Bot, storage: Storage, request: Request) -> Response:
    """Remove an item of the overview. One that has gone already is no error."""
    fields = request.json_object()
    session_id, item = identifier(fields.get("session_id"), "session_id"), fields.get("item")
    removers = {name: each for feature in bot.features for name, each in feature.removers().items()}
    if not (remove := removers.get(str(fields.get("from")))) or not isinstance(item, str):
        raise BadRequestError(f"Name an item, and what it is from: {' or '.join(removers)}.")
    remove(view_of(bot, storage, session_id, in_console=True), item)
    return respond({})
