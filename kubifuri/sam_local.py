"""Runs `sam local invoke` against the local stack."""

import ipaddress
import json
import os
import re
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from urllib.parse import urlsplit

from device.text import decode
from kubifuri.client import is_loopback
from kubifuri.errors import CommandError
from kubifuri.processes import clean_environment
from kubifuri.relay import Relay
from kubifuri.stack import folder
from kubifuri.stack.local import Stack
from kubifuri.terminal import note, out, printable

BUILT_TEMPLATE = Path(".aws-sam/build/template.yaml")
LONGEST_TIMEOUT_SECONDS = 900


def invoke_all(sam: str, events: list[Path], stack: Stack, data: Path) -> bool:
    """Return whether every event got a 200."""
    if not BUILT_TEMPLATE.exists():
        raise CommandError("The image is not built. In a clone of Kubifuri, run `make invoke`.")
    if stack.model:
        stack.model.start()
    with ExitStack() as parts:
        scratch = Path(parts.enter_context(tempfile.TemporaryDirectory()))
        env = _as_seen_from_a_container(folder.parameters(data), parts)
        (scratch / "env.json").write_text(json.dumps({"Parameters": env}))
        # A local model needs longer than API Gateway would wait. TURN_SECONDS still holds.
        template = BUILT_TEMPLATE.read_text(encoding="utf-8")
        patient = re.sub(r"(?m)^( +Timeout:) \d+$", rf"\1 {LONGEST_TIMEOUT_SECONDS}", template)
        (scratch / "template.yaml").write_text(patient, encoding="utf-8")
        failed = [event for event in events if not _invoke(sam, event, env, scratch)]
    return not failed


def _invoke(sam: str, event: Path, env: dict[str, str], scratch: Path) -> bool:
    note(f"sam local invoke --event {event}")
    try:
        text = decode(event.read_bytes())
    except UnicodeError:
        raise CommandError(f"{event} is not UTF-8. Save it as UTF-8.") from None
    command = [sam, "local", "invoke", "ChatFunction", "--event", "-", "--skip-pull-image"]
    command += ["--template", f"{scratch}/template.yaml", "--env-vars", f"{scratch}/env.json"]
    keys = {name: value for name, value in env.items() if re.match("AWS_.*(KEY|REGION)", name)}
    done = _run(command, text.replace("${API_TOKEN}", env["API_TOKEN"]), clean_environment() | keys)
    try:
        response = json.loads(done.stdout.strip().splitlines()[-1])
        out.print(printable(f"{response['statusCode']} {response['body']}"))
        return bool(response["statusCode"] == 200)
    except (ValueError, LookupError, TypeError):
        note(done.stderr + done.stdout, "red")
        return False


def _as_seen_from_a_container(env: dict[str, str], parts: ExitStack) -> dict[str, str]:
    """Docker Desktop forwards a name to our loopback. On Linux we must meet it on its bridge."""
    system = _docker("info", "--format", "{{.OperatingSystem}}")
    bridge = ""
    if sys.platform == "linux" and "Docker Desktop" not in system:
        subnet = _docker("network", "inspect", "bridge", "-f", "{{(index .IPAM.Config 0).Subnet}}")
        bridge = str(next(ipaddress.ip_network(subnet, strict=False).hosts()))
    seen = dict(env)
    for name, value in env.items():
        if value.startswith("http://") and is_loopback(value):
            url = urlsplit(value)
            place = f"host.docker.internal:{url.port or 80}"
            if bridge:
                place = parts.enter_context(closing(Relay(bridge, url.port or 80))).place
            seen[name] = url._replace(netloc=place).geturl()
    return seen


def _docker(*arguments: str) -> str:
    done = _run(["docker", *arguments], "", dict(os.environ))
    if done.returncode:
        raise CommandError(f"Docker is not running, or not yours to use: {done.stderr.strip()}")
    return done.stdout.strip()


def _run(command: list[str], stdin: str, env: dict[str, str]) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(command, input=stdin, env=env, capture_output=True, encoding="utf-8")
    except FileNotFoundError:
        raise CommandError(f"{command[0]} is not installed.") from None
