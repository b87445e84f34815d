"""The workshop function on this computer: Lambda's Invoke call on loopback, and bubblewrap."""

import contextlib
import json
import os
import secrets
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path

from kubifuri.errors import CommandError
from kubifuri.processes import LOOPBACK, address
from lambda_function.workshop.orders import Workshop

PYTHON = str(Path(getattr(sys, "_base_executable", sys.executable)).resolve())
CONFINED = ["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
# Programs and libraries only. /usr/local and /usr/src may hold the user's own files.
SYSTEM = [
    *(f"{top}/{name}" for top in ("", "/usr") for name in ("bin", "sbin", "lib", "lib64")),
    *("/usr/share", "/etc/alternatives", "/etc/ld.so.cache", PYTHON),
    *(f"{sys.base_prefix}/{name}" for name in ("lib", "lib64")),
]
# pip runs nothing from a wheel, so it may have the network, and the settings for that.
FOR_PIP = ["/etc/resolv.conf", "/etc/hosts", "/etc/ssl", "/etc/pki", "/etc/pip.conf"]
PIP_SETTINGS = ("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_CERT", "HTTPS_PROXY", "https_proxy")


class LocalWorkshop(ThreadingHTTPServer):
    def __init__(self, data: Path, wheels: str) -> None:
        """Start the workshop. With `wheels`, its packages come from that folder alone."""
        root, pip = data / "workshop", find_spec("pip")
        if not pip or not pip.origin:
            raise CommandError("The workshop needs pip, which is not installed.")
        pip_folder = str(Path(pip.origin).parent)
        settings = {name: os.environ[name] for name in PIP_SETTINGS if name in os.environ}
        readable = [*FOR_PIP, pip_folder, *filter(None, [settings.get("PIP_CERT")])]
        if wheels:
            if not (folder := Path(wheels).expanduser().resolve()).is_dir():
                raise CommandError(f"WORKSHOP_WHEELS names {wheels}, which is not a folder.")
            settings = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": folder.as_uri()}
            readable.append(str(folder))
        confine = partial(_confine, root / "packages", readable, not wheels)
        self.workshop = Workshop(root, PYTHON, [pip_folder], confine, settings)
        super().__init__((LOOPBACK, 0), _Invoke)
        self.name = (
            f"workshop-{secrets.token_hex(16)}"  # Nobody else can call what they cannot name.
        )
        self.settings = {"WORKSHOP_URL": address(self.socket), "WORKSHOP_FUNCTION": self.name}
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()


def has_bubblewrap() -> bool:
    """Whether it is installed, and allowed to confine."""
    command = ["bwrap", *CONFINED, *_read_only(SYSTEM), "--proc", "/proc", PYTHON, "-S", "-c", ""]
    with contextlib.suppress(OSError):
        return not subprocess.run(command, capture_output=True).returncode
    return False


def _confine(
    packages: Path, for_pip: list[str], online: bool, command: list[str], home: Path, is_pip: bool
) -> list[str]:
    return [
        shutil.which("bwrap") or "bwrap",
        *CONFINED,
        *(["--share-net"] if is_pip and online else []),
        *("--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"),
        *_read_only([*SYSTEM, *(for_pip if is_pip else [str(packages)])]),
        *("--bind", str(home), str(home), "--chdir", str(home), "--"),
        *command,
    ]


def _read_only(paths: list[str]) -> list[str]:
    return [word for path in paths for word in ("--ro-bind-try", path, path)]


class _Invoke(BaseHTTPRequestHandler):
    server: LocalWorkshop

    def do_POST(self) -> None:
        path = f"/2015-03-31/functions/{self.server.name}/invocations"
        if not secrets.compare_digest(self.path.encode(), path.encode()):
            self.send_error(404)
            return
        order = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = json.dumps(self.server.workshop.carry_out(order)).encode()
        with contextlib.suppress(ConnectionError):  # The turn ran out of time.
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass
