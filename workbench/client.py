"""Talks to the bot's HTTP API, local or deployed."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

import requests

from lambda_function.text import to_json
from workbench.errors import WorkbenchError

CONNECT_SECONDS = 10


def is_loopback(url: str) -> bool:
    return urlsplit(url).hostname in ("127.0.0.1", "localhost", "::1")


class ApiError(WorkbenchError):
    """The API answered with an error. `body` is all of it."""

    def __init__(self, body: dict[str, Any]) -> None:
        super().__init__(body["error"]["message"])
        self.body = body


class Client:
    def __init__(self, url: str, token: str) -> None:
        if not url.startswith("https://") and not (url.startswith("http://") and is_loopback(url)):
            raise WorkbenchError("The address must start with https://, to keep the token secret.")
        self.url = url.rstrip("/")
        self.token = token
        self._http = requests.Session()
        self._http.trust_env = not is_loopback(url)  # No proxy can reach our loopback.
        self._http.headers["Authorization"] = f"Bearer {token}"
        self._http.headers["Content-Type"] = "application/json"

    def chat(self, session_id: str, prompt: str) -> dict[str, Any]:
        return self.call("POST", "/chat", json={"session_id": session_id, "prompt": prompt})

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

    def erase(self, session_id: str) -> None:
        self.call("DELETE", "/sessions/-", params={"session_id": session_id})

    def _pages(self, path: str, field: str, **query: str) -> Iterator[Any]:
        cursor = ""
        while cursor is not None:
            page = self.call("GET", path, params=query | {"cursor": cursor})
            yield from page[field]
            cursor = page["cursor"]

    def head(self) -> dict[str, Any] | None:
        """The simulated head. A deployed stack has no such route."""
        return self.call("GET", "/local/state")["head"] if is_loopback(self.url) else None

    def call(self, method: str, path: str, **options: Any) -> dict[str, Any]:
        try:
            # No limit on the wait: the other side has a deadline of its own.
            response = self._http.request(
                method, self.url + path, timeout=(CONNECT_SECONDS, None), **options
            )
        except requests.RequestException:
            raise WorkbenchError(f"{self.url} did not answer. Is the stack running?") from None
        try:
            body = response.json()
        except ValueError:
            body = None
        if isinstance(body, dict) and response.ok:
            return body
        if isinstance(body, dict) and isinstance(body.get("error"), dict):
            raise ApiError(body)
        raise WorkbenchError(
            f"{self.url} answered with HTTP {response.status_code}, not as the bot."
        )
