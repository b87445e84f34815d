"""The time in a zone that a model has named."""

from datetime import datetime
from zoneinfo import ZoneInfo

from lambda_function.core import parsers
from lambda_function.core.errors import ToolError


def now_in(timezone: str) -> datetime:
    try:
        return datetime.now(ZoneInfo(parsers.timezone(timezone)))
    except ValueError:
        raise ToolError("Unknown time zone. Use an IANA name such as Europe/Paris.") from None
