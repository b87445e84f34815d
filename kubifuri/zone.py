"""The time zone of the computer that the command runs on."""

from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from tzlocal import get_localzone_name


def this_computers_zone() -> str:
    """Return a name such as Europe/Paris, or "" if it cannot be told. TZ outranks the system."""
    try:
        return ZoneInfo(get_localzone_name() or "").key
    except (ZoneInfoNotFoundError, ValueError):
        return ""
