"""LINE's Messaging API, and the events that it sends."""

import base64
import hmac
import json
import re
import time
import uuid
from collections import deque

from tests.fakes.pictures import picture
from tests.fakes.server import FakeServer, Reply
from tests.support import http_event, unique

SECRET, TOKEN, BOT = "line-secret-0123456789", "line-token-0123456789", "Ubot"
JPEG = picture()


def signed(*events, body=None, secret=SECRET):
    body = body or json.dumps({"destination": BOT, "events": events})
    signature = base64.b64encode(hmac.digest(secret.encode(), body.encode(), "sha256")).decode()
    return http_event("POST", "/callback", body, headers={"X-Line-Signature": signature})


def event(text, user, group=None, mention=True, **content):
    """In a group, the text is addressed to the bot unless `mention` is false.

    An emoji comes before the mention, so no reflex answers, unless `mention` is "first".
    """
    message = {"type": "text", "id": unique("m"), "text": text} | content
    source = {"type": "user", "userId": user}
    if group:
        source |= {"type": "group", "groupId": group}
        if mention:
            bot = {"index": 2, "length": 4, "type": "user", "userId": BOT, "isSelf": True}
            message |= {"text": f"😀@bot {text}", "mention": {"mentionees": [bot]}}
            if mention == "first" or text.startswith("/") or "向いて" in text:
                message |= {"text": f"@bot {text}", "mention": {"mentionees": [bot | {"index": 0}]}}
    return {
        "type": "message",
        "mode": "active",
        "timestamp": int(time.time() * 1000),
        "webhookEventId": unique("e"),
        "replyToken": f"{group or user}/{unique('r')}",
        "source": source,
        "message": message,
    }


def postback(data, user, group=None, **fields):
    found = event("", user, group) | {"type": "postback", "postback": {"data": data, **fields}}
    del found["message"]
    return found


class FakeLine(FakeServer):
    def __init__(self):
        super().__init__()
        self.sent = []  # How, to whom, and the text.
        self.photos = []  # How, and the address.
        self.spent_tokens, self.refusals, self._keys = set(), deque(), set()
        self.picture, self.language = JPEG, "en"
        self.quota, self.used, self.group_size = None, 0, 3  # With no quota, there is no limit.
        self.files, self.ids, self.buttons = {}, [], []  # By message id; of `sent`; of the last.

    @property
    def texts(self):
        return [text for _, _, text in self.sent]

    def answer(self, request):
        if request.headers.get("authorization") != f"Bearer {TOKEN}":
            return Reply({"message": "Authentication failed"}, 401)
        path = request.path.removeprefix("/v2/bot/")
        if path in ("message/reply", "message/push"):
            return self._send(path.removeprefix("message/"), request)
        if path == "message/quota":
            is_limited = self.quota is not None
            return Reply(
                {"type": "limited", "value": self.quota} if is_limited else {"type": "none"}
            )
        if path == "message/quota/consumption":
            return Reply({"totalUsage": self.used})
        if re.fullmatch("(group|room)/[^/]+/members/count", path):
            return Reply({"count": self.group_size})
        if path == "chat/loading/start":
            valid = request.json["chatId"][0] == "U" and request.json["loadingSeconds"] in range(
                5, 61, 5
            )
            return Reply({}, 202 if valid else 400)
        if re.fullmatch("message/[^/]+/content(/preview)?", path):
            return Reply(self.files.get(path.split("/")[1], self.picture))
        if re.fullmatch("info|profile/.+|(group|room)/.+/member/.+", path):
            return Reply(
                {"displayName": f"name-{path.rpartition('/')[2]}", "language": self.language}
            )
        return Reply({"message": "Not found"}, 404)

    def _send(self, how, request):
        body, key = request.json, request.headers.get("x-line-retry-key")
        texts = [message["text"] for message in body["messages"] if message["type"] == "text"]
        images = [message for message in body["messages"] if message["type"] == "image"]
        urls = [each[name] for each in images for name in ("originalContentUrl", "previewImageUrl")]
        if not all(url.startswith("https://") and len(url) <= 2000 for url in urls):
            return Reply({"message": "The request body has 1 error(s)"}, 400)
        sizes = [len(text.encode("utf-16-le")) // 2 for text in texts]
        buttons = [
            each["action"] for each in body["messages"][-1].get("quickReply", {}).get("items", [])
        ]
        if len(buttons) > 13 or any(len(b["label"]) > 20 or len(b["data"]) > 300 for b in buttons):
            return Reply({"message": "The request body has 1 error(s)"}, 400)
        if not 1 <= len(body["messages"]) <= 5 or not all(0 < size <= 5000 for size in sizes):
            return Reply({"message": "The request body has 1 error(s)"}, 400)
        if self.refusals and (refusal := self.refusals.popleft()):
            return refusal
        if how == "reply":
            if key:
                return Reply({"message": "The retry key is not supported"}, 400)
            if body["replyToken"] in self.spent_tokens:
                return Reply({"message": "Invalid reply token"}, 400)
            self.spent_tokens.add(body["replyToken"])
        else:
            if key and uuid.UUID(key) in self._keys:
                return Reply({"message": "The retry key is already accepted"}, 409)
            cost = self.group_size if body["to"][0] in "CR" else 1
            if self.quota is not None and self.used + cost > self.quota:
                return Reply({"message": "You have reached your monthly limit."}, 429)
            self.used += cost
            self._keys.add(key and uuid.UUID(key))
        to = body.get("to") or body["replyToken"].partition("/")[0]
        self.sent += [(how, to, text) for text in texts]
        self.ids += (ids := [unique("m") for _ in texts])
        self.buttons = buttons
        self.photos += [(how, url) for url in urls[::2]]
        return Reply({"sentMessages": [{"id": each} for each in ids]})


def member_left(user, group):
    left = {"members": [{"type": "user", "userId": user}]}
    source = {"type": "group", "groupId": group}
    return {"type": "memberLeft", "webhookEventId": unique("e"), "source": source, "left": left}


def unsend(sent):
    taken_back = {"type": "unsend", "unsend": {"messageId": sent["message"]["id"]}}
    rest = {name: value for name, value in sent.items() if name != "message"}
    return rest | taken_back | {"webhookEventId": unique()}
