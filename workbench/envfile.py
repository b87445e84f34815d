"""The user's settings: `.env`, overridden by the environment."""

import difflib
import io
import json
import re
from pathlib import Path

from dotenv.parser import parse_stream

from lambda_function.core import settings
from lambda_function.core.settings import Settings
from workbench.errors import WorkbenchError
from workbench.terminal import note

WORKBENCH_NAMES = ("LOCAL_MODEL", "WORKSHOP", "WORKSHOP_WHEELS")
FROM_THE_STACK = (
    *("SESSION_TABLE", "STATE_TABLE", "ROBOT_TABLE", "QUEUE", "QUEUE_ARN", "DEAD_LETTER_QUEUE"),
    *("SCHEDULER_ROLE", "WORKSHOP_FUNCTION", "WORKSHOP_URL"),
)
NAMES = (*settings.NAMES, *WORKBENCH_NAMES)
MAY_NAME_A_FILE = ("PERSONA", "PREMISES")


def user_settings(path: Path = Path(".env")) -> dict[str, str]:
    """Checked, and with files read in, so that they mean the same wherever the function runs."""
    return checked(read(path) | settings.environment())


def checked(values: dict[str, str]) -> dict[str, str]:
    values = {name: values[name].strip() for name in NAMES if values.get(name, "").strip()}
    Settings.parse(values)
    if values.get("WORKSHOP", "off").lower() not in ("on", "off"):
        raise WorkbenchError("WORKSHOP must be on or off.")
    return values | {n: settings.text_or_file(values[n]) for n in MAY_NAME_A_FILE if n in values}


def read(path: Path) -> dict[str, str]:
    if not path.is_file():
        return {}
    raw = path.read_bytes()
    try:
        text = raw.decode(json.detect_encoding(raw))
    except UnicodeError:
        raise WorkbenchError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    values = {}
    for binding in parse_stream(io.StringIO(text, newline=None)):
        source = binding.original.string
        line = binding.original.line + source[: len(source) - len(source.lstrip())].count("\n")
        if binding.key is None and not binding.error:
            continue
        if not binding.key or binding.value is None or not re.fullmatch(r"[\w.-]+", binding.key):
            # The line is not shown, as it may hold a key.
            raise WorkbenchError(f"{path}, line {line}: write NAME=value, and close any quotes.")
        values[binding.key] = binding.value
        _warn_of_a_typo(binding.key, f"{path}, line {line}")
    return settings.given(values)


def _warn_of_a_typo(name: str, place: str) -> None:
    if name not in (*NAMES, *settings.ALIASES):
        for meant in difflib.get_close_matches(name.upper(), NAMES, n=1, cutoff=0.85):
            note(f"{place}: {name} is not a setting. Did you mean {meant}?", "yellow")
