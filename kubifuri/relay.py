"""Makes one loopback port reachable from Docker's bridge, for as long as it is needed."""

import contextlib
import socket
import socketserver
import threading

from kubifuri.errors import CommandError
from kubifuri.processes import LOOPBACK


class Relay(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, host: str, target_port: int) -> None:
        try:
            super().__init__((host, 0), _Connection)
        except OSError:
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
