"""Installs wheels, and runs programs and commands beside them."""

import json
import re
import shutil
import tempfile
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from lambda_function.core.clock import Deadline
from lambda_function.core.errors import ToolError
from lambda_function.core.settings import variable
from lambda_function.core.text import digest
from lambda_function.workshop.processes import run

RUNNER = Path(__file__).with_name("runner.py")
WHEELS_ONLY = ["--only-binary", ":all:", "--no-cache-dir", "--no-input", "--progress-bar", "off"]
QUIETLY = ["-q", "--disable-pip-version-check", "--root-user-action", "ignore"]


@dataclass(frozen=True)
class Workshop:
    """`confine` wraps a command, given the one folder that it may write and whether it is pip."""

    root: Path
    python: str
    pip: list[str]  # The interpreter's arguments that run it.
    confine: Callable[[list[str], Path, bool], list[str]] = lambda command, *_: command
    pip_environment: dict[str, str] = field(default_factory=dict)
    _busy: threading.Lock = field(default_factory=threading.Lock)

    def carry_out(self, order: dict[str, Any]) -> dict[str, Any]:
        deadline = Deadline.after(order["seconds"])
        for folder in ("packages", "work"):
            (self.root / folder).mkdir(parents=True, exist_ok=True)
        try:
            with self._busy:  # One order at a time, as in Lambda.
                if "install" in order:
                    return {"ok": True, **self._install(order["install"], order["pins"], deadline)}
                return {"ok": True, "output": self._run(order, deadline)}
        except ToolError as error:
            return {"ok": False, "output": str(error)}

    def _run(self, order: dict[str, Any], deadline: Deadline) -> str:
        packages, work = self._folder(order["pins"]), self.root / "work"
        if order["pins"] and not packages.exists():  # A cold start.
            self._pip(["--no-deps", *order["pins"]], deadline).rename(packages)
        if "command" in order:
            command, given = ["/bin/sh", "-c", order["command"]], ""
        else:
            command, given = [self.python, "-S", "-c", RUNNER.read_text()], json.dumps(order)
        environment = self._environment(work) | {"PYTHONPATH": str(packages)}
        return run(self.confine(command, work, False), work, environment, given, deadline)

    def _install(self, wanted: str, pins: list[str], deadline: Deadline) -> dict[str, Any]:
        others = [pin for pin in pins if _project(pin) != _project(wanted)]
        draft = self._pip([wanted, *others], deadline)
        now = sorted(f"{each.name}=={each.version}" for each in distributions(path=[str(draft)]))
        names = {path.name.partition(".")[0] for path in draft.iterdir()} - {"bin", "__pycache__"}
        draft.rename(self._folder(now))
        added = ", ".join(pin for pin in now if pin not in others)
        modules = sorted(filter(str.isidentifier, names))
        output = f"Installed {added}. Tools may now import: {', '.join(modules)}."
        return {"output": output, "pins": now, "modules": modules}

    def _pip(self, arguments: list[str], deadline: Deadline) -> Path:
        """A new folder with those packages. It is the only one, as Lambda's disk is small."""
        packages = self.root / "packages"
        for old in packages.iterdir():
            shutil.rmtree(old, ignore_errors=True)
        draft = Path(tempfile.mkdtemp(dir=packages))
        # -I, so that pip imports nothing that it has just unpacked.
        command = [self.python, "-I", *self.pip, "install", *WHEELS_ONLY, *QUIETLY]
        command += ["--target", str(draft), *arguments]
        environment = self._environment(draft) | self.pip_environment
        run(self.confine(command, draft, True), draft, environment, "", deadline)
        return draft

    def _folder(self, pins: list[str]) -> Path:
        return self.root / "packages" / digest(*pins)

    def _environment(self, home: Path) -> dict[str, str]:
        path = f"{Path(self.python).parent}:/usr/bin:/bin"
        settings = {"PYTHONUTF8": "1", "PYTHONUNBUFFERED": "1", "OPENBLAS_NUM_THREADS": "1"}
        if libraries := variable("LD_LIBRARY_PATH"):  # The base image's Python is linked by it.
            settings["LD_LIBRARY_PATH"] = libraries
        return {"PATH": path, "HOME": str(home), "LANG": "C.UTF-8", **settings}


def _project(requirement: str) -> str:
    return re.sub("[-_.]+", "-", re.split(r"[=\[]", requirement)[0]).lower()
