"""What LINE says is left of the month's pushes, and how many a push to one chat costs."""

from contextlib import suppress
from datetime import datetime
from urllib.parse import quote
from zoneinfo import ZoneInfo

from lambda_function.channels.calling import BEST_EFFORT_SECONDS
from lambda_function.channels.line import LineSettings
from lambda_function.channels.line.messenger import call
from lambda_function.core.bot import Bot
from lambda_function.core.channel import Quota
from lambda_function.core.deadline import Deadline
from lambda_function.core.errors import BotError
from lambda_function.language.phrases import say

ZONE = "Asia/Tokyo"  # LINE's months begin at midnight there.
SHARE_THAT_WARNS = 0.8


def read(settings: LineSettings) -> Quota | None:
    """Return None if the plan has no limit, or LINE does not say."""
    limit = _number(settings, "message/quota", "value")
    used = None if limit is None else _number(settings, "message/quota/consumption", "totalUsage")
    return None if limit is None or used is None else Quota(limit, used, ZONE)


def recipients(settings: LineSettings, chat_id: str) -> int:
    """A push to a group counts once for each person in it."""
    if not (kind := {"C": "group", "R": "room"}.get(chat_id[:1])):
        return 1
    return _number(settings, f"{kind}/{quote(chat_id, safe='')}/members/count", "count") or 1


def warn_if_low(bot: Bot, quota: Quota) -> None:
    """Tell the owners once a month that little is left, and once that nothing is."""
    if quota.used >= SHARE_THAT_WARNS * quota.limit:
        key = "line_quota_low" if quota.used < quota.limit else "line_quota_spent"
        bot.tell_owners(
            f"{key}_{datetime.now(ZoneInfo(ZONE)):%Y%m}",
            lambda language: say(key, language, used=quota.used, limit=quota.limit),
        )


def _number(settings: LineSettings, path: str, field: str) -> int | None:
    with suppress(BotError):
        reply = call(settings, path, Deadline.after(BEST_EFFORT_SECONDS))
        if reply.status == 200 and isinstance(value := reply.json_object().get(field), int):
            return value
    return None
