"""Checks the ids and times that a caller of the API chooses."""

import re
from typing import Any
from urllib.parse import unquote

from lambda_function.core.bot import Bot
from lambda_function.core.errors import BadRequestError, BotError
from lambda_function.core.gateway import Caller, Request, identifier
from lambda_function.core.message import CONSOLE, Sender

RANKS = ("guest", "member", "owner")


def session_id_of(request: Request) -> str:
    # An HTTP API decodes the path before we see it, which garbles ids with % ? or # in them.
    path = request.path.removeprefix("/sessions/")
    in_path = unquote(path if request.method == "DELETE" else path.rpartition("/")[0])
    return request.caller.session(
        identifier(request.query.get("session_id", in_path), "session_id")
    )


def sender_for(
    caller: Caller, session: str, user_id: object, role: Any = None, *, as_the_console: bool = False
) -> Sender:
    """Return who a request speaks for. That never outranks its token, or is another token's person.

    `as_the_console` makes an owner who names nobody the console's person.
    """
    named = "" if user_id is None else identifier(user_id, "user_id")
    if role not in (None, "owner", "member"):
        raise BadRequestError('role must be "owner" or "member".')
    if role and RANKS.index(role) > RANKS.index(caller.role):
        raise BotError(f"This token is a {caller.role}'s.", code="forbidden", status=403)
    if caller.user_id and named not in ("", caller.user_id):
        raise BotError("This token is another user_id's.", code="forbidden", status=403)
    if caller.role == "owner" and not caller.user_id:
        account = f"api:{named}" if named else CONSOLE if as_the_console else ""
    else:
        role = role or caller.role
        account = caller.account + (f"/{named}" if named and not caller.user_id else "")
    return Sender(session_id=caller.session(session), account=account, stated_role=role)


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
