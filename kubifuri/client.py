"""Talks to the bot's HTTP API, local or deployed."""

import base64
import contextlib
import json
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import urlsplit

import requests

from kubifuri.errors import CommandError
from lambda_function.core.text import to_json
from lambda_function.storage.uploads import PART_BYTES

CONNECT_SECONDS = 10
STREAM = "application/x-ndjson"

Watch = Callable[[dict[str, Any]], None]


def is_loopback(url: str) -> bool:
    return urlsplit(url).hostname in ("127.0.0.1", "localhost", "::1")


class ApiError(CommandError):
    """The API answered with an error. `body` is all of it."""

    def __init__(self, body: dict[str, Any]) -> None:
        super().__init__(body["error"]["message"])
        self.body, self.code = body, body["error"].get("code")


class Client:
    def __init__(self, url: str, token: str) -> None:
        if not url.startswith("https://") and not (url.startswith("http://") and is_loopback(url)):
            raise CommandError("The address must start with https://, to keep the token secret.")
        self.url = url.rstrip("/")
        self.token = token
        self._http = requests.Session()
        self._http.trust_env = not is_loopback(url)  # No proxy can reach our loopback.
        self._http.headers["Authorization"] = f"Bearer {token}"
        self._http.headers["Content-Type"] = "application/json"

    def chat(self, session_id: str, prompt: str, watch: Watch | None = None) -> dict[str, Any]:
        """Send a message. A local stack tells `watch` of the steps and the text as they come."""
        body = {"session_id": session_id, "prompt": prompt, "console": True}
        headers = {"Accept": STREAM} if watch else {}
        return self.call("POST", "/chat", watch, json=body, headers=headers)

    def own_reminders(self, session_id: str) -> list[dict[str, Any]]:
        """Return the session's reminders, and the console's from all its conversations."""
        query = {"session_id": session_id, "console": 1}
        return list(self.call("GET", "/sessions/-/overview", params=query)["reminders"])

    def overview(self, session_id: str) -> dict[str, Any]:
        return self.call("GET", "/sessions/-/overview", params={"session_id": session_id})

    def sessions(self) -> Iterator[str]:
        return self._pages("/sessions", "sessions")

    def messages(self, session_id: str) -> Iterator[dict[str, Any]]:
        return self._pages("/sessions/-/messages", "messages", session_id=session_id)

    def append(self, session_id: str, messages: list[dict[str, Any]]) -> int:
        body, query = to_json({"messages": messages}).encode(), {"session_id": session_id}
        return int(self.call("POST", "/sessions/-/messages", data=body, params=query)["appended"])

    def inbox(self, session_id: str, after: float) -> list[dict[str, Any]]:
        query = {"session_id": session_id, "after": after}
        return list(self.call("GET", "/sessions/-/inbox", params=query)["messages"])

    def trace(self, session_id: str, turn: str = "") -> dict[str, Any]:
        query = {"session_id": session_id, "turn": turn}
        trace = self.call("GET", "/sessions/-/trace", params=query)
        while cursor := trace.pop("cursor"):
            query |= {"turn": trace["turn"], "cursor": cursor}
            page = self.call("GET", "/sessions/-/trace", params=query)
            trace |= {"calls": trace["calls"] + page["calls"], "cursor": page["cursor"]}
        return trace

    def documents(self) -> Iterator[dict[str, Any]]:
        return self._pages("/documents", "documents")

    def add_document(self, name: str, data: bytes, **fields: object) -> list[str]:
        """Return what could not be read of it."""

        def encoded(start: int) -> dict[str, str]:
            return {"base64": base64.b64encode(data[start : start + PART_BYTES]).decode()}

        file: dict[str, Any] = encoded(0)
        if len(data) > PART_BYTES:
            starts = range(0, len(data), PART_BYTES)
            file = {"parts": [self.call("POST", "/uploads", json=encoded(n))["id"] for n in starts]}
        added = self.call("POST", "/documents", json={"name": name, **file, **fields})
        return list(added.get("unread", []))

    def document(self, document_id: str) -> bytes:
        data, cursor = b"", ""
        while cursor is not None:
            page = self.call("GET", f"/documents/{document_id}", params={"cursor": cursor})
            data, cursor = data + base64.b64decode(page["base64"]), page["cursor"]
        return data

    def records(self, session_id: str) -> Any:
        return self.call("GET", "/sessions/-/records", params={"session_id": session_id})

    def erase(self, session_id: str) -> None:
        self.call("DELETE", "/sessions/-", params={"session_id": session_id})

    def _pages(self, path: str, field: str, **query: str) -> Iterator[Any]:
        cursor = ""
        while cursor is not None:
            page = self.call("GET", path, params=query | {"cursor": cursor})
            yield from page[field]
            cursor = page["cursor"]

    def version(self) -> str:
        """Return the release and the build that are running."""
        return "{version} (build {build})".format_map(self.call("GET", "/version"))

    def start_upkeep(self) -> None:
        self.call("POST", "/upkeep")

    def head(self) -> dict[str, Any] | None:
        """Return the simulated head's state, if the stack is local and has no other robot."""
        state = self.call("GET", "/local/state") if is_loopback(self.url) else {}
        return state["head"] if state.get("is_alone") else None

    def warm(self, session_id: str) -> None:
        with contextlib.suppress(CommandError):  # The stack may end first.
            self.call("POST", "/local/warm", params={"session_id": session_id})

    def call(
        self, method: str, path: str, watch: Watch | None = None, **options: Any
    ) -> dict[str, Any]:
        try:
            # No limit on the wait: the other side has a deadline of its own.
            with self._http.request(
                method, self.url + path, timeout=(CONNECT_SECONDS, None), stream=True, **options
            ) as response:
                status, body = _read(response, watch)
        except requests.RequestException:
            raise CommandError(f"{self.url} did not answer. Is the stack running?") from None
        if isinstance(body, dict) and status == 200:
            return body
        if isinstance(body, dict) and isinstance(body.get("error"), dict):
            raise ApiError(body)
        raise CommandError(f"{self.url} answered with HTTP {status}, not as the bot.")


def _read(response: requests.Response, watch: Watch | None) -> tuple[int, Any]:
    try:
        if not watch or response.headers.get("Content-Type") != STREAM:
            return response.status_code, json.loads(response.content)
        for item in map(json.loads, filter(None, response.iter_lines())):
            if "status" in item:
                return item["status"], item["body"]
            watch(item)
    except ValueError:
        return response.status_code, None
    raise requests.ConnectionError
