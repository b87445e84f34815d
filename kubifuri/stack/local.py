"""Brings the local stack up, in order, and down again."""

import json
import secrets
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from kubifuri.client import Client, is_loopback
from kubifuri.envfile import COMMAND_NAMES, FROM_THE_STACK, PERSONA_FILE
from kubifuri.errors import CommandError
from kubifuri.model.embedded import EmbeddedModel
from kubifuri.processes import Child, address, listen, listen_as_before
from kubifuri.robots.pi_folder import SIMULATED
from kubifuri.stack import folder, plugin_packages
from kubifuri.stack.cloud import Cloud
from kubifuri.stack.head import start_head
from kubifuri.stack.robots import open_to_the_network, robot_settings
from kubifuri.stack.workshop import LocalWorkshop, has_bubblewrap
from kubifuri.terminal import note
from kubifuri.zone import this_computers_zone
from lambda_function.app import parse_settings
from lambda_function.core.settings import Settings
from lambda_function.models import EMBEDDED_VISION, ModelSettings
from lambda_function.models.profiles import further_endpoint
from lambda_function.robot.settings import RobotSettings

LOCAL_MODEL_SECONDS = "600"
TRACE_DAYS = "3"
FREE = {"input": 0, "output": 0}
# A small model has a small context, needs to be led to its tools, and writes
# better code outside a JSON string than inside one.
EMBEDDED_DEFAULTS = {
    "TOOL_CALLING": "guided",
    "WINDOW_BYTES": "10000",
    "MAX_TOOLS": "4",
    "CODE_MODEL": "embedded",
    "MODEL_PRICES": json.dumps(dict.fromkeys(("embedded", EMBEDDED_VISION), FREE)),
}
TRANSCRIBER = "/local/v1"
NOT_FOR_THE_SECRET = (*FROM_THE_STACK, *COMMAND_NAMES, PERSONA_FILE, "IOT_ENDPOINT")


@dataclass(frozen=True)
class Stack:
    """A running bot. `settings` is None if it belongs to another command, or to AWS."""

    client: Client
    settings: Settings | None = None
    model: EmbeddedModel | None = None

    def warm(self, session_id: str) -> None:
        """Have the embedded model read ahead in the background, if that needs no download."""
        is_guided = self.settings and self.settings.of(ModelSettings).is_guided
        if is_guided and self.model and self.model.is_fetched():
            client = Client(self.client.url, self.client.token)
            threading.Thread(target=client.warm, args=[session_id], daemon=True).start()


def wants_embedded_model(values: dict[str, str]) -> bool:
    return "OPENAI_BASE_URL" not in values and (
        "LOCAL_MODEL" in values or "OPENAI_API_KEY" not in values
    )


@contextmanager
def local_stack(
    data: Path,
    values: dict[str, str],
    *,
    port: int = 0,
    head: bool = True,
    shared: bool = True,
    voice: bool = False,
    lan: bool = False,
) -> Iterator[Stack]:
    """Start the stack, or join the one that is running on this data.

    A stack that is about to end is not `shared`: other commands wait for their turn. With
    `voice`, the robot has this computer's microphone and speaker. With `lan`, real ones can come.
    """
    data = folder.prepare(data)
    with folder.ownership(data) as ours, ExitStack() as parts:
        if not ours:
            yield _join(data)
            return
        listener = parts.enter_context(listen(port) if port else listen_as_before(data / "port"))
        url = address(listener)
        cloud = parts.enter_context(closing(Cloud(data)))
        model = None
        if wants_embedded_model(values):
            model = parts.enter_context(closing(EmbeddedModel(values.get("LOCAL_MODEL", ""), data)))
        workshop = _workshop(values, data, parts)
        voice_config, tools = values.get("VOICE_CONFIG", ""), values.get("ROBOT_TOOLS", "")
        persona = {"PERSONA": values[PERSONA_FILE]} if PERSONA_FILE in values else {}
        plugin_packages.install(parse_settings(values), data)
        values = _local_values(values, data, model) | robot_settings(values, data, voice, lan)
        if not further_endpoint(parse_settings(values).of(ModelSettings), "transcribe"):
            values["TRANSCRIBE_MODEL"], values["TRANSCRIBE_API_KEY"] = (
                "whisper",
                values["API_TOKEN"],
            )
            values["TRANSCRIBE_BASE_URL"] = url + TRANSCRIBER
        zone = this_computers_zone()
        cloud.deploy({"DefaultTimezone": zone} if zone else {})
        cloud.put_secret(values)
        # The token and the endpoints are here too: a script needs the one, and a container must
        # reach the others by another name.
        env = cloud.function_environment() | {
            name: value for name, value in values.items() if name.endswith(("_URL", "API_TOKEN"))
        }
        env |= workshop
        log = data / "logs" / "function.log"
        gateway = Child(
            "kubifuri.stack.gateway",
            data,
            voice_config,
            cloud.invocations,
            log=log,
            env=env | persona,
            listener=listener,
        )
        parts.callback(gateway.close)
        if lan:
            parts.callback(open_to_the_network(cloud, data).close)
        if head and SIMULATED in parse_settings(values).of(RobotSettings).names:
            robot = start_head(cloud, data, SIMULATED, voice_config, tools, has_real_senses=voice)
            parts.callback(robot.close)
            robot.wait_until(lambda: "Online" in robot.output())
        gateway.wait_until(lambda: "startup complete" in gateway.output())
        folder.write_private(data / folder.ENV_FILE, json.dumps({"Parameters": env}, indent=2))
        if shared:
            folder.write_private(data / folder.URL_FILE, url)
        settings = parse_settings(values | {"DEFAULT_TIMEZONE": env["DEFAULT_TIMEZONE"]})
        yield Stack(Client(url, values["API_TOKEN"]), settings, model)


def _workshop(values: dict[str, str], data: Path, parts: ExitStack) -> dict[str, str]:
    """Start the workshop if it is on, and return the settings that lead the function to it."""
    if values.get("WORKSHOP", "").lower() != "on":
        return {}
    if not has_bubblewrap():
        note("The workshop is off: bubblewrap is missing, or may not confine here.", "yellow")
        return {}
    workshop = LocalWorkshop(data, values.get("WORKSHOP_WHEELS", ""))
    return parts.enter_context(closing(workshop)).settings


def _join(data: Path) -> Stack:
    if not (found := folder.running(data)):
        raise CommandError(f"The stack in {data} has just stopped. Try again.")
    url, env = found
    note(f"Using the bot that another command is running in {data}, with that one's settings.")
    return Stack(Client(url, env["API_TOKEN"]))


def _local_values(
    values: dict[str, str], data: Path, model: EmbeddedModel | None
) -> dict[str, str]:
    has_socket = "SLACK_APP_TOKEN" in values
    values = {name: value for name, value in values.items() if name not in NOT_FOR_THE_SECRET}
    if model:
        local = {"OPENAI_BASE_URL": model.url, "MODEL": "embedded"}
        values = EMBEDDED_DEFAULTS | values | local | {"OPENAI_API_KEY": ""}
        if "EMBEDDING_BASE_URL" not in values and values.get("EMBEDDING_MODEL") != "off":
            values["EMBEDDING_MODEL"] = "embedded"
        if "VISION_BASE_URL" not in values:
            values |= {"VISION_MODEL": EMBEDDED_VISION, "VISION_API_KEY": ""}
        if "FALLBACK_BASE_URL" not in values:
            values |= {"FALLBACK_MODEL": "", "FALLBACK_API_KEY": ""}
    if is_loopback(values.get("OPENAI_BASE_URL", "")):
        values.setdefault("TURN_SECONDS", LOCAL_MODEL_SECONDS)
    if has_socket:  # Slack signs nothing there, so the local stack signs with a secret of its own.
        values.setdefault("SLACK_SIGNING_SECRET", secrets.token_hex(16))
    token = folder.kept_token(data)
    return {"API_TOKEN": token, "TRACE_DAYS": TRACE_DAYS} | values
