"""Serves an application in a child process, on the socket that its parent has bound."""

import socket
from typing import Any

import uvicorn


def serve(app: Any, descriptor: str, **options: Any) -> None:
    config = uvicorn.Config(app, access_log=False, timeout_keep_alive=3600, **options)
    uvicorn.Server(config).run([socket.socket(fileno=int(descriptor))])
