"""Which of the user's settings go into a deployed stack's secret."""

from kubifuri.client import is_loopback
from kubifuri.envfile import COMMAND_NAMES, FROM_THE_STACK, PERSONA_FILE
from kubifuri.errors import CommandError
from kubifuri.robots.pi_folder import SIMULATED
from lambda_function.app import parse_settings
from lambda_function.core import parsers
from lambda_function.features.calendar import CalendarSettings
from lambda_function.features.plugins import PluginSettings

SETTINGS_OF_A_SERVER = (
    ("OPENAI_BASE_URL", "OPENAI_API_KEY", "MODEL_PROVIDER", "MODEL_API"),
    ("FALLBACK_BASE_URL", "FALLBACK_API_KEY"),
)


def pushable(values: dict[str, str]) -> dict[str, str]:
    """Return those of the user's settings that belong in a deployed stack's secret."""
    for name, value in values.items():
        if name.endswith(("_URL", "_ENDPOINT")) and is_loopback(value):
            raise CommandError(
                f"{name} points at this computer, which Lambda cannot reach. Nothing was pushed. "
                "Keep the settings for AWS in a file of their own, and give it with --file."
            )
    settings = parse_settings(values).of(PluginSettings)
    for source in (*settings.plugins, *settings.mcp_servers):
        place = source.location.removeprefix("./")
        if (place and is_loopback(place)) or (source.is_file and not place.startswith("plugins/")):
            raise CommandError(
                f"Lambda cannot reach {place}. Nothing was pushed. A plugin's file belongs in "
                "plugins/, which `kubifuri deploy` copies, and its server on the internet."
            )
    for number, feed in enumerate(parse_settings(values).of(CalendarSettings).calendars, 1):
        place = feed.location.removeprefix("./")
        if not place.startswith("plugins/") if feed.is_file else is_loopback(place):
            raise CommandError(  # Its address is a secret.
                f"Lambda cannot reach entry {number} of CALENDARS. Nothing was pushed. Give a "
                "public address, or put the file in plugins/, which `kubifuri deploy` copies."
            )
    kept_here = (*FROM_THE_STACK, *COMMAND_NAMES, PERSONA_FILE, "PUBLIC_URL")
    real = {
        name: ",".join(each for each in parsers.items(values[name]) if each != SIMULATED)
        for name in values.keys() & {"ROBOT_NAME", "ROBOT_NAMES"}
    }
    return {n: v for n, v in (values | real).items() if v and n not in kept_here}


def with_robots_kept(before: dict[str, str], pushed: dict[str, str]) -> dict[str, str]:
    """Return the settings with the secret's robots added. Only `robot remove` takes one away."""
    if "ROBOT_NAMES" not in pushed:
        return pushed
    names = parsers.items(f"{before.get('ROBOT_NAMES', '')},{pushed.get('ROBOT_NAMES', '')}")
    return pushed | {"ROBOT_NAMES": ",".join(dict.fromkeys(names))}


def left_from_another_server(before: dict[str, str], pushed: dict[str, str]) -> list[str]:
    """Return the old settings that a merge keeps beside a model's new address or key."""
    return [
        name
        for names in SETTINGS_OF_A_SERVER
        if any(pushed[each] != before.get(each) for each in pushed.keys() & names[:2])
        for name in names
        if name in before and name not in pushed
    ]
