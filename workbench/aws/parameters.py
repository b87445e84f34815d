"""Works out the template's parameters for a deployment."""

import platform
import re
from typing import Any

from workbench import project
from workbench.aws import leftovers
from workbench.aws.account import Account, parameters_of
from workbench.errors import WorkbenchError
from workbench.terminal import note

KEPT_BY_US = ("Robots", "PreviousImage")


def choose(
    account: Account, stack: dict[str, Any], given: dict[str, str], adopt: str, fresh: bool
) -> dict[str, str]:
    """`--set` outranks samconfig.toml, which outranks what the stack has now."""
    saved, current = account.config.parameters, parameters_of(stack)
    _check_names([*saved, *given])
    if (adopt or fresh) and stack:
        raise WorkbenchError(f"{account.name} exists, and --adopt and --fresh are for a new stack.")
    if adopt and fresh:
        raise WorkbenchError("Give only one of --adopt and --fresh.")
    # SAM's questionnaire saved empty names, which would swap adopted data for empty tables.
    starts_anew = fresh or bool(adopt)
    chosen = {
        name: value
        for name, value in saved.items()
        if name not in leftovers.PARAMETERS or (value and not starts_anew)
    } | given
    if not stack and not fresh:
        found = leftovers.to_adopt(account, adopt or account.name, chosen)
        if adopt and not found:
            raise WorkbenchError(f"No stack named {adopt} has left anything in {account.region}.")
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


def _check_names(names: list[str]) -> None:
    text = project.file("template.yaml").read_text(encoding="utf-8")
    declared = re.findall(r"(?m)^  (\w+):", text.partition("\nConditions:")[0])
    known = [name for name in declared if name not in KEPT_BY_US]
    if unknown := [name for name in names if name not in known]:
        raise WorkbenchError(f"{unknown[0]} is no parameter to set. They are {', '.join(known)}.")
