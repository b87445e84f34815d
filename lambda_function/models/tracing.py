"""Records calls to a model: as they were sent, for our own traces, and for LangSmith."""

import contextlib
import json
import logging
import re
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

import httpx2

from lambda_function.core.clock import Deadline
from lambda_function.core.settings import Settings
from lambda_function.core.text import cut_middle
from lambda_function.core.turn import Turn
from lambda_function.models import ModelSettings
from lambda_function.services.telemetry import log_failure

MAX_BYTES = 1_000_000
PICTURE = re.compile(r"(data:image/[\w.+-]+;base64,)[A-Za-z0-9+/=]+")

FLUSH_SECONDS = 1  # It may come after the turn's deadline, in the time that is kept for saving.


@dataclass
class Recording:
    """The bytes of one call to a model, for a trace. Headers are left out."""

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
def record_into(recording: Recording | None) -> Iterator[None]:
    """Copy the request and the reply that pass within the block."""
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


@contextlib.contextmanager
def reporting(turn: Turn) -> Iterator[None]:
    """Report the block's calls to LangSmith if that is on. It would read only the environment."""
    own = turn.settings.of(ModelSettings)
    if not own.langsmith_tracing:
        yield
        return
    from langsmith import tracing_context

    client = _langsmith_client(
        api_url=own.langsmith_endpoint,
        api_key=own.langsmith_api_key,
        workspace_id=own.langsmith_workspace_id or None,
        hide_inputs=own.langsmith_hide_inputs,
        hide_outputs=own.langsmith_hide_outputs,
    )
    about = {"session_id": turn.chat.session_id, "turn": turn.short_id}
    try:
        with tracing_context(
            enabled=True, client=client, project_name=own.langsmith_project, metadata=about
        ):
            yield
    finally:
        # Lambda freezes the thread that sends, as soon as the invocation has ended.
        with contextlib.suppress(TimeoutError):
            Deadline.after(FLUSH_SECONDS).run(client.flush)


@lru_cache(maxsize=2)
def _langsmith_client(**options: Any) -> Any:
    from langsmith import Client

    logging.getLogger("langsmith").setLevel(logging.CRITICAL)  # Its warnings quote what it sends.
    on_error = partial(log_failure, "report to LangSmith failed")
    return Client(**options, anonymizer=_without_errors_text, tracing_error_callback=on_error)


def _without_errors_text(data: dict[str, Any]) -> dict[str, Any]:
    """Keep only the kind of an error, as a provider's text may quote its key."""
    if data.keys() == {"error"}:
        return {"error": str(data["error"]).partition("(")[0]}
    match data:
        case {
            "generations": [[{"message": {"kwargs": {"response_metadata": {"status_code": n}}}}]]
        }:
            return {"status_code": n}  # LangChain gives an error's whole body as the output.
    return data
