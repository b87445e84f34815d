"""Calls Slack's Web API, which reports most failures with status 200."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import urljoin, urlsplit

from lambda_function.channels.retries import BEST_EFFORT_SECONDS, with_retries
from lambda_function.channels.slack import SlackSettings
from lambda_function.channels.slack.contents import Fields
from lambda_function.channels.slack.store import MEMBERSHIPS
from lambda_function.core.clock import Deadline
from lambda_function.core.errors import BotError, TryLaterError, UndeliverableError
from lambda_function.core.message import MAX_FILE_BYTES
from lambda_function.services.dynamodb import transact
from lambda_function.services.http import HttpReply, fetch
from lambda_function.services.telemetry import log_failure
from lambda_function.storage.collection import Storage

MOST_PAGES = 10
MOST_REDIRECTS = 3
REDIRECTS = (301, 302, 303, 307, 308)
PASSING_ERRORS = (
    *("ratelimited", "rate_limited", "internal_error", "fatal_error"),
    *("service_unavailable", "request_timeout"),
)

ASKING_SECONDS = 5
FRESH_SECONDS = 3600
NOT_A_FULL_MEMBER = ("is_restricted", "is_ultra_restricted", "is_stranger", "deleted")


class WebApi:
    def __init__(self, settings: SlackSettings) -> None:
        self._url = settings.slack_api_url
        self._headers = {"Authorization": f"Bearer {settings.slack_bot_token}"}

    def request(self, method: str, deadline: Deadline, **body: Any) -> HttpReply:
        url = f"{self._url}/{method}"
        return fetch("POST", url, service="Slack", deadline=deadline, headers=self._headers, **body)

    def call(self, method: str, deadline: Deadline, **body: Any) -> Fields:
        """Call through rate limits and faults, and raise unless it is accepted."""
        return accepted(with_retries(lambda: self.request(method, deadline, **body), deadline))

    def best_effort(self, method: str, **body: Any) -> Fields:
        """Make a call that a turn can do without. If it fails, the result is empty."""
        with suppress(BotError):
            return accepted(self.request(method, Deadline.after(BEST_EFFORT_SECONDS), **body))
        return {}

    def user(self, user_id: str) -> Fields:
        found = self.best_effort("users.info", data={"user": user_id, "include_locale": "true"})
        user = found.get("user") or {}
        name = (user.get("profile") or {}).get("display_name") or user.get("real_name")
        return {"name": name, "locale": user.get("locale"), "zone": user.get("tz")}

    def messages(
        self, channel: str, thread: str, deadline: Deadline, query: Fields, *, strict: bool = False
    ) -> Iterator[Fields]:
        """Yield a thread's messages, or with no thread a channel's, as far as Slack gives them.

        If `strict`, raise `TryLaterError` where Slack would give more at another time.
        """
        method = "conversations.replies" if thread else "conversations.history"
        query = query | {"channel": channel, "limit": "200"} | ({"ts": thread} if thread else {})
        with suppress(UndeliverableError if strict else BotError):
            for _ in range(MOST_PAGES):
                page = self.call(method, deadline, data=query)
                yield from page.get("messages") or []
                if not (cursor := (page.get("response_metadata") or {}).get("next_cursor")):
                    return
                query["cursor"] = cursor

    def download(self, url: str, deadline: Deadline) -> bytes:
        options: Fields = {"headers": self._headers, "max_bytes": MAX_FILE_BYTES}
        reply = self._at_own_host("files", "GET", url, deadline, **options)
        for _ in range(MOST_REDIRECTS):
            if reply.status in REDIRECTS:
                url = urljoin(url, reply.headers.get("location", ""))
                options["headers"] = self._headers_for(url)
                get = partial(fetch, "GET", url, service="Slack", deadline=deadline, **options)
                reply = with_retries(get, deadline)
        if reply.status != 200:  # Without `files:read`, it leads to a page for signing in.
            raise BotError(f"Slack did not give the file (HTTP {reply.status}).")
        return reply.body

    def _headers_for(self, url: str) -> dict[str, str]:
        """Enterprise Grid keeps files on another host. slack-files.com signs its addresses."""
        if re.match(r"https://slack-files\.com/", url):
            return {}
        is_a_file = re.match(r"https://files(-[a-z]+)?\.slack\.com/", url)
        if not is_a_file and not url.startswith(f"{self._host('files')}/"):
            raise UndeliverableError("Slack sent the download to a host that is not for files.")
        return self._headers

    def _host(self, name: str) -> str:
        api = urlsplit(self._url)
        is_slack = api.hostname == "slack.com"
        return f"https://{name}.slack.com" if is_slack else f"{api.scheme}://{api.netloc}"

    def upload(self, name: str, data: bytes, deadline: Deadline) -> str:
        """Hand a file over, and return its id. Nobody sees it until it is completed."""
        about = {"filename": name, "length": len(data)}
        place = self.call("files.getUploadURLExternal", deadline, data=about)
        url = str(place.get("upload_url"))
        reply = self._at_own_host("files", "POST", url, deadline, data=data)
        if reply.status != 200:
            raise TryLaterError(f"Slack did not take the file (HTTP {reply.status}).")
        return str(place.get("file_id"))

    def respond(self, url: str, message: Fields, deadline: Deadline) -> None:
        """Answer a slash command, so that only its sender sees it."""
        body = message | {"response_type": "ephemeral", "replace_original": False}
        reply = self._at_own_host("hooks", "POST", url, deadline, json=body)
        if reply.status != 200:
            raise UndeliverableError(f"Slack refused the answer (HTTP {reply.status}).")

    def _at_own_host(
        self, name: str, verb: str, url: str, until: Deadline, **how: Any
    ) -> HttpReply:
        """A file's address can be anybody's, and the token must not follow it there."""
        if not url.startswith(f"{self._host(name)}/"):
            raise UndeliverableError("The address is not on Slack's own host.")
        return with_retries(lambda: fetch(verb, url, service="Slack", deadline=until, **how), until)


def accepted(reply: HttpReply) -> Fields:
    if not (result := reply.json_object()).get("ok"):
        error = re.sub(r"\W", "", str(result.get("error", reply.status)))[:40]
        failure = TryLaterError if error in PASSING_ERRORS else UndeliverableError
        raise failure(f"Slack refused the message: {error}.")
    return result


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
