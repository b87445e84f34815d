"""Reads Slack's events."""

import hmac
import re
import time
from typing import Any

from lambda_function.channels.slack import SlackSettings
from lambda_function.core.errors import BotError
from lambda_function.core.gateway import Request
from lambda_function.core.jobs import Envelope, Job
from lambda_function.core.text import well_formed

MAX_AGE_SECONDS = 300
NEW_MESSAGE_SUBTYPES = (None, "file_share", "thread_broadcast")
PICTURE_TYPES = ("image/jpeg", "image/png", "image/gif", "image/webp")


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
    channel, direct = event["channel"], event.get("channel_type") == "im"
    addressed = direct or mentions or event["type"] == "app_mention"
    if not addressed and "thread_ts" not in event:
        return None

    files = event.get("files") or []
    pictures = [url for file in files if (url := _picture_url(file))]
    text = _plain(text) or ("" if pictures else "/help")
    if unread := len(files) - len(pictures):
        text = f"{text}\n[{unread} attached file(s) that you cannot open]".removeprefix("/help\n")
    thread = event.get("thread_ts") or ("" if direct else event["ts"])
    return Job(
        channel="slack",
        kind="message" if addressed else "aside",
        address={"channel": channel, "thread_ts": thread, "ts": event["ts"]},
        pictures=pictures,
        message=Envelope(
            # Not the event's id: one mention is two events, `app_mention` and `message`.
            id=event["ts"],
            message_id=event["ts"],
            session_id=_session_id(event, thread),
            text=text,
            account=f"slack:{event['user']}",
            in_group=not direct,
        ),
    )


def _session_id(event: dict[str, Any], thread: str) -> str:
    suffix = "" if event.get("channel_type") == "im" else f":{thread}"
    return f"slack:{event['channel']}{suffix}"


def _retraction(event: dict[str, Any]) -> Job:
    previous = event.get("previous_message") or {}
    ts = event.get("deleted_ts") or previous["ts"]
    session_id = _session_id(event, previous.get("thread_ts") or ts)
    message = Envelope(id=ts, message_id=ts, session_id=session_id)
    return Job(channel="slack", kind="retraction", message=message, address={})


def _picture_url(file: dict[str, Any]) -> str:
    if file.get("mimetype") not in PICTURE_TYPES:
        return ""
    return str(file.get("thumb_1024") or file.get("url_private") or "")


def _plain(text: str) -> str:
    """Undo the markup that Slack puts around what a person typed."""

    def link(match: re.Match[str]) -> str:
        url, label = match[1], match[2]
        return label if label and url.endswith(label) else f"{label} ({url})" if label else url

    text = re.sub(r"<((?:https?|mailto):[^|<>]*)(?:\|([^<>]*))?>", link, well_formed(text))
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").strip()
