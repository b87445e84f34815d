"""`GET /sessions/{id}/overview`: all that the bot holds for a session, beside its messages."""

from typing import Any

from lambda_function.channels.api.sessions import session_id_of
from lambda_function.channels.invocation import Invocation
from lambda_function.core.gateway import Request, Response, respond
from lambda_function.core.messages import Incoming
from lambda_function.core.settings import Settings
from lambda_function.features.code.built_tools import BuiltTools
from lambda_function.features.memory.facts import facts_from
from lambda_function.features.reminders.store import Reminders
from lambda_function.features.tasks.store import Tasks
from lambda_function.storage import budgets
from lambda_function.storage.approvals import Approvals
from lambda_function.storage.sessions import Session

# Each feature that can be off: the setting that shows it is on, and the one that a user sets.
FEATURES = {
    "search": ("serpapi_api_key", "SERPAPI_API_KEY"),
    "robot": ("robot_name", "ROBOT_NAME"),
    "slack": ("slack_bot_token", "SLACK_BOT_TOKEN"),
    "line": ("line_channel_access_token", "LINE_CHANNEL_ACCESS_TOKEN"),
    "wolfram": ("wolfram_app_id", "WOLFRAM_APP_ID"),
    "plugins": ("plugins", "PLUGINS"),
    "mcp": ("mcp_servers", "MCP_SERVERS"),
    "workshop": ("workshop_function", "WORKSHOP"),
}


def read(request: Request, invocation: Invocation) -> Response:
    settings, session_id = invocation.settings, session_id_of(request)
    session, task = Session(settings, session_id), Tasks(settings, session_id).get()
    approvals = Approvals(settings, session_id).waiting()
    reminders = Reminders(settings).those_from(session_id)
    return respond(
        {
            "summary": session.window().summary.text,
            "facts": facts_from(session),
            "approvals": [
                _pick(each, "code", "tool", "shown", "valid_until") for each in approvals
            ],
            "reminders": [
                _pick(each, "id", "text", "routine", "due", "timezone", "cron")
                for each in reminders
            ],
            "task": task and _pick(task, "id", "goal", "status", "reply"),
            "tools": _tools(settings),
            "usage": _usage(settings),
            "features": [
                {"name": name, "on": bool(getattr(settings, field)), "setting": setting}
                for name, (field, setting) in FEATURES.items()
            ],
        }
    )


def _tools(settings: Settings) -> list[dict[str, Any]]:
    store = BuiltTools(settings)
    return [
        _pick(tool, "name", "description", "version", "shared")
        | _pick(store.version(tool.name, tool.version), "code", "test")
        for tool in store.all()
    ]


def _usage(settings: Settings) -> dict[str, Any]:
    owner = Incoming(session_id="", text="")
    return {
        name: {"used": counter.used(), "limit": counter.limit}
        for name, budget in (("tokens", budgets.tokens), ("searches", budgets.searches))
        for counter in budget(owner, settings).counters
    }


def _pick(record: Any, *names: str) -> dict[str, Any]:
    return {name: getattr(record, name) for name in names}
