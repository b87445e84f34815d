"""Runs the `kubifuri` command as a user would."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil

from kubifuri.client import Client

KUBIFURI = str(Path(sys.executable).with_name("kubifuri"))


class Workbench:
    def __init__(self, folder, settings, program=KUBIFURI):
        self.folder, self.program = folder, program
        self.data = folder / ".kubifuri"
        self.env = os.environ | settings

    def run(self, *arguments, stdin="", timeout=900, **settings):
        return subprocess.run(
            [self.program, *map(str, arguments)],
            input=stdin,
            cwd=self.folder,
            env=self.env | settings,
            capture_output=True,
            text=True,
            timeout=timeout,
        )

    def ask(self, text, *arguments):
        done = self.run("ask", text, "--json", *arguments)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    @contextmanager
    def serve(self, *arguments):
        command = [self.program, "serve", "--port", "0", *arguments]
        with subprocess.Popen(
            command, cwd=self.folder, env=self.env, stdout=subprocess.PIPE, text=True
        ) as process:
            try:
                url = process.stdout.readline().split()[-1]
                yield process, Client(url, self.parameters()["API_TOKEN"])
            finally:
                process.terminate()

    def parameters(self):
        return json.loads((self.data / "env.json").read_text())["Parameters"]


def emulator_of(process):
    """Return the emulator's process, given that of the command which started it."""
    children = psutil.Process(process.pid).children()
    return next(child for child in children if "kubifuri.stack.emulator" in child.cmdline())
