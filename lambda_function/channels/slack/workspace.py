"""Tells the full members of the bot's own workspace from its guests and from other workspaces."""

import time

from lambda_function.channels.slack.store import MEMBERSHIPS
from lambda_function.channels.slack.web_api import WebApi
from lambda_function.core.deadline import Deadline
from lambda_function.core.errors import TryLaterError, UndeliverableError
from lambda_function.services.dynamodb import transact
from lambda_function.services.telemetry import log_failure
from lambda_function.storage.collection import Storage

ASKING_SECONDS = 5
FRESH_SECONDS = 3600
NOT_A_FULL_MEMBER = ("is_restricted", "is_ultra_restricted", "is_stranger", "deleted")


def is_full_member(account: str, api: WebApi, storage: Storage) -> bool:
    """Raise `TryLaterError` if Slack cannot say now, and has not said before."""
    memberships = MEMBERSHIPS.of(storage, account)
    known = memberships.get()
    if known and time.time() < known["at"] + FRESH_SECONDS:
        return bool(known["is_member"])
    try:
        is_member = _ask_slack(account.removeprefix("slack:"), api)
    except UndeliverableError as error:
        log_failure("workspace not known", error, reason=str(error))
        return False
    except TryLaterError:
        if not known:
            raise
        return bool(known["is_member"])
    transact(memberships.put("", {"is_member": is_member, "at": time.time()}))
    return is_member


def _ask_slack(user_id: str, api: WebApi) -> bool:
    deadline = Deadline.after(ASKING_SECONDS)
    user = api.call("users.info", deadline, data={"user": user_id}).get("user") or {}
    if any(user.get(flag) for flag in NOT_A_FULL_MEMBER):
        return False
    # In an Enterprise organisation, a person can belong to several workspaces.
    teams = [user.get("team_id"), *(user.get("enterprise_user") or {}).get("teams", [])]
    return api.call("auth.test", deadline).get("team_id") in teams
