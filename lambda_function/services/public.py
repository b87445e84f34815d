"""Connections that reach only the public internet, for addresses that others supplied."""

import ipaddress
import socket
from typing import Any

from requests.adapters import HTTPAdapter
from urllib3 import HTTPConnectionPool, HTTPSConnectionPool
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.util import connection

from lambda_function.core.errors import ToolError

# IPv6 addresses that end in an IPv4 one: mapped, compatible and NAT64.
CARRIERS = [ipaddress.ip_network(net) for net in ("::ffff:0:0/96", "::/96", "64:ff9b::/96")]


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
        """Connects to the very address that was checked: a second look-up could give another."""
        found = socket.getaddrinfo(self.host, self.port, type=socket.SOCK_STREAM)
        *others, last = addresses = [str(entry[4][0]) for entry in found]
        if not all(map(is_public, addresses)):
            raise ToolError(
                f"{self.host}:{self.port} is a private address that the owner has not put into "
                "ALLOWED_HOSTS.",
                code="private_address",
            )
        for address in others:
            try:
                return self._connect(address)
            except OSError:
                continue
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


class PublicAdapter(HTTPAdapter):
    def init_poolmanager(self, *args: Any, **options: Any) -> None:
        super().init_poolmanager(*args, **options)
        self.poolmanager.pool_classes_by_scheme = {"http": _Pool, "https": _TlsPool}
