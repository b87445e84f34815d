import pytest
from playwright.sync_api import sync_playwright

from tests.channels import settings_for
from tests.commands import Workbench
from tests.console.driver import Console
from tests.fakes import line, model, serpapi, slack
from tests.fakes.almanac import FakeAlmanac
from tests.fakes.site import NOTES, FakeSite
from tests.support import program


@pytest.fixture(scope="package")
def running(tmp_path_factory):
    with (
        model.FakeModel() as fake,
        serpapi.FakeSerpApi() as search,
        FakeAlmanac() as almanac,
        FakeSite() as site,
        slack.FakeSlack() as fake_slack,
        line.FakeLine() as fake_line,
        sync_playwright() as playwright,
    ):
        settings = almanac.settings | settings_for(fake_slack, fake_line)
        settings |= {
            "OPENAI_BASE_URL": f"{fake.url}/v1",
            "OPENAI_API_KEY": model.KEY,
            "SERPAPI_BASE_URL": search.url,
            "SERPAPI_API_KEY": serpapi.KEY,
            "PLUGINS": site.publish(NOTES, "notes"),
            "TIMEZONE": "Asia/Tokyo",
        }
        bench = Workbench(tmp_path_factory.mktemp("console"), settings)
        quiet = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=quiet)
        console = Console(browser, bench, fake, site)
        with console.server:
            yield console
        browser.close()


@pytest.fixture
def console(running):
    if not running.is_up:
        running.start()
    running.model.steps.clear()
    running.errors.clear()
    for session in list(running.client.sessions()):  # Its person would see the last test's things.
        running.client.erase(session)
    running.client.call("POST", "/robot", json={"direction": "center"})
    yield running
    for context in running.browser.contexts:
        context.close()
    assert running.errors == []
