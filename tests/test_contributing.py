"""The examples of docs/contributing.md work as they are written."""

import re

import pytest

from lambda_function import app, channels, features
from tests.support import ROOT, days_later, http_event, unique, upkeep


@pytest.fixture(autouse=True)
def followed(tmp_path, monkeypatch):
    page = (ROOT / "docs" / "contributing.md").read_text()
    for name, code in re.findall(r"(?s)```python\n# lambda_function/(\S+)\n(.*?)```", page):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(code)
    for package, folder in ((features, "features"), (channels, "channels")):
        monkeypatch.setattr(package, "__path__", [*package.__path__, str(tmp_path / folder)])
    monkeypatch.setattr(app, "FEATURES", (*app.FEATURES, "motto"))
    monkeypatch.setattr(app, "CHANNELS", ("relay", *app.CHANNELS))
    app.setting_groups.cache_clear()
    app.App.load_collections.cache_clear()
    yield
    app.setting_groups.cache_clear()


def test_the_feature_keeps_shows_and_erases(bot):
    assert bot.use("set_motto", text="Festina lente")["ok"]
    assert "Festina lente" in bot.ask("/memory")
    bot.ask("/forget")
    bot.ask("/forget yes")
    assert "Festina lente" not in bot.ask("/memory")


def test_the_features_records_go_with_their_session_and_are_counted_first(bot):
    bot.use("set_motto", text=(motto := unique()))
    assert "`motto`: 1" in bot.ask("/forget")
    bot.http("DELETE", bot.path())
    assert motto not in bot.everything_stored()


@pytest.mark.slow
def test_the_features_records_expire(channels, bot, monkeypatch):
    bot.use("set_motto", text=(motto := unique()))
    bot.set(RETENTION_DAYS=30)
    days_later(monkeypatch, 31)
    assert motto not in bot.ask("/memory")
    upkeep(channels)
    assert motto not in bot.everything_stored()


def test_the_channel_answers_once_and_its_senders_are_no_owners(channels, bot, site):
    bot.set(RELAY_KEY="relay-secret", RELAY_URL=f"{site.url}/api")
    user = unique()

    def post(message_id, text, key="relay-secret"):
        body = {"id": message_id, "user": user, "text": text}
        status = channels.webhook(http_event("POST", "/relay", body, headers={"x-relay-key": key}))
        channels.work()
        return status

    assert [post("1", "/whoami", "wrong"), post("1", "/whoami"), post("1", "/whoami")] == [
        400,
        200,
        200,
    ]
    bot.set(OWNER_IDS=f"relay:{user}")
    post("2", "/whoami")
    before, after = (call.json["text"] for call in site.calls)
    assert "(guest)" in before and "(owner)" in after
