"""`kubifuri score`: how well a model chooses tools."""

import os
import tempfile
from pathlib import Path
from statistics import median

from kubifuri.envfile import user_settings
from kubifuri.processes import clean_environment
from kubifuri.stack import folder
from kubifuri.stack.local import local_stack
from kubifuri.terminal import out, printable
from lambda_function.core.settings import names
from lambda_function.core.text import cut, to_json
from lambda_function.models import ModelSettings

# A fallback's answers would be counted as the model's own.
ABOUT_THE_MODEL = {"LOCAL_MODEL"} | {
    name for name in names([ModelSettings]) if name not in names([]) and "FALLBACK" not in name
}


def score() -> None:
    """Ask the configured model 60 prompts, and count the right first tool calls. No tool runs."""
    from kubifuri.model.scoring import marks  # It needs LangChain, which is slow to import.

    values = {name: value for name, value in user_settings().items() if name in ABOUT_THE_MODEL}
    values["SERPAPI_API_KEY"] = "unused"
    with (
        tempfile.TemporaryDirectory() as data,
        local_stack(Path(data), values, head=False) as stack,
    ):
        if stack.model:
            stack.model.start()
        environment = clean_environment() | folder.parameters(Path(data))
        os.environ.clear()  # The agent runs in this process, and must find no real AWS account.
        os.environ.update(environment)
        found = []
        for mark in marks():
            found.append(mark)
            tool, arguments = mark.call
            called = f"{tool} {cut(to_json(arguments), 150)}" if tool else "(no tool)"
            line = f"{'✓' if mark.right else '✗'} {mark.prompt} → {called}"
            out.print(printable(line), style="dim" if mark.right else "yellow")
    out.print(f"\n{'':8}{'reflexes off':>14}{'reflexes on':>14}")
    for language in [*dict.fromkeys(mark.language for mark in found), "all"]:
        some = [mark for mark in found if language in (mark.language, "all")]
        counts = (sum(m.right for m in some), sum(m.right_with_reflexes for m in some))
        out.print(f"{language:8}" + "".join(f"{count} / {len(some)}".rjust(14) for count in counts))
    out.print(
        f"A first call had a median of {median(m.input_tokens for m in found):,.0f} input tokens."
    )
