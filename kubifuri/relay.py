"""Passes connections on to a loopback port: from Docker's bridge, and for `serve --host`."""

import contextlib
import socket
import socketserver
import threading

from kubifuri.errors import CommandError
from kubifuri.processes import LOOPBACK


class Relay(socketserver.ThreadingTCPServer):
    daemon_threads = True

    allow_reuse_address, request_queue_size = True, 128

    def __init__(self, host: str, target_port: int, port: int = 0) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host, port), _Connection)
        except OSError as error:
            if port:
                raise CommandError(f"{host}:{port} cannot be used ({error.strerror}).") from None
            message = f"Docker's bridge, {host}, is not on this machine. Rootless Docker has none."
            raise CommandError(message) from None
        self.target_port = target_port
        self.place = f"{host}:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Connection(socketserver.BaseRequestHandler):
    server: Relay

    def handle(self) -> None:
        target = (LOOPBACK, self.server.target_port)
        with contextlib.suppress(OSError), socket.create_connection(target) as inner:
            threading.Thread(target=_copy, args=[self.request, inner], daemon=True).start()
            _copy(inner, self.request)


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while chunk := source.recv(65_536):
            sink.sendall(chunk)
        sink.shutdown(socket.SHUT_WR)
