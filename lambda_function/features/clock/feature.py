"""The date and time. They are a tool, so that the system prompt never changes."""

from datetime import datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from langchain.tools import tool

from lambda_function.core.errors import ToolError
from lambda_function.tools.runtime import Runtime


@tool
def get_date_time(runtime: Runtime, timezone: str | None = None) -> str:
    """Get the current time, date and weekday. Give an IANA timezone only for another place."""
    now = now_in(timezone or runtime.context.timezone)
    return f"It is {now:%H:%M} on {now:%A, %Y-%m-%d} in {now.tzinfo} (UTC{now:%z})."


def now_in(timezone: str) -> datetime:
    try:
        return datetime.now(ZoneInfo(timezone))
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ToolError("Unknown time zone. Use an IANA name such as Europe/Paris.") from None
