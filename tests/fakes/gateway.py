"""API Gateway and Lambda for a stack in the emulator, at the stack's own https address.

Clients reach it as their HTTPS proxy. It connects nowhere: it calls the handler in this process.
"""

import base64
import ssl
import threading
import time
from types import SimpleNamespace

from kubifuri.robots.certificates import issue
from lambda_function import handler
from tests.fakes.server import FakeServer, Reply

HOSTS = "*.execute-api.us-east-1.amazonaws.com"


class FakeGateway(FakeServer):
    """`prepare` is called before each invocation. Past `instances` at once, Lambda throttles."""

    def __init__(self, folder, prepare=lambda: None, instances=10, seconds=0):
        super().__init__()
        authority = issue("Gateway", is_authority=True)
        server = issue("api", by=authority, hosts=[HOSTS])
        (folder / "authority.pem").write_text(authority.certificate)
        (folder / "server.pem").write_text(server.certificate + server.key)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(folder / "server.pem")
        self.settings = {
            "https_proxy": self.url,
            "HTTPS_PROXY": self.url,
            "REQUESTS_CA_BUNDLE": str(folder / "authority.pem"),
        }
        self.throttled, self._free = 0, threading.Semaphore(instances)
        self._prepare, self._seconds = prepare, seconds

    def answer(self, request):
        if not self._free.acquire(blocking=False):
            self.throttled += 1
            return Reply({"message": "Service Unavailable"}, 503)
        try:
            time.sleep(self._seconds)
            self._prepare()
            context = SimpleNamespace(get_remaining_time_in_millis=lambda: 29_000)
            response = handler(_event(request), context)
        finally:
            self._free.release()
        return Reply(response["body"].encode(), response["statusCode"], response["headers"])


def _event(request):
    return {
        "version": "2.0",
        "rawPath": request.path,
        "rawQueryString": request.target.partition("?")[2],
        "headers": request.headers,
        "requestContext": {
            "stage": "$default",
            "http": {"method": request.method},
            "timeEpoch": int(1000 * time.time()),
        },
        "body": base64.b64encode(request.body).decode(),
        "isBase64Encoded": True,
    }
