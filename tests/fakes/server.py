"""A loopback HTTP server for fake services."""

import json
import ssl
import sys
import threading
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Request:
    method: str
    target: str
    headers: dict
    body: bytes

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Reply:
    """`body` is JSON, bytes, or an iterator of bytes that is sent piece by piece."""

    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)


HANG_UP = Reply(status=0)

_used_ports = deque(maxlen=5_000)  # Well under what the system has to give.


class FakeServer:
    """Subclasses define `answer(request)`."""

    def __init__(self):
        self.requests = []
        self.closing = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        # The bot keeps what it has read from an address, such as a plugin's description.
        while self._server.server_port in _used_ports:
            self._server.server_close()
            self._server = _Server(("127.0.0.1", 0), _Handler)
        _used_ports.append(self._server.server_port)
        self._server.fake = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError | ssl.SSLError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _serve(self):
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        if self.headers.get("Transfer-Encoding") == "chunked":  # As Docker sends a layer.
            del self.headers["Transfer-Encoding"]
            length = len(body := b"".join(iter(self._chunk, b"")))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, self.path, headers, body)
        fake = self.server.fake
        reply = HANG_UP
        if len(body) == length and not fake.closing.is_set():  # A killed client sends less.
            fake.requests.append(request)
            reply = fake.answer(request)
        if reply is HANG_UP:
            self.close_connection = True
            return
        body, headers = reply.body, dict(reply.headers)
        if isinstance(body, dict | list):
            body = json.dumps(body).encode()
            headers.setdefault("Content-Type", "application/json")
        if isinstance(body, bytes):
            headers.setdefault("Content-Length", str(len(body)))
            body = [body]
        else:
            headers["Connection"] = "close"
        self.send_response_only(reply.status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        for piece in body:
            self.wfile.write(piece)

    def _chunk(self):
        chunk = self.rfile.read(int(self.rfile.readline(), 16))
        self.rfile.readline()
        return chunk

    def do_CONNECT(self):
        """Go on in TLS, as the server that the client has asked its proxy for."""
        self.send_response_only(200)
        self.end_headers()
        self.request = self.server.fake.tls.wrap_socket(self.request, server_side=True)
        self.setup()
        self.close_connection = False

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_HEAD = _serve

    def log_message(self, *_):
        pass
