"""Requests to addresses that a spec, a redirect or a model may have chosen."""

import base64
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from urllib.parse import quote, urljoin

from urllib3.util import parse_url

from lambda_function.core.deadline import Deadline
from lambda_function.core.errors import ToolError
from lambda_function.services.http import Reply, fetch

MAX_REDIRECTS = 3
REDIRECTS = (301, 302, 303, 307, 308)


@dataclass(frozen=True)
class Request:
    """A request without its key, so that it may be shown and stored."""

    method: str
    url: str
    headers: dict[str, str] = field(default_factory=dict)
    body: str = ""


@dataclass(frozen=True)
class KeyPlace:
    """Where a server wants its key."""

    place: str = "header"  # Or "query", or "cookie".
    name: str = "Authorization"
    scheme: str = "Bearer"  # Or "Basic", or none.

    def add(self, key: str, request: Request) -> Request:
        if self.scheme == "Basic" and ":" in key:
            key = base64.b64encode(key.encode()).decode()
        if self.place == "query":
            pair = f"{quote(self.name, safe='')}={quote(key, safe='')}"
            return replace(request, url=f"{request.url}{'&' if '?' in request.url else '?'}{pair}")
        header = {self.name: f"{self.scheme} {key}".strip()}
        if self.place == "cookie":
            cookies = [request.headers.get("Cookie"), f"{self.name}={key}"]
            header = {"Cookie": "; ".join(filter(None, cookies))}
        return replace(request, headers=request.headers | header)


def host_of(url: str) -> str:
    """Return `host:port`, as the library that connects reads it."""
    try:
        parts = parse_url(url)
    except ValueError:
        parts = None
    if not parts or not parts.host or parts.scheme not in ("http", "https"):
        raise ToolError("An address must start with http:// or https:// and name a host.")
    return f"{parts.host}:{parts.port or (443 if parts.scheme == 'https' else 80)}"


def is_listed(url: str, hosts: Iterable[str]) -> bool:
    """Return whether a URL's host is listed. One without a port stands for all of its ports."""
    host = host_of(url)
    return not {host, host.rpartition(":")[0]}.isdisjoint(hosts)


@dataclass(frozen=True)
class Web:
    """Sends requests. Only `allowed` hosts may be private; `only_allowed` bars all others."""

    allowed: tuple[str, ...]
    key: str = field(default="", repr=False)
    key_place: KeyPlace = field(default_factory=KeyPlace)
    only_allowed: bool = False

    def send(self, request: Request, deadline: Deadline) -> Reply:
        """Send a request. The key goes to the first host alone, and only a GET is redirected."""
        home = host_of(request.url)
        for _ in range(MAX_REDIRECTS + 1):
            at_home = host_of(request.url) == home
            keyed = self.key_place.add(self.key, request) if self.key and at_home else request
            reply = self._fetch(keyed, deadline)
            location = reply.headers.get("location")
            if reply.status not in REDIRECTS or not location or request.method != "GET":
                return reply
            try:
                url = urljoin(request.url, location)
            except ValueError:
                raise ToolError(f"{home} redirects to an address that is not valid.") from None
            if self.key and host_of(url) != home:  # Servers copy the query into their redirects.
                url = url.replace(quote(self.key, safe=""), "").replace(self.key, "")
            request = Request("GET", url, request.headers if host_of(url) == home else {})
        raise ToolError(f"{home} redirects more than {MAX_REDIRECTS} times.")

    def _fetch(self, request: Request, deadline: Deadline) -> Reply:
        host, listed = host_of(request.url), is_listed(request.url, self.allowed)
        if self.only_allowed and not listed:
            raise ToolError(f"The owner has not put {host} into ALLOWED_HOSTS.")
        return fetch(
            request.method,
            request.url,
            service=host,
            deadline=deadline,
            public_only=not listed,
            headers=request.headers,
            data=request.body.encode() or None,
        )
