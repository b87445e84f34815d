"""The user's settings: `.env`, overridden by the environment."""

import difflib
import io
import os
import re
from pathlib import Path

from dotenv.parser import parse_stream

from device.errors import DeviceError
from device.text import decode
from kubifuri.errors import CommandError
from kubifuri.terminal import note
from lambda_function.app import parse_settings, setting_groups
from lambda_function.core import settings
from lambda_function.core.text import to_json
from lambda_function.features.plugins import sources
from lambda_function.models.profiles import providers

COMMAND_NAMES = (
    "LOCAL_MODEL",
    "WORKSHOP",
    "WORKSHOP_WHEELS",
    "SLACK_APP_TOKEN",
    "VOICE_CONFIG",
    "ROBOT_TOOLS",
)
FROM_THE_STACK = (
    *("SESSION_TABLE", "STATE_TABLE", "ROBOT_TABLE", "QUEUE", "QUEUE_ARN", "DEAD_LETTER_QUEUE"),
    *("TIMER_QUEUE", "MEDIA_BUCKET", "DEFAULT_TIMEZONE"),
    *("SCHEDULER_ROLE", "SCHEDULE_GROUP", "WORKSHOP_FUNCTION", "WORKSHOP_URL"),
)
NAMES = (*settings.names(setting_groups()), *COMMAND_NAMES)
# Beside the settings, for a local function, which reads it each turn.
PERSONA_FILE = "persona file"
MAY_NAME_A_FILE = ("PERSONA", "PREMISES", "SENTENCES")
OTHER_PROGRAMS_NAMES = {
    "OPENAI_API_BASE": "OPENAI_BASE_URL",
    "OPENAI_MODEL": "MODEL",
    "OPENAI_MODEL_NAME": "MODEL",
    "MODEL_NAME": "MODEL",
    "MAX_TOKENS": "MAX_REPLY_TOKENS",
    "SERPAPI_KEY": "SERPAPI_API_KEY",
    "WOLFRAM_ALPHA_APPID": "WOLFRAM_APP_ID",
    "TZ": "TIMEZONE",
}


def user_settings(path: Path = Path(".env")) -> dict[str, str]:
    """Checked, and with files read in, so that they mean the same wherever the function runs."""
    return checked(read(path) | settings.environment())


def checked(values: dict[str, str]) -> dict[str, str]:
    values = {name: values[name].strip() for name in NAMES if values.get(name, "").strip()}
    if own := parse_settings(values).sentences:
        from lambda_function.language.sentence_files import check

        check(own)
    if file := values.get("VOICE_CONFIG"):
        from kubifuri.voice.engines import senses_in

        try:
            senses_in(file)
        except DeviceError as error:
            raise CommandError(f"VOICE_CONFIG: {error}") from None
    if values.get("WORKSHOP", "off").lower() not in ("on", "off"):
        raise CommandError("WORKSHOP must be on or off.")
    if ".json" in values.get("MCP_SERVERS", ""):  # Its keys belong in the secret, not in an image.
        values["MCP_SERVERS"] = to_json(sources.as_json(values["MCP_SERVERS"]))
    if os.path.isfile(persona := os.path.expanduser(values.get("PERSONA", ""))):
        values[PERSONA_FILE] = os.path.abspath(persona)
    return values | {n: settings.text_or_file(values[n]) for n in MAY_NAME_A_FILE if n in values}


def read(path: Path) -> dict[str, str]:
    if not path.is_file():
        return {}
    try:
        text = decode(path.read_bytes())
    except UnicodeError:
        raise CommandError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    values = {}
    for binding in parse_stream(io.StringIO(text, newline=None)):
        source = binding.original.string
        line = binding.original.line + source[: len(source) - len(source.lstrip())].count("\n")
        if binding.key is None and not binding.error:
            continue
        if not binding.key or binding.value is None or not re.fullmatch(r"[\w.-]+", binding.key):
            # The line is not shown, as it may hold a key.
            raise CommandError(f"{path}, line {line}: write NAME=value, and close any quotes.")
        place = f"{path}, line {line}"
        values[binding.key] = _whole_value(binding.key, binding.value, source, place)
        if binding.value and binding.key not in (*NAMES, *settings.ALIASES):
            note(f"{place}: {binding.key} is not a setting. {_instead(binding.key)}", "yellow")
    return settings.given(values)


def _whole_value(name: str, value: str, source: str, place: str) -> str:
    """Return a line's value. A `#` after a space starts a comment, but not in "robot #1"."""
    written = source.partition("=")[2].strip()
    if name not in NAMES or written == value or written[:1] in "'\"":
        return value
    after = written.removeprefix(value).lstrip()[1:2]
    is_glued, is_prose = bool(after.strip()), " " in value
    if name == "PERSONA" and after.isdigit():
        return written
    if is_glued or (name in MAY_NAME_A_FILE and is_prose):
        note(
            f"{place}: {name} ends before the #. If that is no comment, quote the value.", "yellow"
        )
    return value


def _instead(name: str) -> str:
    """Return what to write in place of a name that we do not read."""
    name = name.upper()
    for provider in providers().values():
        if name in provider.get("names", []):
            key = "" if "localhost" in provider["url"] else ", the key as OPENAI_API_KEY,"
            return f"Write OPENAI_BASE_URL={provider['url']}{key} and the model's name as MODEL."
    close = difflib.get_close_matches(name, NAMES, n=1, cutoff=0.85)
    if meant := OTHER_PROGRAMS_NAMES.get(name) or next(iter(close), ""):
        return f"Did you mean {meant}?"
    if name.startswith(("AWS_", "HF_")) or name.endswith("_PROXY"):
        return "Export it in your shell instead."
    if name.endswith("_API_KEY"):
        return "A model's key goes into OPENAI_API_KEY, and a plugin's into PLUGIN_KEYS."
    return "It is ignored; the .env that `kubifuri init` writes lists those that are read."
