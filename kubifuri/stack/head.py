"""The real device client, with simulated servos, connected to the emulator."""

import json
from contextlib import closing
from pathlib import Path
from typing import Any

import requests

from device.journal import Journal
from kubifuri import libraries
from kubifuri.errors import CommandError
from kubifuri.processes import Child
from kubifuri.stack.cloud import Cloud, iot_host
from kubifuri.stack.folder import write_private
from kubifuri.terminal import note
from kubifuri.voice.simulator import URL_FILE
from lambda_function.core.errors import BadRequestError, BotError


def head_folder(data: Path) -> Path:
    folder = data / "robot"
    folder.mkdir(exist_ok=True)
    return folder


def start_head(
    cloud: Cloud,
    data: Path,
    name: str,
    voice_config: str = "",
    tools: str = "",
    *,
    has_real_senses: bool = False,
) -> Child:
    config = head_folder(data) / "robot.toml"
    tools = tools and str(Path(tools).expanduser().resolve())
    eyes = '[eyes]\ncamera = "simulated"\n'
    try:
        libraries.install("camera")
    except CommandError as error:
        eyes = ""
        note(f"{error}\nThe simulated robot has no camera this time.", "yellow")
    write_private(
        config,
        f'name = "{name}"\n'
        f'broker = "{cloud.url.replace("http", "ws")}"\n'
        f'websocket_host = "{iot_host(cloud.key)}"\n'
        'driver = "simulated"\n'
        "degrees_per_second = 900\n"
        f"tools = {json.dumps(tools, ensure_ascii=False)}\n"
        f"{eyes}",
    )
    (head_folder(data) / URL_FILE).unlink(missing_ok=True)
    senses, log = "real" if has_real_senses else "simulated", data / "logs" / "robot.log"
    return Child("kubifuri.voice.simulator", config, voice_config, senses, log=log)


def head_state(data: Path) -> dict[str, float]:
    """Return the pose from the robot's own journal, not from what the bot believes."""
    with closing(Journal(head_folder(data))) as journal:
        pose, moves = journal.head()
    return {"pan": pose.pan, "tilt": pose.tilt, "moves": moves}


def ask_simulator(data: Path, action: str, body: bytes = b"") -> dict[str, Any]:
    """Call a method of `Simulator`."""
    try:
        with requests.Session() as session:
            session.trust_env = False  # No proxy can reach our loopback.
            url = (head_folder(data) / URL_FILE).read_text()
            answer: dict[str, Any] = session.post(f"{url}/{action}", data=body).json()
    except OSError:
        message = "The simulated robot is not running, or is using this computer's microphone."
        raise BotError(message, code="no_simulator", status=409) from None
    if "error" in answer:
        raise BadRequestError(answer["error"])
    return answer
