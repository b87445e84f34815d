"""Slack, LINE and AWS, each of which fails now and then."""

import threading
from collections import defaultdict, deque
from urllib.parse import parse_qsl

from device.protocol import Command
from tests.fakes.aws_proxy import AwsProxy, aws_error, operation
from tests.fakes.line import FakeLine
from tests.fakes.server import HANG_UP, Reply
from tests.fakes.slack import FakeSlack

WRITES = ("PutItem", "UpdateItem", "DeleteItem", "BatchWriteItem", "TransactWriteItems")
CHAT_FAILURES = {
    "busy": Reply({"ok": False, "error": "ratelimited"}, 429, {"Retry-After": "1"}),
    "broken": Reply(b"Service Unavailable", 503),
    "tries": 3,
    "chance": 0.02,
}
S3_FAILURES = {
    "busy": Reply(b"<Error><Code>SlowDown</Code></Error>", 503),  # Its 429.
    "broken": Reply(b"<Error><Code>InternalError</Code></Error>", 500),
    "tries": 4,
    "chance": 0.02,
}


class FaultySlack(FakeSlack):
    """`shown` has each channel's posts and photos in order, with those that were deleted."""

    def __init__(self, faults):
        super().__init__()
        self.requests, self.can_stream, self.shown = deque(maxlen=0), True, defaultdict(list)
        self._faults, self._lock = faults, threading.Lock()

    def answer(self, request):
        is_json = "json" in request.headers.get("content-type", "")
        fields = request.json if is_json else dict(parse_qsl(request.body.decode("latin-1")))
        channel = fields.get("channel") or fields.get("channel_id")

        def forward():
            with self._lock:
                posts, others = len(self.posts), len(self.others)
                reply = FakeSlack.answer(self, request)
                self.shown[channel] += self.posts[posts:] + self.others[others:]
                if request.path.endswith("chat.delete"):
                    for post in self.shown[channel]:
                        post["is_deleted"] = post.get("is_deleted") or post["ts"] == fields["ts"]
            return reply

        call = f"{request.path} {channel}"
        return self._faults.on_a_call("Slack", call, forward, **CHAT_FAILURES)


class FaultyLine(FakeLine):
    """`shown` has each chat's accepted calls in order."""

    def __init__(self, faults):
        super().__init__()
        self.requests, self.shown = deque(maxlen=0), defaultdict(list)
        self._faults, self._lock = faults, threading.Lock()

    def answer(self, request):
        body, accepted = request.json if request.body else {}, []
        token = body.get("replyToken", "")
        chat = body.get("to") or token.partition("/")[0]

        def forward():
            with self._lock:
                reply = FakeLine.answer(self, request)
            if "messages" in body and reply.status == 200:
                accepted.append(body | {"key": token or request.headers["x-line-retry-key"]})
                self.shown[chat] += accepted
            return reply

        return self._faults.on_a_call("LINE", f"{request.path} {chat}", forward, **CHAT_FAILURES)


class FaultyAws(AwsProxy):
    """`sentences` are the `say` commands that have passed, by id."""

    def __init__(self, target, faults, bucket):
        super().__init__(target)
        self.requests, self.sentences = deque(maxlen=0), {}
        self._faults, self._bucket, self.interfere = faults, bucket, self._interfere

    def _interfere(self, request, forward):
        if request.path.startswith("/topics/"):
            if (command := Command.decode(request.body)).speech:
                self.sentences[command.id] = command.speech
        elif request.path.startswith(f"/{self._bucket}"):
            call = f"{request.method} {request.target}"
            return self._faults.on_a_call("S3", call, lambda: forward(request), **S3_FAILURES)
        elif "DynamoDB" in request.headers.get("x-amz-target", ""):
            about = f"{operation(request)} {request.body[70:220]}"
            if self._faults.strikes("DynamoDB throttles", 0.02, about):
                return aws_error("ProvisionedThroughputExceededException")
            is_a_write = operation(request) in WRITES
            if is_a_write and self._faults.strikes("DynamoDB lost responses", 0.005, about):
                forward(request)
                return HANG_UP
        return None
