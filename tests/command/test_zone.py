"""The bot's guess at the time zone is that of the computer that runs it, or first deploys it."""

from unittest.mock import Mock
from zoneinfo import ZoneInfoNotFoundError

import pytest

from kubifuri import zone
from kubifuri.aws import leftovers, parameters
from kubifuri.aws.account import Account
from kubifuri.aws.deployment import Deployment
from tests.fakes.model import calls, relay

NEW_YORK = "America/New_York"


@pytest.mark.slow
@pytest.mark.parametrize(("setting", "expected"), [("", NEW_YORK), ("Asia/Taipei", "Asia/Taipei")])
def test_a_local_stack_has_this_computers_zone_unless_one_is_set(
    bench, fake_model, setting, expected
):
    bench.env |= {"TZ": NEW_YORK, "TIMEZONE": setting}
    fake_model.script(calls("get_date_time"), relay)
    assert expected in bench.ask("Use a tool", "--no-head")["reply"]


@pytest.mark.parametrize("told", [None, "Nowhere/At_all", ZoneInfoNotFoundError("Two differ.")])
def test_a_zone_that_cannot_be_told_is_empty(monkeypatch, told):
    monkeypatch.setattr(zone, "get_localzone_name", Mock(side_effect=[told]))
    assert zone.this_computers_zone() == ""


@pytest.fixture
def in_new_york(account, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(zone, "get_localzone_name", lambda: NEW_YORK)
    for name, value in account.access.items():
        monkeypatch.setenv(name, value)
    return Account()


@pytest.mark.parametrize(
    ("stack", "chosen", "expected"),
    [
        ({}, {}, NEW_YORK),
        ({}, {"ExistingSessionTable": "langchain"}, NEW_YORK),
        ({}, {"ExistingStateTable": "left"}, ""),
        ({"Parameters": []}, {}, ""),
    ],
)
def test_only_a_new_bot_is_deployed_with_this_computers_zone(in_new_york, stack, chosen, expected):
    assert parameters.default_zone(in_new_york, stack, chosen) == expected


def test_a_stack_keeps_its_zone_and_leaves_it_to_one_that_adopts_its_data(in_new_york):
    stack = Deployment(in_new_york)
    assert stack.environment()["DEFAULT_TIMEZONE"] == "Asia/Tokyo"
    left = leftovers.in_use_by(stack)
    assert parameters.default_zone(in_new_york, {}, left) == ""
    stack.update({"DefaultTimezone": "Europe/Paris"})
    leftovers.note_on_the_secret(stack)
    assert parameters.default_zone(in_new_york, in_new_york.stack(), {}) == "Europe/Paris"
    assert parameters.default_zone(in_new_york, {}, left) == "Europe/Paris"
