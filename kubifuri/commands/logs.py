"""`kubifuri logs`: the functions' log, with each line under its turn."""

import contextlib
import json
import re
import time
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from kubifuri.aws.deployment import Deployment, deployment
from kubifuri.commands.options import DATA, Data, Local, StackName, means_aws
from kubifuri.errors import CommandError
from kubifuri.terminal import note, out, printable
from lambda_function.core.text import to_json

UNITS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400}
POLL_SECONDS = 2
LATE_SECONDS = 60  # A line may reach CloudWatch after later ones have.
LAMBDAS_OWN = re.compile(r"(START|END|REPORT|INIT_START|INIT_REPORT|RESTORE_\w+) (?!.*Status: )")
UNSHOWN = (
    "level",
    "location",
    "message",
    "timestamp",
    "service",
    "xray_trace_id",
    "turn",
    "channel",
)

Line = tuple[float, str]  # With its time, or 0 if only the line itself may tell.


def logs(
    turn: Annotated[str, typer.Argument(help="Show only the turn with this id.")] = "",
    since: Annotated[str, typer.Option(help="How far back to start: 30s, 10m, 2h or 7d.")] = "1h",
    follow: Annotated[bool, typer.Option(help="Wait for new lines, until Ctrl-C.")] = True,
    name: StackName = "",
    local: Local = False,
    data: Data = DATA,
) -> None:
    """Follow the log by turn: that of the stack deployed from here, or else this computer's."""
    if not (span := re.fullmatch(r"(\d{1,6})([smhd])", since)):
        raise CommandError("--since is a number and a unit, such as 30s, 10m, 2h or 7d.")
    start = max(0, time.time() - int(span[1]) * UNITS[span[2]])
    note(f"From {since} ago; --since goes further back.{' Ctrl-C stops.' if follow else ''}")
    if means_aws(name, local, data):
        with deployment(name) as stack:
            note(f"The log of {stack.name} in {stack.account.region}:")
            _show(_in_cloudwatch(stack, start, follow), turn, start)
    else:
        _show(_in_file(data / "logs" / "function.log", follow), turn, start)


def _in_cloudwatch(stack: Deployment, start: float, follow: bool) -> Iterator[Line]:
    group = stack.resources("AWS::Logs::LogGroup")["Logs"]
    seen: set[str] = set()
    while True:
        asked_at = time.time()
        request = {"logGroupName": group, "startTime": int(1000 * start)}
        events = stack.account.listing("logs", "filter_log_events", "events", **request)
        for each in sorted(events, key=lambda each: each["timestamp"]):
            if each["eventId"] not in seen:
                yield each["timestamp"] / 1000, each["message"]
        if not follow:
            return
        seen, start = {each["eventId"] for each in events}, max(start, asked_at - LATE_SECONDS)
        time.sleep(POLL_SECONDS)


def _in_file(path: Path, follow: bool) -> Iterator[Line]:
    if not path.exists():
        raise CommandError(f"There is no log at {path}. `kubifuri chat` starts one.")
    with path.open("rb") as file:
        while (line := file.readline()) or follow:
            if line.endswith(b"\n") or not follow:
                yield 0, line.decode(errors="replace")
            else:  # A new start empties the file.
                is_new = path.stat().st_size < file.tell()
                file.seek(0 if is_new else file.tell() - len(line))
                time.sleep(0.2)


def _show(lines: Iterable[Line], wanted: str, start: float) -> None:
    last, at = None, start
    for arrived_at, text in lines:
        fields, at = _fields(text), arrived_at or at
        with contextlib.suppress(KeyError, ValueError, TypeError):
            at = datetime.strptime(fields["timestamp"], "%Y-%m-%d %H:%M:%S,%f%z").timestamp()
        turn = str(fields.get("turn", ""))
        if at < start or "_aws" in fields or LAMBDAS_OWN.match(text) or not turn.startswith(wanted):
            continue
        if turn != last:
            last = turn
            heading = f"Turn {turn} ({fields.get('channel')})" if turn else "Outside a turn"
            out.print(printable(heading), style="bold")
        style = "" if fields.get("level") == "INFO" else "yellow"
        when = f"{datetime.fromtimestamp(at):%Y-%m-%d %H:%M:%S}" if arrived_at or fields else ""
        out.print(printable(f"  {when:19}  {_in_words(fields) or text.strip()}"), style=style)


def _fields(text: str) -> dict[str, Any]:
    """Return the fields of one of the bot's own lines or metrics, and {} for any other line."""
    try:
        found = json.loads(text)
    except ValueError:
        return {}
    return (
        found
        if isinstance(found, dict) and ({"level", "service"} <= found.keys() or "_aws" in found)
        else {}
    )


def _in_words(fields: dict[str, Any]) -> str:
    facts = [
        f"{name}={value if isinstance(value, str) else to_json(value)}"
        for name, value in fields.items()
        if name not in UNSHOWN and value
    ]
    event = fields.get("message", "")
    return " ".join(["ended" if event == "turn" else str(event), *facts]).strip()
