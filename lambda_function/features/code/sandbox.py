"""Runs a model's Python in pydantic-monty, which has no files, environment or network."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from lambda_function.core.clock import Deadline
from lambda_function.core.errors import ToolError

COMPUTE_SECONDS = 5
SLEEP_SECONDS = 10
MEMORY_BYTES = 128 * 1024 * 1024
RECURSION_DEPTH = 500
MAX_OUTPUT_CHARACTERS = 100_000
SHOWN_BEFORE_AN_ERROR = 1_000
MODULES = (
    "base64, bisect, collections, copy, csv, dataclasses, datetime, decimal, functools, hashlib, "
    "itertools, json, math, random, re, statistics, time, typing, unicodedata"
)
NO_WAY_OUT = "The sandbox has no files, environment or network."
ADVICE = {
    "TimeoutError": f"Code may compute for {COMPUTE_SECONDS} s and sleep for {SLEEP_SECONDS} s.",
    "MemoryError": f"Code may use {MEMORY_BYTES >> 20} MB.",
    "RecursionError": f"Calls may be nested {RECURSION_DEPTH} deep.",
    "ModuleNotFoundError": f"The sandbox has only {MODULES}.",
    "PermissionError": NO_WAY_OUT,
    "not supported in this environment": NO_WAY_OUT,
}


@dataclass(frozen=True)
class Program:
    """Named pieces of source that share their globals. What they leave in `_value` is shown."""

    parts: list[tuple[str, str]]
    inputs: dict[str, Any] = field(default_factory=dict)


class _Output:
    def __init__(self) -> None:
        self.text = ""

    @property
    def is_full(self) -> bool:
        return len(self.text) > MAX_OUTPUT_CHARACTERS

    def write(self, _stream: str, text: str) -> None:
        if self.is_full:
            raise OverflowError
        self.text += text[: MAX_OUTPUT_CHARACTERS + 1]


def run(
    program: Program, functions: Mapping[str, Callable[..., str]], deadline: Deadline, zone: str
) -> str:
    """Return what a program printed, and then its value. `functions` are its only way out."""
    import pydantic_monty as monty

    if not deadline.seconds_left:
        raise ToolError("The code was not run: the turn is out of time.")
    output, seconds = _Output(), min(COMPUTE_SECONDS, deadline.seconds_left)
    limits = monty.ResourceLimits(
        max_feed_duration_secs=seconds,
        max_total_sleep_secs=min(SLEEP_SECONDS, deadline.seconds_left),
        max_memory=MEMORY_BYTES,
        max_recursion_depth=RECURSION_DEPTH,
    )
    # As text already in there: a list that shares its items can unfold into gigabytes.
    show = f"'' if _value is None else str(_value)[:{MAX_OUTPUT_CHARACTERS}]"
    problem = ""
    try:
        with (
            monty.Monty(max_processes=1, request_timeout=seconds + 2) as pool,
            pool.checkout(limits=limits, os_policy={"timezone": zone}) as session,
        ):
            session.feed_run("_value = None", inputs=program.inputs)
            for source in [*(f"{source}\nNone" for _, source in program.parts), show]:
                value = session.feed_run(
                    source, external_lookup=dict(functions), print_callback=output.write
                )
    except monty.MontyError as error:
        problem = _explain(error, program)
    if output.is_full:
        problem = f"The code was stopped: it printed over {MAX_OUTPUT_CHARACTERS:,} characters."
    if problem:
        printed = output.text[-SHOWN_BEFORE_AN_ERROR:]
        raise ToolError(f"{problem}\nIt had printed:\n{printed}" if printed else problem)
    return (output.text + (value if isinstance(value, str) else "")).strip()


def _explain(error: Any, program: Program) -> str:
    if not hasattr(error, "traceback"):
        timed_out = getattr(error, "timed_out", False)
        why = ADVICE["TimeoutError" if timed_out else "MemoryError"]
        return f"The sandbox had to stop the code. {why}"
    text = str(error)[:2_000]
    places = []
    for frame in error.traceback():
        index = int(re.sub(r"\D", "", frame.filename) or 0) - 1
        if 0 <= index < len(program.parts) and program.parts[index][0]:
            name, source = program.parts[index]
            line = "".join(source.split("\n")[frame.line - 1 : frame.line]).strip()
            places.append(f"{name}, line {frame.line}: {line[:200]}")
    advice = [advice for kind, advice in ADVICE.items() if kind in text][:1]
    return "\n".join([text, *list(dict.fromkeys(places))[-3:], *advice])
