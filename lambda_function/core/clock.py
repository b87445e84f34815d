"""Time zones, as a model or a person has named them."""

from datetime import datetime
from zoneinfo import ZoneInfo, available_timezones

from lambda_function.core import parsers
from lambda_function.core.errors import ToolError

# Only these are cities. US/Pacific and Etc/GMT+1 are not what they seem.
AREAS = ("Africa/", "America/", "Asia/", "Australia/", "Europe/", "Pacific/")


def city_of(zone: str) -> str:
    return zone.rpartition("/")[2].replace("_", " ")


def zones_of(city: str) -> list[str]:
    ending = "/" + city.lower().replace(" ", "_")
    return [z for z in available_timezones() if z.lower().endswith(ending) and z.startswith(AREAS)]


def now_in(timezone: str) -> datetime:
    try:
        return datetime.now(ZoneInfo(parsers.timezone(timezone)))
    except ValueError:
        raise ToolError("Unknown time zone. Use an IANA name such as Europe/Paris.") from None
