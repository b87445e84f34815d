"""`kubifuri eval` and `kubifuri score`: how well a model or a persona does, on a scratch stack."""

import base64
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import median
from typing import Annotated, Any

import typer
from rich.table import Table
from rich.text import Text

from device.text import decode
from kubifuri.cases import Case, add_disliked, read_cases
from kubifuri.client import ApiError, Client
from kubifuri.commands.options import DATA, Data, Local, StackName, local_settings, the_bot
from kubifuri.envfile import PERSONA_FILE
from kubifuri.errors import CommandError
from kubifuri.processes import clean_environment
from kubifuri.stack import folder
from kubifuri.stack.local import Stack, local_stack, wants_embedded_model
from kubifuri.terminal import note, out, printable
from lambda_function.core.settings import names
from lambda_function.core.text import cut, to_json
from lambda_function.models import ModelSettings
from lambda_function.models.prices import format_dollars

# A fallback's answers would be counted as the model's own.
ABOUT_THE_MODEL = {"LOCAL_MODEL"} | {
    name for name in names([ModelSettings]) if name not in names([]) and "FALLBACK" not in name
}


# Nothing else is taken over, so no case can reach a chat, a robot, a plugin or the real data.
ABOUT_THE_ANSWER = {"PERSONA", PERSONA_FILE, "PREMISES", "TIMEZONE", "REFLEX", "DISABLED_TOOLS"}
ABOUT_THE_ANSWER |= {"SERPAPI_API_KEY", "SERPAPI_BASE_URL", "SENTENCES", *ABOUT_THE_MODEL}
Choices = Annotated[list[str] | None, typer.Option(help="Give it twice to compare.")]


@dataclass
class Run:
    title: str
    faults: list[list[str]]  # Of each case.
    replies: list[str]
    seconds: list[float]
    cost: float | None = None


def evaluate(
    file: Annotated[
        Path | None, typer.Argument(help="Your cases. With none, it is `score`.")
    ] = None,
    model: Choices = None,
    persona: Choices = None,
    disliked: Annotated[
        bool, typer.Option("--add-disliked", help="Only add the answers that got a thumbs-down.")
    ] = False,
    name: StackName = "",
    local: Local = False,
    data: Data = DATA,
) -> None:
    """Run your own cases on a scratch copy of the bot. It exits with 1 if one fails."""
    if not file:
        if model or persona or disliked:
            raise CommandError("Name a file of cases.")
        score()
    elif disliked:
        with the_bot(name, local, data) as bot:
            count = add_disliked(file, bot.call("GET", "/feedback")["feedback"])
        note(f"Added {count} to {file}. Write under each what the answer should have said.")
    elif name or local or data != DATA:
        raise CommandError("Cases run on a scratch copy. Only --add-disliked reads a real bot.")
    else:
        cases = read_cases(file)
        runs = [_run(cases, file.parent, *each) for each in product(model or [""], persona or [""])]
        _show(cases, runs)
        raise typer.Exit(int(any(any(run.faults) for run in runs)))


@contextmanager
def _scratch(values: dict[str, str], *, head: bool) -> Iterator[tuple[Stack, Path]]:
    with tempfile.TemporaryDirectory() as data, local_stack(Path(data), values, head=head) as stack:
        if stack.model:
            stack.model.start()
        yield stack, Path(data)


def _run(cases: list[Case], folder: Path, model: str, persona: str) -> Run:
    own = local_settings(DATA, may_ask=False)
    values = {name: value for name, value in own.items() if name in ABOUT_THE_ANSWER}
    if model:
        values["LOCAL_MODEL" if wants_embedded_model(values) else "MODEL"] = model
    if persona:
        values.pop(PERSONA_FILE, None)
        is_a_file = persona.endswith((".md", ".txt"))
        values["PERSONA"] = decode(Path(persona).read_bytes()) if is_a_file else persona
    run = Run(" ".join(filter(None, [model, cut(persona, 40)])) or "Result", [], [], [])
    with _scratch(values, head=True) as (stack, _):
        for number, case in enumerate(cases):
            reply, faults, seconds = _try(stack.client, f"case-{number}", case, folder)
            run.faults.append(faults)
            run.replies.append(reply)
            run.seconds.append(seconds)
            stack.client.erase(f"case-{number}")
        run.cost = stack.client.call("GET", "/usage")["total"]["cost"]
    return run


def _try(client: Client, session_id: str, case: Case, folder: Path) -> tuple[str, list[str], float]:
    def send(text: str, **more: Any) -> dict[str, Any]:
        return client.call("POST", "/chat", json={"session_id": session_id, "prompt": text, **more})

    encoded = {name: base64.b64encode((folder / name).read_bytes()).decode() for name in case.files}
    started = time.monotonic()
    try:
        for text in case.after:
            send(text)
        started = time.monotonic()
        body = send(
            case.message, attachments=[{"name": n, "base64": b} for n, b in encoded.items()]
        )
    except ApiError as error:
        return "", [str(error)], time.monotonic() - started
    return body["reply"], case.faults(body["reply"], body["steps"]), time.monotonic() - started


def _show(cases: list[Case], runs: list[Run]) -> None:
    table = Table(show_lines=True)
    for title in ("Case", *(run.title for run in runs)):
        table.add_column(Text(printable(title)), overflow="fold")
    for number, case in enumerate(cases):
        marks = (
            f"✗ {'; '.join(faults)}\n{cut(run.replies[number], 200)}"
            if (faults := run.faults[number])
            else "✓"
            for run in runs
        )
        table.add_row(*(Text(printable(each)) for each in (cut(case.message, 100), *marks)))
    table.add_row("Passed", *(f"{run.faults.count([])} of {len(cases)}" for run in runs))
    table.add_row("Cost", *("?" if run.cost is None else format_dollars(run.cost) for run in runs))
    table.add_row("Median time", *(f"{median(run.seconds):.1f} s" for run in runs))
    out.print(table)


def score() -> None:
    """Ask the configured model 60 prompts, and count the right first tool calls. No tool runs."""
    from kubifuri.model.scoring import marks  # It needs LangChain, which is slow to import.

    own = local_settings(DATA, may_ask=False)
    values = {name: value for name, value in own.items() if name in ABOUT_THE_MODEL}
    values["SERPAPI_API_KEY"] = "unused"
    with _scratch(values, head=False) as (_, data):
        environment = clean_environment() | folder.parameters(data)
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
