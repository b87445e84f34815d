"""Slack's Web API, and the events that it sends."""

import hmac
import json
import re
import threading
import time
from collections import deque
from urllib.parse import parse_qsl, urlencode

from tests.fakes.pictures import picture
from tests.fakes.server import FakeServer, Reply
from tests.support import http_event, unique

SECRET, TOKEN, BOT = "slack-signing-0123456789", "xoxb-0123456789", "UBOT"
APP_TOKEN = "xapp-1-0123456789"
PNG = picture(kind="PNG")
FORM = "application/x-www-form-urlencoded"
READ_METHODS = (  # No JSON for them.
    *("users.info", "conversations.replies", "conversations.history"),
    "files.getUploadURLExternal",
)
PAGE = 15
_last, _clock = [0], threading.Lock()


def next_ts():
    with _clock:
        _last[0] = max(_last[0] + 1, time.time_ns() // 1000)
        return f"{_last[0] // 10**6}.{_last[0] % 10**6:06d}"


def signed(body, age=0, secret=SECRET, **headers):
    text, timestamp = (
        body if isinstance(body, str) else json.dumps(body),
        str(int(time.time() - age)),
    )
    digest = hmac.digest(secret.encode(), f"v0:{timestamp}:{text}".encode(), "sha256").hex()
    headers |= {"x-slack-request-timestamp": timestamp, "x-slack-signature": f"v0={digest}"}
    return http_event("POST", "/slack/events", text, headers=headers)


def signed_form(fields, **options):
    return signed(urlencode(fields), **options, **{"content-type": FORM})


def event(text, kind="app_mention", channel="C1", user="U1", **fields):
    inner = {"type": kind, "text": text, "channel": channel, "user": user, "ts": next_ts()} | fields
    if channel.startswith("D"):
        inner |= {"type": "message", "channel_type": "im"}
    return {
        "type": "event_callback",
        "event_id": unique("Ev"),
        "team_id": "T1",
        "event": inner,
        "authorizations": [{"user_id": BOT, "is_bot": True}],
    }


def press(post, label, user):
    """Return the payload for a press of the post's button whose label starts so."""
    [buttons] = [block["elements"] for block in post["blocks"] if block["type"] == "actions"]
    [button] = [each for each in buttons if each["text"]["text"].startswith(label)]
    return {
        "type": "block_actions",
        "user": {"id": user},
        "channel": {"id": post["channel"]},
        "container": {"type": "message", "channel_id": post["channel"], "message_ts": post["ts"]},
        "message": {name: post[name] for name in ("ts", "thread_ts", "text") if name in post},
        "actions": [button | {"action_ts": next_ts()}],
    }


def refusal(error):
    return Reply({"ok": False, "error": error})


class FakeSlack(FakeServer):
    """`posts` are the bot's messages as they now stand, and `others` the people's."""

    def __init__(self):
        super().__init__()
        self.users = {}  # By id, where one differs from a full member of the workspace.
        self.posts, self.others, self.ephemeral, self.refusals = [], [], [], deque()
        self.can_stream, self.files, self.socket_url = False, {}, ""
        self.uploads, self.scopes = {}, {"files:write"}
        self.is_on_a_grid, self.foreign_channels = False, set()  # Those that the bot is not in.
        self.hooks = {}  # By method. Each is given the reply once the call has taken effect.

    @property
    def texts(self):
        return [post["text"] for post in self.posts]

    @property
    def methods(self):
        return [request.path.removeprefix("/api/") for request in self.requests]

    def file(self, name, data, mimetype):
        self.files[path := f"/files-pri/{unique()}"] = data
        return {"name": name, "mimetype": mimetype, "url_private": self.url + path} | (
            {"url_private_download": f"{self.url}{path}/download"} if "pdf" in name else {}
        )

    def command(self, text, channel, user):
        fields = {"command": "/kubifuri", "text": text, "channel_id": channel, "user_id": user}
        return fields | {"trigger_id": unique(), "response_url": f"{self.url}/commands/{unique()}"}

    def answer(self, request):
        token, method = request.headers.get("authorization"), request.path.removeprefix("/api/")
        if request.path.startswith("/commands/"):
            self.ephemeral.append(request.json)
            return Reply(b"ok")
        if (file_id := request.path.removeprefix("/upload/")) in self.uploads:
            self.uploads[file_id]["data"] = request.body
            return Reply(b"OK")
        if method == "apps.connections.open" and token == f"Bearer {APP_TOKEN}":
            return Reply({"ok": True, "url": self.socket_url})
        if token != f"Bearer {TOKEN}":
            return refusal("invalid_auth")
        if request.path.startswith("/files-pri/") and self.is_on_a_grid:
            moved = request.path.replace("/files-pri/", "/files-origin/")
            return Reply(b"", 302, headers={"Location": self.url + moved})
        if request.path.startswith(("/files-pri/", "/files-origin/")):
            path = request.path.replace("/files-origin/", "/files-pri/")
            data = self.files.get(path.removesuffix("/download"), PNG)
            if data.startswith(b"%PDF") and not path.endswith("/download"):
                return Reply(b"", 302, headers={"Location": f"{self.url}/viewer"})
            return Reply(data)
        is_json = "json" in request.headers.get("content-type", "")
        if is_json and method in READ_METHODS:
            return refusal("invalid_arguments")
        reply = self._call(
            method, request.json if is_json else dict(parse_qsl(request.body.decode()))
        )
        return self.hooks.get(method, lambda reply: reply)(reply)

    def _call(self, method, fields):
        match method:
            case "chat.postMessage":
                return self._post(fields)
            case "chat.startStream" if self.can_stream:
                return self._start_stream(fields)
            case "chat.appendStream" | "chat.stopStream" | "chat.delete":
                return self._change(method, fields)
            case "conversations.replies" | "conversations.history":
                return self._read(fields)
            case "files.getUploadURLExternal" | "files.completeUploadExternal":
                return self._upload(fields) if self.scopes else refusal("missing_scope")
            case "conversations.open":
                return Reply({"ok": True, "channel": {"id": f"D{fields['users']}"}})
            case "users.info":
                user = {"profile": {"display_name": f"name-{fields['user']}"}, "locale": "en-US"}
                user |= {"tz": "Asia/Taipei", "team_id": "T1"} | self.users.get(fields["user"], {})
                return Reply({"ok": True, "user": user})
            case "assistant.threads.setStatus" if {"channel_id", "thread_ts", "status"} <= {
                *fields
            }:
                return Reply({"ok": True})
            case "reactions.add" | "reactions.remove" | "auth.test":
                return Reply({"ok": True, "user": "kubifuri", "team_id": "T1"})
        return refusal("unknown_method")

    def _post(self, post):
        if self.refusals and (refused := self.refusals.popleft()):
            return refused
        if post["channel"] in self.foreign_channels:
            return refusal("not_in_channel")
        if not post.get("text", "").strip():
            return refusal("no_text")
        if len(post["text"]) > 4000:
            return refusal("msg_too_long")
        return self._add(post) if _are_valid(post.get("blocks", [])) else refusal("invalid_blocks")

    def _add(self, post):
        notifies = bool(re.search("<[!@]", post["text"]))
        self.posts.append(post | {"ts": (ts := next_ts()), "user": BOT, "notifies": notifies})
        return Reply({"ok": True, "ts": ts})

    def _upload(self, fields):
        if "filename" in fields:
            self.uploads[file_id := unique("F")] = {"name": fields["filename"], **fields}
            url = f"{self.url}/upload/{file_id}"
            return Reply({"ok": True, "file_id": file_id, "upload_url": url})
        file = self.uploads.pop(fields["files"][0]["id"], {})
        if "data" not in file or len(file["data"]) != int(file["length"]):
            return refusal("file_not_found")
        where = {"channel": fields["channel_id"]} | {
            n: fields[n] for n in fields if n == "thread_ts"
        }
        self.others.append(where | {"ts": next_ts(), "user": BOT, "text": "", "files": [file]})
        return Reply({"ok": True})

    @property
    def photos(self):
        return [
            (m["channel"], f["data"])
            for m in self.others
            for f in m.get("files", [])
            if "data" in f
        ]

    def _start_stream(self, fields):
        needed = ["thread_ts"] + ["recipient_user_id", "recipient_team_id"] * (
            fields["channel"][0] != "D"
        )
        if not all(map(fields.get, needed)) or {"blocks", "metadata"} & {*fields}:
            return refusal("invalid_arguments")
        where = {name: fields[name] for name in ("channel", "thread_ts")}
        return self._add(where | {"text": fields.get("markdown_text", ""), "streaming": True})

    def _change(self, method, fields):
        post = next((each for each in self.posts if each["ts"] == fields["ts"]), None)
        if not post:
            return refusal("message_not_found")
        if method == "chat.delete":
            self.posts.remove(post)
            return Reply({"ok": True})
        if not post.get("streaming"):
            return refusal("message_not_in_streaming_state")
        if len(fields.get("markdown_text", "")) > 12_000 or not _are_valid(
            fields.get("blocks", [])
        ):
            return refusal("invalid_arguments")
        post["text"] += fields.get("markdown_text", "")
        post["notifies"] = bool(re.search("<[!@]", post["text"]))
        if method == "chat.stopStream":
            post |= {n: fields[n] for n in ("metadata", "blocks") if n in fields} | {
                "streaming": False
            }
        return Reply({"ok": True})

    def _read(self, query):
        thread, slack = query.get("ts"), 5e-7 if query.get("inclusive") else -5e-7
        inside = (e for e in self.posts if e["ts"] == thread and "thread_ts" in e)
        thread = next(inside, {}).get("thread_ts", thread)  # Any of a thread's messages names it.
        oldest, latest = (
            float(query.get("oldest", 0)) - slack,
            float(query.get("latest", "inf")) + slack,
        )
        found = sorted(
            (
                dict(each)
                for each in [*self.others, *self.posts]
                if each["channel"] == query["channel"]
                and each.get("thread_ts", thread and each["ts"]) == thread
                and (each["ts"] == thread or oldest <= float(each["ts"]) <= latest)
            ),
            key=lambda each: each["ts"],
            reverse=not thread,
        )
        for each in found:
            if "files" in each:
                each["files"] = [{n: f[n] for n in f if n != "data"} for f in each["files"]]
            if "metadata" in each and not query.get("include_all_metadata"):
                each["metadata"] = {"event_type": each["metadata"]["event_type"]}
        start = int(query.get("cursor", 0))
        more = {"next_cursor": str(start + PAGE) if found[start + PAGE :] else ""}
        return Reply(
            {"ok": True, "messages": found[start : start + PAGE], "response_metadata": more}
        )


def _are_valid(blocks):
    buttons = [each for block in blocks for each in block.get("elements", [])]
    return (
        all(len(block["text"]["text"]) <= 3000 for block in blocks if block["type"] == "section")
        and len({each["action_id"] for each in buttons}) == len(buttons) <= 25
        and all(len(each["text"]["text"]) <= 75 and len(each["value"]) <= 2000 for each in buttons)
    )
