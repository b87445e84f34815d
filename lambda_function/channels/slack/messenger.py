"""Answers in Slack."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

from lambda_function.channels.calling import COURTESY_SECONDS, persist
from lambda_function.channels.slack import SlackSettings
from lambda_function.channels.slack.mrkdwn import Mrkdwn
from lambda_function.channels.splitting import split
from lambda_function.core.channel import Messenger, Profile
from lambda_function.core.deadline import Deadline
from lambda_function.core.errors import BotError, TryLaterError, UndeliverableError
from lambda_function.core.language import detect
from lambda_function.core.message import Message
from lambda_function.core.phrases import say
from lambda_function.services.http import Reply, fetch

ASKS_FOR_A_COMMAND = re.compile("`/(approve|forget|stop|task|tools)")
MESSAGE_CHARACTERS = 4_000
FILE_HOST = "https://files.slack.com"
PASSING_ERRORS = (
    "ratelimited",
    "internal_error",
    "fatal_error",
    "service_unavailable",
    "request_timeout",
)


def call(settings: SlackSettings, method: str, deadline: Deadline, **request: Any) -> Reply:
    url = f"{settings.slack_api_url}/{method}"
    return fetch(
        "POST", url, service="Slack", deadline=deadline, headers=_auth(settings), **request
    )


def _auth(settings: SlackSettings) -> dict[str, str]:
    return {"Authorization": f"Bearer {settings.slack_bot_token}"}


class SlackMessenger(Messenger):
    def __init__(self, settings: SlackSettings, message: Message, address: dict[str, str]) -> None:
        self._settings, self._message, self._address = settings, message, address
        self._channel, self._thread = address["channel"], address["thread_ts"]

    @contextmanager
    def working(self) -> Iterator[None]:
        if self._thread:  # The reply clears the status.
            status = {"channel_id": self._channel, "thread_ts": self._thread}
            self._courtesy("assistant.threads.setStatus", status | {"status": "is thinking…"})
            yield
            return
        if "ts" not in self._address:  # Nothing was asked just now.
            yield
            return
        reaction = {"channel": self._channel, "timestamp": self._address["ts"], "name": "eyes"}
        self._courtesy("reactions.add", reaction)
        try:
            yield
        finally:
            self._courtesy("reactions.remove", reaction)

    def profile(self) -> Profile:
        wanted = {
            "user": self._message.person.account.removeprefix("slack:"),
            "include_locale": "true",
        }
        user = self._courtesy("users.info", wanted).get("user") or {}
        name = (user.get("profile") or {}).get("display_name") or user.get("real_name")
        return Profile.of(name, user.get("locale"), user.get("tz"))

    def picture(self, reference: str, deadline: Deadline) -> bytes:
        # A file's address can be anybody's, and the token must not follow it there.
        api = urlsplit(self._settings.slack_api_url)
        host = FILE_HOST if api.hostname == "slack.com" else f"{api.scheme}://{api.netloc}"
        if not reference.startswith(f"{host}/"):
            raise BotError("The picture is not on Slack's own host.")
        headers = _auth(self._settings)
        return fetch("GET", reference, service="Slack", deadline=deadline, headers=headers).body

    def parts(self, markdown: str) -> list[list[str]]:
        if ASKS_FOR_A_COMMAND.search(markdown):  # Slack would take a bare one for its own.
            markdown += f"\n\n{say('slack_commands', detect(markdown[-150:]))}"
        return [[text] for text in split(Mrkdwn().render(markdown), MESSAGE_CHARACTERS)]

    def send(self, texts: list[str], *, first: bool, key: str, deadline: Deadline) -> None:
        # No previews: Slack would fetch any address that a web page had talked the model into.
        post = {
            "channel": self._channel,
            "text": texts[0],
            "unfurl_links": False,
            "unfurl_media": False,
        }
        if self._thread:
            post["thread_ts"] = self._thread
        reply = persist(
            lambda: call(self._settings, "chat.postMessage", deadline, json=post), deadline
        )
        result = reply.json_object()
        if not result.get("ok"):
            error = re.sub(r"\W", "", str(result.get("error", reply.status)))[:40]
            failure = TryLaterError if error in PASSING_ERRORS else UndeliverableError
            raise failure(f"Slack refused the message: {error}.")

    def _courtesy(self, method: str, form: dict[str, str]) -> dict[str, Any]:
        with suppress(BotError):
            deadline = Deadline.after(COURTESY_SECONDS)
            return call(self._settings, method, deadline, data=form).json_object()
        return {}
