"""Reads Slack's events."""

import hmac
import re
import time
from typing import Any

from lambda_function.channels.slack import SlackSettings, contents
from lambda_function.core.errors import BotError
from lambda_function.core.gateway import Request
from lambda_function.core.jobs import Envelope, Job

MAX_AGE_SECONDS = 300
NEW_MESSAGE_SUBTYPES = (None, "file_share", "thread_broadcast")
FOR_OTHERS = "<@|<!(subteam|here|channel|everyone)"


def verify(request: Request, settings: SlackSettings) -> None:
    timestamp = request.headers.get("x-slack-request-timestamp", "")
    fresh = (
        re.fullmatch("[0-9]{1,12}", timestamp)
        and abs(time.time() - int(timestamp)) <= MAX_AGE_SECONDS
    )
    if fresh and settings.slack_signing_secret and settings.slack_bot_token:
        signed = f"v0:{timestamp}:".encode() + request.body()
        expected = (
            "v0=" + hmac.digest(settings.slack_signing_secret.encode(), signed, "sha256").hex()
        )
        if request.header_matches("x-slack-signature", expected):
            return
    message = "The signature is wrong or stale; check SLACK_SIGNING_SECRET and SLACK_BOT_TOKEN."
    raise BotError(message, code="bad_signature", status=401)


def parse(body: dict[str, Any]) -> Job | None:
    event = body.get("event") or {}
    # A message that has replies is not deleted, but changed into a tombstone.
    if (
        event.get("subtype") == "message_deleted"
        or (event.get("message") or {}).get("subtype") == "tombstone"
    ):
        return _retraction(event)
    if event.get("type") not in ("message", "app_mention") or "edited" in event:
        return None
    ours = [a["user_id"] for a in body.get("authorizations") or [] if a.get("is_bot")]
    ours = ours or body.get("authed_users") or []
    from_a_person = event.get("user") not in (None, "USLACKBOT", *ours) and not event.get("bot_id")
    if event.get("subtype") not in NEW_MESSAGE_SUBTYPES or not from_a_person:
        return None

    text, mentions = event.get("text") or "", 0
    for bot in ours:
        text, found = re.subn(rf"<@{re.escape(bot)}(\|[^>]*)?>", "", text)
        mentions += found
    channel, direct = event["channel"], _is_direct(event)
    addressed = direct or mentions or event["type"] == "app_mention"
    if not addressed and ("thread_ts" not in event or re.search(FOR_OTHERS, text)):
        return None

    quotes, files = contents.quotes(event), contents.files(event)
    thread = event.get("thread_ts") or ("" if direct else event["ts"])
    address = {"channel": channel, "thread_ts": thread, "ts": event["ts"], "event": event["type"]}
    team = event.get("user_team") or event.get("team") or body.get("team_id") or ""
    installed = [each for each in body.get("authorizations") or [] if "team_id" in each] or [body]
    own_teams = {each.get(name) for each in installed for name in ("team_id", "enterprise_id")}
    return Job(
        channel="slack",
        kind="message" if addressed else "aside",
        payload=address | {"team": team, "bot": "".join(ours[:1])},
        files=files,
        quotes=quotes,
        message=Envelope(
            # Not the event's id: one mention is two events, `app_mention` and `message`.
            id=event["ts"],
            message_id=event["ts"],
            session_id=_session_id(event, thread),
            text=contents.plain(text) or ("" if quotes or files else "/help"),
            account=f"slack:{event['user']}",
            in_group=not direct,
            stated_role="stranger" if team and team not in own_teams else None,
        ),
    )


def _is_direct(event: dict[str, Any]) -> bool:
    """An `app_mention` has no `channel_type`."""
    return bool(event.get("channel_type", "im" if event["channel"][0] == "D" else "") == "im")


def _session_id(event: dict[str, Any], thread: str) -> str:
    suffix = "" if _is_direct(event) else f":{thread}"
    return f"slack:{event['channel']}{suffix}"


def _retraction(event: dict[str, Any]) -> Job:
    previous = event.get("previous_message") or {}
    ts = event.get("deleted_ts") or previous["ts"]
    session_id = _session_id(event, previous.get("thread_ts") or ts)
    message = Envelope(id=ts, message_id=ts, session_id=session_id)
    return Job(channel="slack", kind="retraction", message=message, payload={})
