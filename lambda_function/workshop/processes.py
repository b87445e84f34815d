"""Runs one command within limits on time, memory and output."""

import contextlib
import os
import signal
import subprocess
import tempfile
import threading
from pathlib import Path

from lambda_function.core.clock import Deadline
from lambda_function.core.errors import ToolError
from lambda_function.core.text import cut_middle

MAX_OUTPUT_BYTES = 100_000
SHOWN_OF_A_FAILURE_BYTES = 4_000
LIMITS = 'ulimit -v 3000000; ulimit -f 1000000; exec "$@"'  # 3 GB of addresses; files of 500 MB.


def run(
    command: list[str], folder: Path, environment: dict[str, str], given: str, deadline: Deadline
) -> str:
    """Its output, or a `ToolError` that says how it failed."""
    with tempfile.TemporaryFile() as stdin:
        stdin.write(given.encode())
        stdin.seek(0)
        with subprocess.Popen(
            ["/bin/sh", "-c", LIMITS, "sh", *command],
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=folder,
            env=environment,
            start_new_session=True,
        ) as process:
            assert process.stdout
            timer = threading.Timer(deadline.seconds_left, _kill, [process.pid])
            timer.start()
            output = process.stdout.read(MAX_OUTPUT_BYTES + 1)
            if len(output) > MAX_OUTPUT_BYTES:
                _kill(process.pid)
            process.wait()
            timer.cancel()
            _kill(process.pid)  # Whatever it left running.
    text = output.decode(errors="replace").strip()
    if len(output) > MAX_OUTPUT_BYTES:
        problem = f"It was stopped: it printed over {MAX_OUTPUT_BYTES:,} bytes."
    elif not process.returncode:
        return text
    elif not deadline.seconds_left:
        problem = "It was stopped: it ran out of time."
    else:
        problem = f"It failed with exit status {process.returncode}."
    raise ToolError(f"{problem} {cut_middle(text, SHOWN_OF_A_FAILURE_BYTES)}")


def _kill(group: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)
