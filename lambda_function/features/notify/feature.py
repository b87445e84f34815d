"""Sending a message. The model chooses between two people, and never gives an address."""

from typing import Annotated, Any, Literal

from langchain.tools import tool
from pydantic import Field

from lambda_function.access import CHANNEL_PREFIXES
from lambda_function.core.errors import ToolError
from lambda_function.core.phrases import say
from lambda_function.core.text import digest
from lambda_function.core.turn import Turn
from lambda_function.storage import budgets
from lambda_function.tools.effects import once
from lambda_function.tools.runtime import Runtime


@tool
def notify(
    text: Annotated[str, Field(min_length=1, max_length=4_000)],
    runtime: Runtime,
    to: Literal["me", "owner"] = "me",
    channel: Literal["line", "slack"] | None = None,
) -> str:
    """Send a separate message now, to the user ("me") or the bot's owner, on LINE or Slack."""
    turn = runtime.context
    chat, push = _recipient(turn, to, channel), turn.outlet.push
    assert push
    if to == "owner" and not turn.is_owner:
        who = f"{turn.message.author_name} {turn.message.author}".strip()
        text = f"{say('message_from', turn.language, who=who)}\n\n{text}"
    if digest(chat, text) in turn.pushed:
        return "This message has been sent already."

    def send(key: str) -> str:
        budgets.pushes(turn.message, turn.settings).reserve(1)
        push(chat, turn.settings.redact(text), key, turn.deadline)
        return "Sent."

    result = once(turn, "push", f"{chat} {text}", send)
    turn.pushed.add(digest(chat, text))
    return result


def destination(turn: Turn, args: dict[str, Any]) -> str:
    """Where a call was aimed, in a word or two. Empty if its arguments name no place."""
    to, channel = args.get("to") or "me", args.get("channel")
    try:
        chat = _recipient(turn, to, channel)
    except ToolError:
        if channel in ("line", "slack"):
            return str(channel)
        return "owner" if to == "owner" else ""
    service = chat.partition(":")[0] if chat.startswith(CHANNEL_PREFIXES) else "here"
    return f"{service}, owner" if to == "owner" and not turn.is_owner else service


def _recipient(turn: Turn, to: str, channel: str | None) -> str:
    settings, here = turn.settings, turn.message.session_id
    if to == "me" and (not channel or here.startswith(f"{channel}:")):
        return here
    if to == "me" and not turn.is_owner:
        raise ToolError("This person can be sent a message only in this chat.")
    tokens = {"line": settings.line_channel_access_token, "slack": settings.slack_bot_token}
    ready = tuple(f"{name}:" for name in tokens if tokens[name] and channel in (None, name))
    owners = [owner for owner in settings.owner_ids if owner.startswith(ready)]
    if not owners:
        raise ToolError("Not sent: that channel is not set up, or OWNER_IDS has no id on it.")
    return turn.message.author if turn.message.author in owners else owners[0]
