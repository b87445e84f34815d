"""The real device client, with simulated servos, connected to the emulator."""

from contextlib import closing
from pathlib import Path

from device.journal import Journal
from workbench.processes import Child
from workbench.stack.cloud import REGION, Cloud


def head_folder(data: Path) -> Path:
    folder = data / "robot"
    folder.mkdir(exist_ok=True)
    return folder


def start_head(cloud: Cloud, data: Path, name: str) -> Child:
    config = head_folder(data) / "robot.toml"
    config.write_text(
        f'name = "{name}"\n'
        f'broker = "{cloud.url.replace("http", "ws")}"\n'
        f'websocket_host = "local-ats.iot.{REGION}.localhost"\n'
        'driver = "simulated"\n'
        "degrees_per_second = 900\n"
    )
    return Child("device", "--config", config, log=data / "logs" / "robot.log")


def head_state(data: Path) -> dict[str, float]:
    """From the robot's own journal, not from what the bot believes."""
    with closing(Journal(head_folder(data))) as journal:
        pose, moves = journal.head()
    return {"pan": pose.pan, "tilt": pose.tilt, "moves": moves}
