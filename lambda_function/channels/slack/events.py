"""Reads Slack's events, the presses of buttons and the slash command."""

import hmac
import json
import re
import time
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qsl

from lambda_function.channels.slack import SlackSettings, contents
from lambda_function.core.channel import Post
from lambda_function.core.errors import BotError
from lambda_function.core.gateway import Request
from lambda_function.core.jobs import Envelope, Job
from lambda_function.core.text import digest

MAX_AGE_SECONDS = 300
NEW_MESSAGE_SUBTYPES = (None, "file_share", "thread_broadcast")
FOR_OTHERS = "<@|<!(subteam|here|channel|everyone)"

ACTION = "kubifuri_"


def verify(request: Request, settings: SlackSettings) -> None:
    timestamp = request.headers.get("x-slack-request-timestamp", "")
    is_a_time = re.fullmatch("[0-9]{1,12}", timestamp)
    fresh = is_a_time and abs(time.time() - int(timestamp)) <= MAX_AGE_SECONDS
    if fresh and settings.slack_signing_secret and settings.slack_bot_token:
        signed = f"v0:{timestamp}:".encode() + request.body()
        expected = hmac.digest(settings.slack_signing_secret.encode(), signed, "sha256").hex()
        if request.header_matches("x-slack-signature", f"v0={expected}"):
            return
    message = "The signature is wrong or stale; check SLACK_SIGNING_SECRET and SLACK_BOT_TOKEN."
    raise BotError(message, code="bad_signature", status=401)


def parse(body: dict[str, Any]) -> Job | None:
    event = body.get("event") or {}
    # A message that has replies is not deleted, but changed into a tombstone.
    is_a_tombstone = (event.get("message") or {}).get("subtype") == "tombstone"
    if event.get("subtype") == "message_deleted" or is_a_tombstone:
        return _retraction(event)
    if event.get("type") == "reaction_added":
        return _reaction(body, event)
    if event.get("type") == "member_left_channel":
        user, room = event["user"], f"slack:{event['channel']}"
        return _job(
            "departure",
            body["event_id"],
            room,
            user,
            "",
            {"accounts": f"slack:{user}", "channel": event["channel"]},
        )
    if event.get("type") not in ("message", "app_mention") or "edited" in event:
        return None
    ours = [a["user_id"] for a in body.get("authorizations") or [] if a.get("is_bot")]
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
    return Job("retraction", "slack", Envelope(id=ts, message_id=ts, session_id=session_id))


def buttons_block(post: Post, session_id: str) -> dict[str, Any]:
    elements = [
        {
            "type": "button",
            "action_id": f"{ACTION}{index}",
            "text": {"type": "plain_text", "text": button.label},
            "value": json.dumps([post.key, session_id, button.says], ensure_ascii=False),
        }
        for index, button in enumerate(post.buttons)
    ]
    return {"type": "actions", "elements": elements}


def parse_form(form: bytes) -> Job | None:
    fields = dict(parse_qsl(form.decode()))
    if "payload" in fields:
        return _press(json.loads(fields["payload"]))
    return _command(fields) if "command" in fields else None  # Slack also sends a check of TLS.


def _press(payload: dict[str, Any]) -> Job | None:
    [action, *_] = payload.get("actions") or [{}]
    if payload["type"] != "block_actions" or not action.get("action_id", "").startswith(ACTION):
        return None
    key, session_id, says = json.loads(action["value"])
    container, user = payload.get("container") or {}, payload["user"]["id"]
    _, channel, *thread = session_id.split(":")
    if channel != (container.get("channel_id") or payload["channel"]["id"]):
        return None  # The message was shared into another chat.
    in_thread = (payload.get("message") or {}).get("thread_ts") or "".join(thread)
    address = {"channel": channel, "thread_ts": in_thread}
    if container.get("is_ephemeral"):
        address["response_url"] = payload["response_url"]
    # With one id for all of a person's presses of a button, only the first counts.
    job = _job("message", digest(key, says, user), session_id, user, says, address)
    own_team = (payload.get("team") or {}).get("id")
    if own_team and payload["user"].get("team_id", own_team) != own_team:
        return replace(job, message=replace(job.message, stated_role="stranger"))
    return job


def _command(fields: dict[str, str]) -> Job:
    channel, user = fields["channel_id"], fields["user_id"]
    text = contents.plain(fields.get("text", "")).lstrip("/／") or "help"
    address = {"channel": channel, "thread_ts": "", "response_url": fields.get("response_url", "")}
    return _job("slash", fields["trigger_id"], f"slack:{channel}", user, f"/{text}", address)


def _reaction(body: dict[str, Any], event: dict[str, Any]) -> Job | None:
    """A skin tone follows the name, after two colons."""
    ours = [each["user_id"] for each in body.get("authorizations") or [] if each.get("is_bot")]
    if event["reaction"].partition("::")[0] not in ("-1", "thumbsdown"):
        return None
    if event.get("item_user") not in ours or not (channel := event["item"].get("channel")):
        return None
    address = {"channel": channel, "post": event["item"]["ts"]}
    return _job("reaction", body["event_id"], f"slack:{channel}", event["user"], "", address)


def _job(kind: str, id: str, session_id: str, user: str, text: str, address: dict[str, str]) -> Job:
    in_group = not address["channel"].startswith("D")
    message = Envelope(
        id=id, session_id=session_id, text=text, account=f"slack:{user}", in_group=in_group
    )
    return Job(channel="slack", kind=kind, message=message, payload=address)
