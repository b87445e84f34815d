"""Runs the SAM CLI, which builds the image, uploads it and deploys the template."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

from device.cache import cache_folder
from kubifuri import project
from kubifuri.aws.account import Account
from kubifuri.aws.samconfig import FILE, as_overrides
from kubifuri.errors import CommandError
from kubifuri.terminal import note

REQUIREMENT = "aws-sam-cli==1.170.*"  # The Makefile reads this line.
WORK = Path(".aws-sam", "deploy")


class Sam:
    def __init__(self, program: str, account: Account) -> None:
        self._program, self._account = program or shutil.which("sam") or _installed(), account

    def package(self, parameters: dict[str, str], repository: str) -> None:
        """Build the image and upload it."""
        shutil.rmtree(WORK, ignore_errors=True)
        (source := WORK / "source").mkdir(parents=True)
        project.gather_for_building(source, Path("plugins"))
        self._run(
            "build",
            *("--template-file", source / "template.yaml", "--build-dir", WORK / "build"),
            *("--parameter-overrides", as_overrides(parameters)),
        )
        self._run(
            "package",
            *("--template-file", WORK / "build" / "template.yaml", "--no-progressbar"),
            *("--image-repository", repository, "--output-template-file", WORK / "template.yaml"),
        )

    def source_digest(self) -> str:
        """Name what `package` built from. Docker may give the same files another image id."""
        whole = hashlib.sha256()
        for file in sorted(filter(Path.is_file, (WORK / "source").rglob("*"))):
            if file.name != "template.yaml":
                whole.update(file.as_posix().encode() + file.read_bytes())
        return whole.hexdigest()[:16]

    def deploy(self, parameters: dict[str, str]) -> None:
        self._run(
            "deploy",
            *("--template-file", WORK / "template.yaml"),
            *("--parameter-overrides", as_overrides(parameters)),
            *("--no-confirm-changeset", "--no-fail-on-empty-changeset"),
        )

    def _run(self, action: str, *arguments: object) -> None:
        account = self._account
        command = [self._program, action, *arguments, "--region", account.region]
        command += ["--config-file", FILE.resolve(), "--config-env", account.config.environment]
        command += ["--profile", account.profile] if account.profile else []
        environment = {"SAM_CLI_TELEMETRY": "0", **os.environ}
        done = subprocess.run(
            [*map(str, command)], env=environment, stdin=subprocess.DEVNULL, stdout=sys.stderr
        )
        if done.returncode:
            raise CommandError(f"`sam {action}` failed; its reason is above.")


def _installed() -> str:
    """SAM needs another boto3 than the emulator, so it has an environment of its own."""
    folder = cache_folder() / REQUIREMENT.replace("==", "-").removesuffix(".*")
    if not (program := folder / "bin" / "sam").exists():
        note(f"Installing the SAM CLI into {folder}.")
        create = [sys.executable, "-m", "venv", "--clear", "--without-pip", folder]
        pip = [sys.executable, "-m", "pip", "--python", folder / "bin" / "python", "install", "-q"]
        if any(
            subprocess.run([*map(str, step)]).returncode for step in (create, [*pip, REQUIREMENT])
        ):
            raise CommandError("The SAM CLI could not be installed. Give one with --sam.")
    return str(program)
