"""Checks the ids and times that a caller of the API chooses."""

import re
from urllib.parse import unquote

from lambda_function.core.bot import Bot
from lambda_function.core.errors import BadRequestError, BotError
from lambda_function.core.gateway import Request, identifier


def session_id_of(request: Request) -> str:
    # An HTTP API decodes the path before we see it, which garbles ids with % ? or # in them.
    path = request.path.removeprefix("/sessions/")
    in_path = unquote(path if request.method == "DELETE" else path.rpartition("/")[0])
    return identifier(request.query.get("session_id", in_path), "session_id")


def time_after(request: Request) -> float:
    after = request.query.get("after") or "0"
    if not re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", after):
        raise BadRequestError("after must be the time of a message, in seconds.")
    return float(after)


def check_writable(bot: Bot, session_id: str, *, from_the_console: bool = False) -> None:
    """Refuse another channel's session. From the console, an owner can type into a robot's room."""
    channel = bot.channel_of(session_id)
    if channel.has_accounts or (channel.is_spoken and not from_the_console):
        message = (
            f"Sessions that start with {channel.name}: can be read and erased, not written to."
        )
        raise BotError(message, code="forbidden", status=403)
