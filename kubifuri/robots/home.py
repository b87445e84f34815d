"""The robots that use the brain on this computer. They are kept in the data folder.

Each has a certificate of its own, which the broker trusts only while it is listed here.
"""

import json
import re
import socket
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from kubifuri.errors import CommandError
from kubifuri.robots import pi_folder
from kubifuri.robots.pi_folder import SIMULATED
from kubifuri.stack.folder import write_private

if TYPE_CHECKING:
    from kubifuri.robots.certificates import Identity

PORT = 8883
CONNECTION = """\
broker = "mqtts://{host}:{port}"  # The computer that runs `kubifuri serve --lan`.
ca = "authority.pem"\
"""


@dataclass(frozen=True)
class Enrolled:
    certificate: str
    host: str  # With `port`, where it looks for this computer.
    port: int


class LanRobots:
    def __init__(self, data: Path) -> None:
        self.folder = data / "lan"
        self._file = self.folder / "robots.json"

    def robots(self) -> dict[str, Enrolled]:
        """Return them by name, in the order in which they were added."""
        try:
            return {n: Enrolled(**each) for n, each in json.loads(self._file.read_bytes()).items()}
        except FileNotFoundError:
            return {}
        except (ValueError, TypeError, AttributeError):
            raise CommandError(
                f"{self._file} is damaged. Delete it, and add the robots again."
            ) from None

    def add(self, name: str, folder: Path, driver: str, address: str) -> Enrolled:
        from kubifuri.robots.certificates import issue

        pi_folder.check_name(name)
        if name == SIMULATED:
            raise CommandError(f"{name} is the name of the simulated robot. Choose another.")
        with self._changing():
            if name in (robots := self.robots()):
                raise CommandError(
                    f"{name} exists. For new keys, first `kubifuri robot remove {name} --local`."
                )
            (host, port), own = _host_and_port(address, robots), issue(name)
            with pi_folder.making(folder):
                pi_folder.fill(
                    folder,
                    name=name,
                    driver=driver,
                    connection=CONNECTION.format(host=host, port=port),
                    certificate=own.certificate,
                    key=own.key,
                )
                (folder / "authority.pem").write_text(self.authority().certificate)
                self._save(robots | {name: (added := Enrolled(own.certificate, host, port))})
        return added

    def remove(self, name: str) -> None:
        with self._changing():
            if name not in (robots := self.robots()):
                raise CommandError(f"There is no robot named {name} on this computer.")
            self._save({each: robots[each] for each in robots if each != name})

    def authority(self) -> "Identity":
        """Return what signs the broker's certificate, which changes with the computer's names."""
        from kubifuri.robots.certificates import Identity, issue

        if not (file := self.folder / "authority.json").exists():
            write_private(file, json.dumps(asdict(issue("Kubifuri at home", is_authority=True))))
        return Identity(**json.loads(file.read_bytes()))

    def _changing(self) -> FileLock:
        self.folder.mkdir(mode=0o700, exist_ok=True)
        return FileLock(self.folder / "lock")

    def _save(self, robots: dict[str, Enrolled]) -> None:
        write_private(self._file, json.dumps({name: asdict(e) for name, e in robots.items()}))


def own_hosts() -> list[str]:
    """Return this computer's address on its network, if it has one, and then its mDNS name."""
    name = f"{socket.gethostname().partition('.')[0]}.local"
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        # It only looks the route up, and sends nothing.
        is_routed = probe.connect_ex(("192.0.2.1", PORT)) == 0
        addresses = [probe.getsockname()[0]] if is_routed else []
    return [*addresses, name] if name.isascii() else addresses


def _host_and_port(address: str, robots: dict[str, Enrolled]) -> tuple[str, int]:
    usual_port = next((each.port for each in robots.values()), PORT)
    found = re.fullmatch(r"([A-Za-z0-9.-]*)(?::([0-9]{1,5}))?", address)
    if not found or not 0 < (port := int(found[2] or usual_port)) < 65536:
        raise CommandError("--host must look like 192.168.1.20, mac.local or mac.local:8884.")
    if robots and port != usual_port:
        raise CommandError(f"The other robots use port {usual_port}, and all must use one.")
    if not (host := found[1] or next(iter(own_hosts()), "")):
        raise CommandError("This computer's address is not known. Give it with --host.")
    return host, port
