"""Slack's Web API, and the events that it sends."""

import hmac
import json
import re
import time
from collections import deque
from itertools import count
from urllib.parse import parse_qsl

from tests.fakes.server import FakeServer, Reply
from tests.support import http_event

SECRET, TOKEN, BOT = "slack-signing-0123456789", "xoxb-0123456789", "UBOT"
PNG = b"\x89PNG\r\n\x1a\n" + b"\0" * 20
_clock = count(int(time.time() * 1e6))


def signed(body, age=0, secret=SECRET, **headers):
    text, timestamp = json.dumps(body), str(int(time.time() - age))
    digest = hmac.digest(secret.encode(), f"v0:{timestamp}:{text}".encode(), "sha256").hex()
    headers |= {"x-slack-request-timestamp": timestamp, "x-slack-signature": f"v0={digest}"}
    return http_event("POST", "/slack/events", text, headers=headers)


def event(text, kind="app_mention", channel="C1", user="U1", **fields):
    inner = {"type": kind, "text": text, "channel": channel, "user": user}
    inner |= {"ts": f"{next(_clock) / 1e6:.6f}"} | fields
    if channel.startswith("D"):
        inner |= {"type": "message", "channel_type": "im"}
    authorizations = [{"user_id": BOT, "is_bot": True}]
    return {
        "type": "event_callback",
        "event_id": f"Ev{next(_clock)}",
        "event": inner,
        "authorizations": authorizations,
    }


class FakeSlack(FakeServer):
    def __init__(self):
        super().__init__()
        self.posts, self.refusals = [], deque()

    @property
    def texts(self):
        return [post["text"] for post in self.posts]

    @property
    def methods(self):
        return [request.path.removeprefix("/api/") for request in self.requests]

    def answer(self, request):
        if request.headers.get("authorization") != f"Bearer {TOKEN}":
            return Reply({"ok": False, "error": "invalid_auth"})
        if request.path.startswith("/files-pri/"):
            return Reply(PNG)
        is_json = "json" in request.headers.get("content-type", "")
        fields = request.json if is_json else dict(parse_qsl(request.body.decode()))
        match request.path.removeprefix("/api/"):
            case "chat.postMessage":
                return self._post(fields)
            case "users.info" if not is_json:
                user = {"profile": {"display_name": f"name-{fields['user']}"}, "locale": "en-US"}
                user["tz"] = "Asia/Taipei"
                return Reply({"ok": True, "user": user})
            case "assistant.threads.setStatus" if {"channel_id", "thread_ts", "status"} <= set(
                fields
            ):
                return Reply({"ok": True})
            case "reactions.add" | "reactions.remove" | "auth.test":
                return Reply({"ok": True, "user": "kubifuri"})
        return Reply({"ok": False, "error": "unknown_method"})

    def _post(self, post):
        if self.refusals and (refusal := self.refusals.popleft()):
            return refusal
        if not post.get("text", "").strip():
            return Reply({"ok": False, "error": "no_text"})
        if len(post["text"]) > 4000:
            return Reply({"ok": False, "error": "msg_too_long"})
        self.posts.append(post | {"notifies": bool(re.search("<[!@]", post["text"]))})
        return Reply({"ok": True})
