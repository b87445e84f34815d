"""Who may do what. Code asks these questions; the prompt never does."""

from lambda_function.core.messages import Incoming
from lambda_function.core.settings import Settings

CHANNEL_PREFIXES = ("slack:", "line:")


def is_owner(message: Incoming, settings: Settings) -> bool:
    """Outside the channels, a message comes only from a holder of the token or a direct invoker."""
    by_channel = message.session_id.startswith(CHANNEL_PREFIXES)
    return not by_channel or message.author in settings.owner_ids


def is_allowed(message: Incoming, settings: Settings) -> bool:
    listed = message.author in settings.allowed_ids or message.chat in settings.allowed_ids
    return not settings.allowed_ids or listed or is_owner(message, settings)


def may_move(message: Incoming, settings: Settings) -> bool:
    return settings.head_access == "everyone" or is_owner(message, settings)
