"""Settings, `.env`, and the entries of PLUGINS and MCP_SERVERS."""

import json
import re
from urllib.parse import urlsplit

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from kubifuri import envfile
from kubifuri.errors import CommandError
from lambda_function.app import parse_settings
from lambda_function.core import parsers
from lambda_function.core.errors import BadRequestError, SettingsError
from lambda_function.core.text import from_json
from lambda_function.features.plugins import PluginSettings
from tests.parsers.inputs import ODD, damaged, edited, joined, runs

SERVERS = {
    "mcpServers": {
        "time": {"command": "uvx", "args": ["--token", "t0ken-12345"], "env": {"KEY": "k" * 9}},
        "far": {"url": "https://a.example/sse#share", "headers": {"A": "b"}, "trust": ["one"]},
        "other": {"transport": {"type": "sse", "url": "${URL}/mcp"}, "user": "X-User"},
    }
}
VALID = {
    "OPENAI_BASE_URL": "http://[::1]:8080/v1",
    "PUBLIC_URL": "https://a.example:443/x",
    "IOT_ENDPOINT": "a-ats.iot.example",
    "OPENAI_API_KEY": "sk-0123456789",
    "TIMEZONE": "Asia/Tokyo",
    "TURN_SECONDS": "2.5",
    "TEMPERATURE": "0.7",
    "DAILY_TOKENS": "2,000,000",
    "OWNER_IDS": "slack:U1, line:U2",
    "ALLOWED_HOSTS": "a.example, [::1]:5003",
    "ROBOT_NAMES": "pi, pi2",
    "PERSONA": "~/kind",
    "PREMISES": '{"age": 80}',
    "MODEL_OPTIONS": '{"seed": 7}',
    "MODEL_PRICES": '{"m": {"input": 1, "output": 2}}',
    "PLUGINS": "https://a.example/x.json#share&trust=a+b&server=https://b.example&user=U, ./a.py",
    "PLUGIN_KEYS": "a.example=0123456789, name=k",
    "MCP_SERVERS": json.dumps(SERVERS),
}
OUR_WORDS = "(must|holds|names|has|takes|is not valid TOML|cannot) "


def read_or_refused(name, raw):
    try:
        settings = parse_settings({name: raw})
    except SettingsError as error:
        assert re.match(f"{name} {OUR_WORDS}", str(error))
        return
    assert settings.redact("hello") == "hello"
    assert json.loads(json.dumps(settings.premises, allow_nan=False)) == settings.premises
    plugins = settings.of(PluginSettings)
    for source in (*plugins.plugins, *plugins.mcp_servers):
        assert isinstance(source.title, str) and all(isinstance(v, str) for v in source.command)


@runs(1)
@given(st.one_of(st.tuples(st.just(name), edited(raw)) for name, raw in VALID.items()))
@example(("OPENAI_BASE_URL", "http://[hush]/v1"))
@example(("ALLOWED_HOSTS", "[::1"))
@example(("PREMISES", '{"age": NaN}'))
@example(("MCP_SERVERS", json.dumps(SERVERS).replace("t0ken", r"\ud800" * 3)))
def test_a_setting_is_read_or_refused_in_our_words(setting):
    read_or_refused(*setting)


@runs(0.25)
@given(damaged(SERVERS))
def test_a_damaged_list_of_servers_is_read_or_refused_in_our_words(document):
    read_or_refused("MCP_SERVERS", json.dumps(document))


def test_the_host_and_port_of_a_server_may_be_filled_in_later():
    servers = {"mcpServers": {"a": {"url": (url := "http://${HOST:-localhost}:${PORT}/mcp")}}}
    [source] = parse_settings({"MCP_SERVERS": json.dumps(servers)}).of(PluginSettings).mcp_servers
    assert source.location == url


@runs(0.25)
@given(edited("http://[::1]:8080/v1", "https://a.example:443/x"))
@example("http://a.example:99999")
@example("http://a.example:80a")
def test_an_address_that_we_accept_has_a_host_and_a_possible_port(raw):
    try:
        parts = urlsplit(parsers.url(raw))
    except ValueError as error:
        assert str(error).startswith("must ")
        return
    assert parts.hostname and 0 <= (parts.port or 0) <= 65_535


@runs(0.25)
@given(edited('{"a": [1, 2.5, "x", {"b": null}]}', extra=["[" * 70, "Infinity"]))
@example("9" * 5_000)
def test_json_that_we_accept_can_be_written_again(raw):
    try:
        value = from_json(raw, "It")
    except BadRequestError as error:
        assert "sys." not in str(error)
        return
    assert json.loads(json.dumps(value, allow_nan=False)) == value


@pytest.fixture
def dotenv(tmp_path):
    def read(text):
        (tmp_path / ".env").write_bytes(text.encode())
        return envfile.read(tmp_path / ".env")

    return read


@runs(0.2)
@given(text=edited("# A\nexport MODEL=m # mine\nPERSONA=\"Be\nkind\"\r\nOPENAI_API_KEY='hush'\n"))
def test_a_damaged_dotenv_is_read_or_its_line_is_named_and_never_shown(dotenv, text):
    try:
        values = dotenv(text)
    except CommandError as error:
        assert re.search(r"line \d+: write NAME=value|is not UTF-8", str(error))
        assert "hush" not in str(error)
        return
    assert all(name in text and value for name, value in values.items())


@runs(0.2)
@given(value=joined(*(each for each in ODD if not {*each} & {*"'\\\r"}), "a", "${HOME}"))
def test_a_quoted_value_in_dotenv_comes_back_as_written(dotenv, value):
    assert dotenv(f"PERSONA='{value}'\nMODEL=m").get("PERSONA", "") == value
