"""No test here connects to anything but its own loopback servers: names resolve by a fake."""

import socket

import pytest

from lambda_function.services import http
from tests.fakes.server import Reply
from tests.fakes.site import NOTES, FakeSite

KEY = "key-0123456789"
PUBLIC = "93.184.216.34"


@pytest.fixture
def other():
    with FakeSite() as server:
        yield server


@pytest.fixture
def names(monkeypatch, other):
    """Each name's addresses, one list per look-up. What passes the guard is led to `other`."""
    table, real = {"connected": []}, socket.getaddrinfo

    def resolve(host, port, *args, **options):
        if host == "127.0.0.1":
            return real(host, port, *args, **options)
        return [(0, 0, 0, "", (address, port)) for address in table[host].pop(0)]

    def connect(_, address):
        table["connected"].append(address)
        return socket.create_connection(("127.0.0.1", int(other.host.partition(":")[2])))

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    monkeypatch.setattr(http._Connection, "_connect", connect)
    return table


@pytest.mark.parametrize(
    "address",
    "127.0.0.1 10.0.0.1 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 0.0.0.0 224.0.0.1 :: ::1 "
    "fe80::1%eth0 fd00::1 fec0::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::".split(),
)
def test_addresses_that_are_not_public(address):
    assert not http.is_public(address) and http.is_public(PUBLIC)


def test_a_spec_cannot_name_a_private_server_until_the_owner_allows_it(bot, site, other):
    bot.set(PLUGINS=site.publish(NOTES, servers=[{"url": f"{other.url}/api"}]))
    assert "ALLOWED_HOSTS" in bot.use("demo_read")["result"] and other.requests == []
    bot.set(ALLOWED_HOSTS=other.host)
    assert bot.use("demo_read")["ok"]


def test_nor_can_a_manifest(bot, site, other):
    site.pages["/m.json"] = {"api": {"url": other.publish(NOTES)}}
    bot.set(PLUGINS=f"{site.url}/m.json")
    assert "private address" in bot.http("GET", "/plugins")["plugins"][0]["problem"]
    assert other.requests == []


def test_a_name_is_judged_by_all_its_addresses_and_looked_up_once(bot, site, other, names):
    names["api.test"] = [[PUBLIC, "10.0.0.1"], [PUBLIC], ["127.0.0.1"]]
    bot.set(PLUGINS=site.publish(NOTES, servers=[{"url": "http://api.test/api"}]))
    bot.set(PLUGIN_KEYS=f"api.test={KEY},{site.host}={KEY}")
    assert not bot.use("demo_read")["ok"]
    assert bot.use("demo_read")["ok"]
    assert names["connected"] == [PUBLIC] and names["api.test"] == [["127.0.0.1"]]
    assert KEY not in str(other.requests)  # The spec named this host; the owner's entry did not.


def test_a_redirect_is_checked_and_carries_no_key(bot, site, other):
    scheme = {"k": {"type": "apiKey", "in": "query", "name": "key"}}
    spec = site.publish(NOTES, security=[{"k": []}], components={"securitySchemes": scheme})
    site.pages["/api/notes"] = lambda r: Reply(b"", 307, {"Location": other.url + r.target})
    bot.set(PLUGINS=f"{spec}#trust", PLUGIN_KEYS=f"{site.host}={KEY}")
    assert "private address" in bot.use("demo_read")["result"]
    bot.set(ALLOWED_HOSTS=other.host)
    assert not bot.use("demo_add", body={"text": "a"})["ok"] and other.requests == []
    assert bot.use("demo_read")["ok"]
    assert KEY in str(site.calls) and KEY not in str(other.requests)


def test_endless_redirects_and_huge_replies_are_tool_errors(bot, site):
    bot.set(PLUGINS=site.publish(NOTES))
    site.pages["/api/notes"] = Reply(b"", 302, {"Location": "/api/notes"})
    assert "redirects more than" in bot.use("demo_read")["result"]
    site.pages["/api/notes"] = b"x" * 5_000_001
    assert "more than 5 MB" in bot.use("demo_read")["result"]
