"""Copies the bytes of a call to a model as they pass, for a trace. Headers are left out."""

import contextlib
import json
import re
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import httpx2

from lambda_function.core.settings import Settings
from lambda_function.core.text import cut_middle

MAX_BYTES = 1_000_000
PICTURE = re.compile(r"(data:image/[\w.+-]+;base64,)[A-Za-z0-9+/=]+")


@dataclass
class Recording:
    request: httpx2.Request | None = None
    response: httpx2.Response | None = None
    received: list[bytes] = field(default_factory=list)

    def as_json(self, settings: Settings) -> dict[str, Any]:
        """Return the request and the reply, without keys or the bytes of pictures."""

        def shown(text: str) -> Any:
            text = PICTURE.sub(lambda m: f"{m[1]}[{len(m[0]):,} characters]", text)
            text = cut_middle(settings.redact(text), MAX_BYTES)
            with contextlib.suppress(ValueError, RecursionError):
                return json.loads(text)
            return text

        found: dict[str, Any] = {"url": None, "request": None, "status": None, "reply": None}
        if request := self.request:
            address = request.url.copy_with(username=None, password=None)
            found |= {"url": shown(str(address)), "request": shown(request.content.decode())}
        if response := self.response:
            found["status"], raw = response.status_code, b"".join(self.received)
            with contextlib.suppress(httpx2.DecodingError):  # A compressed reply that was cut.
                text = httpx2.Response(200, headers=response.headers, content=raw).text
                found["reply"] = shown(text)
        return found


_current = ContextVar[Recording | None]("recording", default=None)


@contextlib.contextmanager
def into(recording: Recording | None) -> Iterator[None]:
    token = _current.set(recording)
    try:
        yield
    finally:
        _current.reset(token)


class _Copying(httpx2.SyncByteStream):
    def __init__(self, stream: Any, copy: list[bytes]) -> None:
        self._stream, self._copy = stream, copy

    def __iter__(self) -> Iterator[bytes]:
        for piece in self._stream:
            self._copy.append(piece)
            yield piece

    def close(self) -> None:
        self._stream.close()


def _on_request(request: httpx2.Request) -> None:
    if (recording := _current.get()) and not recording.request:  # Not again after a redirect.
        recording.request = request


def _on_response(response: httpx2.Response) -> None:
    if recording := _current.get():
        recording.response, recording.received = response, []
        response.stream = _Copying(response.stream, recording.received)


HOOKS: dict[str, list[Any]] = {"request": [_on_request], "response": [_on_response]}
