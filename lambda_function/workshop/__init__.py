"""The workshop function. It has its own entry point, so no event can make the bot run a shell."""

import sys
from pathlib import Path
from typing import Any

from lambda_function.workshop.orders import Workshop


def handler(event: dict[str, Any], context: Any = None) -> dict[str, Any]:
    """Here the confinement is Lambda's: a machine of its own, and a role that may do nothing."""
    return Workshop(Path("/tmp/workshop"), sys.executable, ["-m", "pip"]).carry_out(event)
