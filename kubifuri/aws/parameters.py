"""Works out the template's parameters for a deployment."""

import platform
from typing import Any

from samtranslator.yaml_helper import yaml_parse

from kubifuri import project
from kubifuri.aws import leftovers
from kubifuri.aws.account import Account, parameters_of
from kubifuri.errors import CommandError
from kubifuri.terminal import note
from kubifuri.zone import this_computers_zone

KEPT_BY_US = ("Robots", "PreviousImage", "Source", leftovers.ZONE)


def choose(
    account: Account, stack: dict[str, Any], given: dict[str, str], adopt: str, fresh: bool
) -> dict[str, str]:
    """Return the parameters: `--set` outranks samconfig.toml, which outranks the stack's own."""
    saved, current = account.config.parameters, parameters_of(stack)
    _check(saved | given)
    if (adopt or fresh) and stack:
        raise CommandError(f"{account.name} exists, and --adopt and --fresh are for a new stack.")
    if adopt and fresh:
        raise CommandError("Give only one of --adopt and --fresh.")
    data = leftovers.PARAMETERS
    # The file may be old, and must not swap the data of a stack that is running.
    if stale := [
        n for n in data if stack and saved.get(n) and saved[n] != (current | given).get(n)
    ]:
        note(f"samconfig.toml's {stale[0]} is not the stack's. Only --set changes it.", "yellow")
    source = current if stack else {} if fresh or adopt else saved
    chosen = {name: value for name, value in saved.items() if name not in data}
    chosen |= {name: source[name] for name in data if source.get(name)} | given
    if secret := chosen.get("ExistingSecret"):
        chosen["ExistingSecret"] = leftovers.secret_name(account, secret)
    if not stack and not fresh:
        found = leftovers.to_adopt(account, adopt or account.name, chosen)
        if adopt and not found:
            raise CommandError(f"No stack named {adopt} has left anything in {account.region}.")
        chosen |= found
    adopted = {
        n: chosen[n] for n in leftovers.PARAMETERS if chosen.get(n, "") not in ("", current.get(n))
    }
    if adopted:
        leftovers.check(account, adopted)
        note(f"Carrying on with {', '.join(adopted.values())}.")
    ours = "arm64" if platform.machine() in ("arm64", "aarch64") else "x86_64"
    for_the_image = {n: current[n] for n in ("Architecture", "BaseImage") if n in current}
    return {"Architecture": ours} | for_the_image | chosen


def default_zone(account: Account, stack: dict[str, Any], chosen: dict[str, str]) -> str:
    """Return the zone for the bot to guess, or "" for the template's.

    Only a new bot takes this computer's. A LangChain table alone does not make a bot an old one.
    """
    if stack:
        return parameters_of(stack).get(leftovers.ZONE, "")
    if secret := chosen.get("ExistingSecret"):
        return leftovers.tags_of(account, secret).get(leftovers.ZONE, "")
    if chosen.get("ExistingStateTable") or chosen.get("ExistingMediaBucket"):
        return ""
    return this_computers_zone()


def _check(values: dict[str, str]) -> None:
    """Refuse now what CloudFormation would refuse only after the build."""
    declared = yaml_parse(project.file("template.yaml").read_text(encoding="utf-8"))["Parameters"]
    known = [name for name in declared if name not in KEPT_BY_US]
    for name, value in values.items():
        if name not in known:
            raise CommandError(f"{name} is no parameter to set. They are {', '.join(known)}.")
        rules = declared[name]
        if value not in (allowed := [*map(str, rules.get("AllowedValues", [value]))]):
            raise CommandError(f"{name} must be one of {', '.join(allowed)}.")
        if "MinValue" in rules and not (value.isdecimal() and int(value) >= rules["MinValue"]):
            raise CommandError(f"{name} must be a whole number, at least {rules['MinValue']}.")
