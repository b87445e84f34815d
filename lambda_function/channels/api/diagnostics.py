"""`POST /diagnostics`: tries each part from inside the function, under its role."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from device.protocol import PRESENCE_ID
from lambda_function.channels.api import plugins
from lambda_function.channels.api.chat import TURN_SECONDS
from lambda_function.channels.invocation import Invocation
from lambda_function.coldstart.imports import importing_the_agent
from lambda_function.core.deadline import Deadline
from lambda_function.core.errors import BotError
from lambda_function.core.gateway import Request, Response, respond
from lambda_function.core.messages import Incoming
from lambda_function.core.settings import Settings
from lambda_function.features.head.robot import Robot, RobotError
from lambda_function.services.dynamodb import Table

MAX_CLOCK_ERROR_SECONDS = 3


class AbsentError(Exception):
    """The feature is off. The text says what turns it on."""


def run(request: Request, invocation: Invocation) -> Response:
    settings, deadline = invocation.settings, invocation.deadline(TURN_SECONDS)

    def attempt(name: str) -> dict[str, str]:
        try:
            status, message = "ok", CHECKS[name](settings, deadline)
        except AbsentError as absence:
            status, message = "off", str(absence)
        except BotError as error:
            status, message = "fault", str(error)
        return {"name": name, "status": status, "message": settings.redact(message)}

    names = [name for name in CHECKS if name not in request.query.get("skip", "").split(",")]
    with ThreadPoolExecutor(len(CHECKS)) as pool:
        return respond({"checks": list(pool.map(attempt, names))})


def _plugins(settings: Settings, deadline: Deadline) -> str:
    if not (found := plugins.report(settings, deadline)):
        raise AbsentError("Set PLUGINS or MCP_SERVERS.")
    if problems := [f"{each['source']}: {each['problem']}" for each in found if each["problem"]]:
        raise BotError(" ".join(problems))
    return f"{sum(len(each['tools']) for each in found)} tools. `kubifuri plugins` lists them."


def _wolfram(settings: Settings, _: Deadline) -> str:
    if not settings.wolfram_app_id:
        raise AbsentError("Set WOLFRAM_APP_ID.")
    return "An AppID is set. It was not tried, as that costs a query."


def _workshop(settings: Settings, deadline: Deadline) -> str:
    from lambda_function.features.code import workshop

    if not settings.workshop_function:
        raise AbsentError("Set WORKSHOP=on, with bubblewrap; in AWS, the parameter Workshop.")
    report = workshop.call(settings, deadline, pins=[], command="python3 -V")
    return f"It runs {report['output']}."


def _tables(settings: Settings, _: Deadline) -> str:
    from lambda_function.storage.sessions import Session

    session = Session(settings, "diagnostics")
    session.window()
    session.state.get("diagnostics")
    Table(settings.robot_table).get(session.state.key("diagnostics"))
    return f"All three can be read. Sessions are keyed by {next(iter(session.key))}."


def _model(settings: Settings, deadline: Deadline) -> str:
    with importing_the_agent():
        from lambda_function.conversation.agent import loop
    from lambda_function.core.turn import Turn
    from lambda_function.storage.idempotency import Receipt

    # Without the fallback, which would hide a fault, and without a head to move.
    settings = replace(settings, fallback_model="", robot_name="", plugins=(), mcp_servers=())
    message = Incoming(session_id="diagnostics", text="Reply with the word OK.")
    loop.ask(Turn(message, settings, deadline, "en", Receipt(settings, message)), [])
    return f"{settings.model} answers, with TOOL_CALLING={settings.tool_calling}."


def _search(settings: Settings, deadline: Deadline) -> str:
    from lambda_function.features.search.serpapi import searches_left

    if not settings.serpapi_api_key:
        raise AbsentError("Set SERPAPI_API_KEY.")
    if not (left := searches_left(settings, deadline)):
        raise BotError("No searches are left. Wait for next month, or change the SerpAPI plan.")
    return f"{left:,} searches are left."


def _robot(settings: Settings, deadline: Deadline) -> str:
    if not settings.robot_name:
        raise AbsentError("Run `kubifuri robot add NAME`.")
    robot = Robot(settings, deadline)
    try:
        presence = robot.ping(robot.report(PRESENCE_ID))
    except RobotError as error:
        if error.code != "robot_offline":
            raise BotError(
                "IoT Core or RobotTable could not be used. Check IOT_ENDPOINT."
            ) from error
        raise BotError(
            f"{settings.robot_name} does not answer. On the Pi, run `journalctl -u 'kubifuri@*'`, "
            "and check that the name in robot.toml is ROBOT_NAME."
        ) from error
    if abs(presence.clock - time.time()) > MAX_CLOCK_ERROR_SECONDS:
        raise RobotError("robot_clock")
    return f"{settings.robot_name} is online, at {presence.pose}."


def _slack(settings: Settings, deadline: Deadline) -> str:
    from lambda_function.channels.slack.messenger import call

    _need_both(settings, "SLACK_SIGNING_SECRET", "SLACK_BOT_TOKEN")
    found = call(settings, "auth.test", deadline).json_object()
    if not found.get("ok"):
        raise BotError(
            "Slack refused SLACK_BOT_TOKEN. Copy the xoxb- token from OAuth & Permissions."
        )
    return f"Signed in as {found.get('user')}.{_owners(settings, 'slack:')}"


def _line(settings: Settings, deadline: Deadline) -> str:
    from lambda_function.channels.line.messenger import call

    _need_both(settings, "LINE_CHANNEL_SECRET", "LINE_CHANNEL_ACCESS_TOKEN")
    reply = call(settings, "info", deadline)
    if reply.status != 200:
        raise BotError(
            "LINE refused LINE_CHANNEL_ACCESS_TOKEN. Issue one on the Messaging API tab."
        )
    return f"Signed in as {reply.json_object().get('displayName')}.{_owners(settings, 'line:')}"


def _need_both(settings: Settings, *names: str) -> None:
    if missing := [name for name in names if not getattr(settings, name.lower())]:
        raise (AbsentError if len(missing) > 1 else BotError)(f"Set {' and '.join(missing)}.")


def _owners(settings: Settings, prefix: str) -> str:
    if any(owner.startswith(prefix) for owner in settings.owner_ids):
        return ""
    return " It has no owner yet: send /whoami, and put the id into OWNER_IDS."


CHECKS: dict[str, Callable[[Settings, Deadline], str]] = {
    "tables": _tables,
    "model": _model,
    "search": _search,
    "wolfram": _wolfram,
    "plugins": _plugins,
    "workshop": _workshop,
    "robot": _robot,
    "slack": _slack,
    "line": _line,
}
