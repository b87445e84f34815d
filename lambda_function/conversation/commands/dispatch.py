"""Finds the command that a message names. The smallest ones are here too."""

import unicodedata
from collections.abc import Callable
from functools import partial

from lambda_function import access
from lambda_function.conversation import approvals as approving
from lambda_function.conversation.commands import tasks
from lambda_function.core.phrases import say
from lambda_function.core.turn import Turn
from lambda_function.features.code import commands as tool_keeping
from lambda_function.features.people import privacy
from lambda_function.storage import budgets
from lambda_function.storage.sessions import Session


def find_command(turn: Turn) -> Callable[[], str] | None:
    """What to run in place of a turn: a command, or the refusal of a stranger."""
    # A command that was copied from one of our messages brings its markup along.
    name, *rest = turn.message.text.replace("\u200b", "").strip().split(maxsplit=1) or [""]
    if name.startswith("`/"):
        name, rest = name.strip("`"), [part.removesuffix("`") for part in rest]
    name = unicodedata.normalize("NFKC", name).lower()  # Japanese keyboards give ／ｎｅｗ.
    if name != "/whoami" and not access.is_allowed(turn.message, turn.settings):
        return lambda: say("not_allowed", turn.language, id=turn.message.author or "?")
    if name not in COMMANDS or turn.message.scheduled:
        return None
    if name in FOR_OWNERS and not turn.is_owner:
        return lambda: say("owners_only", turn.language)
    return partial(COMMANDS[name], turn, "".join(rest).strip())


def _help(turn: Turn, _: str) -> str:
    return "\n".join(say(key, turn.language) for key in ["help", *["help_owners"] * turn.is_owner])


def _whoami(turn: Turn, _: str) -> str:
    message = turn.message
    role = say("owner" if turn.is_owner else "member", turn.language)
    return say(
        "whoami", turn.language, id=message.author or "?", role=role, session=message.session_id
    )


def _usage(turn: Turn, _: str) -> str:
    tokens = budgets.tokens(turn.message, turn.settings).counters[0]
    searches = budgets.searches(turn.message, turn.settings).counters[0]
    return say(
        "usage",
        turn.language,
        tokens=f"{tokens.used():,} / {tokens.limit:,}",
        searches=f"{searches.used():,} / {searches.limit:,}",
        zone=turn.settings.timezone,
    )


def _new(turn: Turn, _: str) -> str:
    Session(turn.settings, turn.message.session_id).start_afresh()
    return say("afresh", turn.language)


COMMANDS: dict[str, Callable[[Turn, str], str]] = {
    "/help": _help,
    "/whoami": _whoami,
    "/usage": _usage,
    "/new": _new,
    "/memory": privacy.memory,
    "/forget": privacy.forget,
    "/approve": partial(approving.decide, approve=True),
    "/deny": partial(approving.decide, approve=False),
    "/task": tasks.task,
    "/stop": tasks.stop,
    "/tools": tool_keeping.tools,
}
FOR_OWNERS = ("/approve", "/deny", "/task", "/stop")
