import os
from contextlib import closing
from datetime import UTC, datetime

import pytest
from hypothesis import settings

from kubifuri.model.embedded import EmbeddedModel
from kubifuri.processes import clean_environment
from kubifuri.stack.cloud import Cloud
from kubifuri.stack.head import start_head
from lambda_function.app import App
from lambda_function.features.calendar.store import EVENTS
from lambda_function.features.code.store import BuiltTools
from lambda_function.features.documents import store
from lambda_function.features.lists.store import ITEMS
from lambda_function.features.plugins import registry
from lambda_function.features.reminders.store import REMINDERS
from lambda_function.features.stocks.feature import fetch_chart
from lambda_function.services.dynamodb import transact
from lambda_function.storage.access import NOTICES
from lambda_function.storage.collection import key_of
from lambda_function.storage.spaces import HOME, HOMES
from tests.channels import Channels
from tests.commands import Workbench
from tests.fakes import model, serpapi
from tests.fakes.almanac import FakeAlmanac
from tests.fakes.aws_proxy import AwsProxy
from tests.fakes.embedder import WordEmbedder
from tests.fakes.line import FakeLine
from tests.fakes.site import FakeSite
from tests.fakes.slack import FakeSlack
from tests.support import TOKEN, Aws, Bot, Clock

# These open ports on every interface. .ci/isolated runs them where there is no network.
collect_ignore = [] if os.environ.get("KUBIFURI_ISOLATED") else ["isolated"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_configure():
    """No test sees the developer's own AWS account or settings."""
    clean = clean_environment()
    os.environ.clear()
    os.environ.update(clean, AWS_ACCESS_KEY_ID="test", AWS_SECRET_ACCESS_KEY="test")
    os.environ.pop("PYTHONUNBUFFERED")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Or each command compiles the source again.


@pytest.fixture(scope="session")
def aws(tmp_path_factory):
    data = tmp_path_factory.mktemp("stack")
    with closing(Cloud(data, {"AUTH": "true"})) as cloud:
        cloud.deploy()
        cloud.put_secret({"API_TOKEN": TOKEN})
        with closing(start_head(cloud, data, "tester")) as robot:
            robot.wait_until(lambda: "Online" in robot.output())
            yield Aws(cloud, data)


@pytest.fixture
def fake_model():
    with model.FakeModel() as server:
        yield server


@pytest.fixture
def fake_serpapi():
    with serpapi.FakeSerpApi() as server:
        yield server


@pytest.fixture
def almanac():
    with FakeAlmanac() as server:
        yield server


@pytest.fixture
def site():
    with FakeSite() as server:
        yield server


@pytest.fixture
def outside_settings(fake_model, fake_serpapi, almanac):
    return almanac.settings | {
        "OPENAI_BASE_URL": f"{fake_model.url}/v1",
        "OPENAI_API_KEY": model.KEY,
        "SERPAPI_BASE_URL": fake_serpapi.url,
        "SERPAPI_API_KEY": serpapi.KEY,
        "TIMEZONE": "Asia/Tokyo",
    }


@pytest.fixture
def bot(aws, fake_model, fake_serpapi, outside_settings, monkeypatch):
    monkeypatch.setattr("lambda_function.robot.client._presences", {})
    fetch_chart.cache_clear()
    registry._known.clear()
    bot = Bot(aws, fake_model, fake_serpapi, monkeypatch)
    bot.set(**aws.environment | aws.keys("ChatFunction") | outside_settings, ROBOT_NAME="tester")
    yield bot
    if any(is_used for _, is_used in store._in_use.values()):  # The next test would see them.
        bot.set(**aws.environment | aws.keys("ChatFunction"))
        storage = App().storage
        store.DOCUMENTS.of(storage).clear()
        store.USED.of(storage).delete().apply()
        store._in_use.clear()


@pytest.fixture
def clock(monkeypatch):
    def real_time(**_):  # The emulator refuses a request that is signed at another.
        return datetime.fromtimestamp(moved.real_time(), UTC)

    for signer in ("botocore.auth", "botocore.crt.auth"):
        monkeypatch.setattr(f"{signer}.get_current_datetime", real_time)
    with closing(Clock()) as moved:
        yield moved


@pytest.fixture
def household(bot):
    """The home belongs to no session, so a test that uses it must clear it away."""

    def clear():
        bot.set(**bot.aws.environment | bot.aws.keys("ChatFunction"))
        storage = App().storage
        for collection in (ITEMS, EVENTS):
            collection.of(storage, HOME).clear()
        HOMES.of(storage).delete().apply()
        REMINDERS.of(storage).clear()

    clear()
    yield
    clear()


@pytest.fixture
def embedder(bot):
    with WordEmbedder() as server:
        bot.set(EMBEDDING_MODEL="words", EMBEDDING_BASE_URL=f"{server.url}/v1")
        yield server


@pytest.fixture
def real_embedder(bot, tmp_path):
    """The keyless bot's, beside the scripted chat model."""
    with closing(EmbeddedModel("none/at-all", tmp_path)) as embedded:
        embedded.embedder.start()
        bot.set(EMBEDDING_MODEL="embedded", EMBEDDING_BASE_URL=embedded.url)
        yield


@pytest.fixture
def proxy(bot):
    with AwsProxy(bot.aws.cloud.url) as server:
        bot.set(AWS_ENDPOINT_URL=server.url, IOT_ENDPOINT=server.url)
        yield server


@pytest.fixture
def bench(tmp_path, outside_settings):
    return Workbench(tmp_path, outside_settings)


@pytest.fixture
def channels(bot):
    with FakeSlack() as fake_slack, FakeLine() as fake_line:
        yield Channels(bot, fake_slack, fake_line)
    bot.set(**bot.aws.environment | bot.aws.keys("ChatFunction"))
    storage = App().storage  # The next test would see who was let in.
    storage.table.delete_all([key_of(item) for item in storage.table.query("people")])
    transact(NOTICES.of(storage).put("", {"surveyed": {}}))


@pytest.fixture
def toolshed(bot):
    """Self-built tools belong to no session, so a test that builds one must clear it away."""
    yield
    store = BuiltTools(App().storage)
    for tool in store.all():
        store.delete(tool.name)
