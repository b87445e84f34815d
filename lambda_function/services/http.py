"""The one way out to the web: `fetch`, and `Web` for addresses that others may have chosen."""

import base64
import ipaddress
import json
import logging
import re
import socket
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from http.cookiejar import DefaultCookiePolicy
from typing import Any
from urllib.parse import quote, urljoin

import requests
from requests.adapters import HTTPAdapter
from urllib3 import HTTPConnectionPool, HTTPSConnectionPool
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.util import connection, parse_url

from lambda_function.core.clock import Deadline
from lambda_function.core.errors import ToolError, UnreachableError
from lambda_function.services import clients

MAX_REPLY_BYTES = 5_000_000
CALL_SECONDS = 12

MAX_REDIRECTS = 3
REDIRECTS = (301, 302, 303, 307, 308)

# IPv6 addresses that end in an IPv4 one: mapped, compatible and NAT64.
CARRIERS = [ipaddress.ip_network(net) for net in ("::ffff:0:0/96", "::/96", "64:ff9b::/96")]


@dataclass(frozen=True)
class HttpReply:
    status: int
    headers: dict[str, str]  # Names are in lower case.
    body: bytes

    @property
    def text(self) -> str:
        charset = re.search(r"charset=\W?([\w-]+)", self.headers.get("content-type", ""))
        try:
            return self.body.decode(charset[1] if charset else "utf-8-sig", errors="replace")
        except (LookupError, ValueError):
            return self.body.decode(errors="replace")

    def json_object(self) -> dict[str, Any]:
        """Return the body if it is a JSON object, and otherwise an empty one."""
        try:
            value = json.loads(self.body)
        except (ValueError, RecursionError):
            return {}
        return value if isinstance(value, dict) else {}


def fetch(
    method: str,
    url: str,
    *,
    service: str,
    deadline: Deadline,
    public_only: bool = False,
    max_bytes: int = MAX_REPLY_BYTES,
    **options: Any,
) -> HttpReply:
    """Make one request. Errors name the `service` and never the URL, which may hold a key."""
    deadline = deadline.capped(CALL_SECONDS)
    session = clients.refreshed(shared_session(public_only))

    def read() -> HttpReply:
        timeout = deadline.seconds_left + 1
        with session.request(
            method, url, stream=True, allow_redirects=False, timeout=timeout, **options
        ) as response:
            body = bytearray()
            for chunk in response.iter_content(65_536):
                body += chunk
                if len(body) > max_bytes:
                    limit = f"{max_bytes // 1_000_000} MB"
                    raise ToolError(
                        f"{service} sent more than {limit}, so its reply was dropped.",
                        code="too_large",
                    )
                if not deadline.seconds_left:
                    raise TimeoutError
            headers = {name.lower(): value for name, value in response.headers.items()}
            return HttpReply(response.status_code, headers, bytes(body))

    try:
        return deadline.run(read)
    except (TimeoutError, requests.Timeout):
        raise ToolError(f"{service} did not answer in time.", code="tool_timeout") from None
    except requests.ConnectionError:
        raise UnreachableError(f"{service} could not be reached.") from None
    except (requests.RequestException, ValueError):
        raise ToolError(f"{service} sent a broken reply, or has no valid address.") from None


@cache
def shared_session(public_only: bool) -> requests.Session:
    """Build a session once, so that warm invocations keep their connections."""
    logging.getLogger("urllib3").setLevel(logging.ERROR)  # Its warnings quote URLs, keys and all.
    session = requests.Session()
    session.headers["User-Agent"] = "kubifuri"
    session.cookies.set_policy(DefaultCookiePolicy(allowed_domains=[]))  # Everyone shares it.
    if public_only:
        session.trust_env = False  # A proxy would look the name up itself, unchecked.
        session.mount("http://", _PublicAdapter())
        session.mount("https://", _PublicAdapter())
    return session


@dataclass(frozen=True)
class HttpRequest:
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

    def add(self, key: str, request: HttpRequest) -> HttpRequest:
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
    max_bytes: int = MAX_REPLY_BYTES

    def send(self, request: HttpRequest, deadline: Deadline) -> HttpReply:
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
            request = HttpRequest("GET", url, request.headers if host_of(url) == home else {})
        raise ToolError(f"{home} redirects more than {MAX_REDIRECTS} times.")

    def _fetch(self, request: HttpRequest, deadline: Deadline) -> HttpReply:
        host, listed = host_of(request.url), is_listed(request.url, self.allowed)
        if self.only_allowed and not listed:
            raise ToolError(f"The owner has not put {host} into ALLOWED_HOSTS.")
        return fetch(
            request.method,
            request.url,
            service=host,
            deadline=deadline,
            public_only=not listed,
            max_bytes=self.max_bytes,
            headers=request.headers,
            data=request.body.encode() or None,
        )


def is_public(text: str) -> bool:
    address = ipaddress.ip_address(text.partition("%")[0])
    if isinstance(address, ipaddress.IPv6Address):
        if any(address in network for network in CARRIERS):
            address = ipaddress.IPv4Address(address.packed[-4:])
        elif address.is_site_local:
            return False
        else:
            address = address.sixtofour or address
    return address.is_global and not address.is_multicast


class _Connection(HTTPConnection):
    def _new_conn(self) -> socket.socket:
        """Connect to the very address that was checked: a second look-up could give another."""
        found = socket.getaddrinfo(self.host, self.port, type=socket.SOCK_STREAM)
        *others, last = addresses = [str(entry[4][0]) for entry in found]
        if not all(map(is_public, addresses)):
            raise ToolError(
                f"{self.host}:{self.port} is a private address that the owner has not put into "
                "ALLOWED_HOSTS.",
                code="private_address",
            )
        for address in others:
            with suppress(OSError):
                return self._connect(address)
        return self._connect(last)

    def _connect(self, address: str) -> socket.socket:
        return connection.create_connection(
            (address, self.port), self.timeout, socket_options=self.socket_options
        )


class _TlsConnection(_Connection, HTTPSConnection):
    pass


class _Pool(HTTPConnectionPool):
    ConnectionCls = _Connection


class _TlsPool(HTTPSConnectionPool):
    ConnectionCls = _TlsConnection


class _PublicAdapter(HTTPAdapter):
    """Connects only to the public internet, for addresses that others have supplied."""

    def init_poolmanager(self, *args: Any, **options: Any) -> None:
        super().init_poolmanager(*args, **options)
        self.poolmanager.pool_classes_by_scheme = {"http": _Pool, "https": _TlsPool}
