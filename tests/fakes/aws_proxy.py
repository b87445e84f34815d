"""Stands between the function and the emulator, to make AWS fail on cue."""

import http.client
import queue
from urllib.parse import urlsplit

from tests.fakes.server import FakeServer, Reply


def operation(request):
    return request.headers.get("x-amz-target", "").rpartition(".")[2]


def aws_error(code, status=400, **extra):
    body = {"__type": f"com.amazonaws.dynamodb.v20120810#{code}", "message": code, **extra}
    return Reply(body, status)


class AwsProxy(FakeServer):
    """`interfere(request, forward)` may return a reply of its own, before or after forwarding."""

    def __init__(self, target):
        super().__init__()
        self._target = urlsplit(target).netloc
        self._idle = queue.SimpleQueue()  # Connections to the emulator.
        self.interfere = lambda request, forward: None

    def once(self, name, act):
        pending = [act]

        def interfere(request, forward):
            if operation(request) == name and pending:
                return pending.pop()(lambda: forward(request))
            return None

        self.interfere = interfere

    def answer(self, request):
        return self.interfere(request, self._forward) or self._forward(request)

    def close(self):
        super().close()
        while not self._idle.empty():
            self._idle.get().close()

    def _forward(self, request):
        try:
            connection = self._idle.get_nowait()
        except queue.Empty:
            connection = http.client.HTTPConnection(self._target)
        connection.request(request.method, request.target, request.body, request.headers)
        response = connection.getresponse()
        headers = {
            k: v for k, v in response.getheaders() if k.lower().startswith(("x-am", "content-t"))
        }
        reply = Reply(response.read(), response.status, headers)
        self._idle.put(connection)
        return reply
