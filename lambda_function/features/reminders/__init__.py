"""Reminders, timers, alarms and routines."""

import re
from dataclasses import dataclass

from lambda_function.core.settings import setting


def _country(raw: str) -> str:
    if not re.fullmatch("[A-Z]{2}(-[A-Z0-9]{1,3})?", raw := raw.upper()):
        raise ValueError("must be a country's code such as JP, or with its region, as GB-SCT")
    return raw


@dataclass(frozen=True)
class ReminderSettings:
    holidays: str = setting(parse=_country)


SETTINGS = ReminderSettings
