"""Child processes that do not outlive the command, and the loopback ports that they serve."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from kubifuri.envfile import NAMES
from kubifuri.errors import CommandError
from lambda_function.core.settings import ALIASES

LOOPBACK = "127.0.0.1"
START_SECONDS = 120


def listen(port: int = 0) -> socket.socket:
    """Bind a loopback port to hand to a child, so that nobody can take it in between."""
    try:
        return socket.create_server((LOOPBACK, port), backlog=512)
    except OSError as error:
        message = f"Port {port} cannot be used ({error.strerror}). Choose another with --port."
        raise CommandError(message) from None


def listen_as_before(kept: Path) -> socket.socket:
    """Take the last run's port if it is free, so that an open console finds us again."""
    try:
        return listen(int(kept.read_text()))
    except (OSError, ValueError, OverflowError, CommandError):
        listener = listen()
    kept.write_text(str(listener.getsockname()[1]))
    return listener


def address(listener: socket.socket) -> str:
    return f"http://{LOOPBACK}:{listener.getsockname()[1]}"


def clean_environment() -> dict[str, str]:
    """Return our environment, without the user's AWS account or any setting of the bot."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("AWS_", "MINISTACK_")) and name not in (*NAMES, *ALIASES)
    }
    bypass = ",".join(filter(None, [kept.get("no_proxy") or kept.get("NO_PROXY"), LOOPBACK]))
    return kept | {
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_PROXY": bypass,
        "no_proxy": bypass,
        "PYTHONUNBUFFERED": "1",
        "PYTHONUTF8": "1",
    }


class Child:
    def __init__(
        self,
        module: str,
        *arguments: object,
        log: Path,
        env: Mapping[str, str] = {},
        listener: socket.socket | None = None,
    ) -> None:
        """Start the module. A `listener` is its last argument, by descriptor, and is closed here.

        Every user of the computer can read the `arguments`, so a secret belongs in `env`.
        """
        self._log = log
        descriptors = [listener.fileno()] if listener else []
        # -P, or a folder named `device` where the user stands would be run instead of ours.
        command = [sys.executable, "-P", "-m", "kubifuri.child", module]
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("wb") as output:
            self.process = subprocess.Popen(
                [*command, *map(str, [*arguments, *descriptors])],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=subprocess.STDOUT,
                env=clean_environment() | dict(env),
                pass_fds=descriptors,
                umask=0o077,
                start_new_session=True,  # Ctrl-C is for the parent, which stops us in order.
            )
        if listener:
            listener.close()

    def wait_until(self, ready: Callable[[], object], seconds: float = START_SECONDS) -> None:
        give_up = time.monotonic() + seconds
        while not ready():
            if self.process.poll() is not None or time.monotonic() > give_up:
                tail = "\n".join(self.output().splitlines()[-5:])
                raise CommandError(f"The {self._log.stem} did not start. {self._log} ends:\n{tail}")
            time.sleep(0.02)

    def output(self) -> str:
        return self._log.read_text(encoding="utf-8", errors="replace")

    def close(self) -> None:
        """Kill the child, which needs no warning as all its state is always on disk."""
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)  # With its own children.
        self.process.wait()
        if self.process.stdin:
            self.process.stdin.close()
