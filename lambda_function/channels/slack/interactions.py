"""Buttons, their presses, and the slash command. Each becomes its sender's own message."""

import json
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qsl

from lambda_function.channels.slack.contents import plain
from lambda_function.core.channel import Post
from lambda_function.core.jobs import Envelope, Job
from lambda_function.core.text import digest

ACTION = "kubifuri_"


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


def parse(form: bytes) -> Job | None:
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
    channel, text = fields["channel_id"], plain(fields.get("text", "")).lstrip("/／") or "help"
    address = {"channel": channel, "thread_ts": "", "response_url": fields.get("response_url", "")}
    name, user = fields["trigger_id"], fields["user_id"]
    return _job("slash", name, f"slack:{channel}", user, f"/{text}", address)


def _job(kind: str, id: str, session_id: str, user: str, text: str, address: dict[str, str]) -> Job:
    in_group = not address["channel"].startswith("D")
    message = Envelope(
        id=id, session_id=session_id, text=text, account=f"slack:{user}", in_group=in_group
    )
    return Job(channel="slack", kind=kind, message=message, payload=address)
