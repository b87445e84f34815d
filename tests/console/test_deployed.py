"""The console from the function's own route, behind a stand-in for API Gateway."""

import threading
import time

import pytest
from playwright.sync_api import expect

from kubifuri.stack.poller import as_event
from lambda_function import handler
from lambda_function.channels.api.console.routes import POLICY
from tests.console.driver import HIDE, phone
from tests.fakes.gateway import FakeGateway
from tests.fakes.model import calls, says, streams
from tests.support import TOKEN

pytestmark = pytest.mark.slow


@pytest.fixture
def gateway(bot, channels, tmp_path):
    ended = threading.Event()

    def work():
        while not ended.wait(0.1):
            if message := channels.receive():
                assert not handler(as_event(message), None)["batchItemFailures"]
                channels.delete(message)

    (worker := threading.Thread(target=work)).start()
    with FakeGateway(tmp_path, instances=10, seconds=0.05) as server:
        yield server
    ended.set()
    worker.join()


@pytest.fixture
def page(console):
    console.page = page = console.browser.new_context(**phone()).new_page()
    page.on("pageerror", lambda error: console.errors.append(error.message))
    return page


def test_a_phone_signs_in_chats_and_turns_the_head(console, page, gateway, bot):
    assert page.goto(gateway.url).headers["content-security-policy"] == POLICY
    expect(page.get_by_label("API token")).to_be_visible()
    console.photograph("sign-in")
    page.get_by_label("API token").fill(TOKEN)
    fetched = len(gateway.requests)
    page.get_by_role("button", name="Sign in").click()
    expect(page.locator("#presence")).to_have_text("tester: online")
    for text, answer in (("Hello", "Re: Hello"), ("Look left", "left")):
        page.fill("#prompt", text)
        page.click("#send")
        console.expect_answer(answer)
    expect(page.locator("#pan")).to_have_text("90°")
    console.photograph("deployed")
    assert bot.pose[0] == 90 and gateway.throttled == 0
    assert not [each for each in gateway.requests[fetched:] if each.path.endswith((".js", ".css"))]
    assert not [each for each in gateway.requests if TOKEN in each.target]


def test_a_tab_that_is_left_open_asks_seldom_and_still_shows_news(console, page, gateway, bot):
    def requests_in(minutes, pause=0.25):
        before = len(gateway.requests)
        for _ in range(6 * minutes):
            page.clock.fast_forward(10_000)
            time.sleep(pause)
        return len(gateway.requests) - before

    page.clock.install()
    page.goto(f"{gateway.url}/#token={TOKEN}&session={bot.session}")
    expect(page.locator("#presence")).to_have_text("tester: online")
    assert requests_in(1, pause=1) >= 12  # A busy computer needs the time to answer each round.
    requests_in(2)
    assert 3 <= requests_in(2) <= 5  # One every 30 s, and the clock also runs by itself.
    bot.ask("From elsewhere")
    requests_in(1)
    expect(page.locator(".said.bot")).to_contain_text("Re: From elsewhere")
    page.evaluate(HIDE, True)
    requests_in(1)
    assert 2 <= requests_in(3) <= 4


def test_an_answer_of_40_seconds_shows_its_steps_and_text_as_they_come(console, gateway, bot):
    console.page = page = console.browser.new_context().new_page()
    page.goto(f"{gateway.url}/#token={TOKEN}&session={bot.session}")
    slowly = streams(says("One. " * 20 + "The end."), lambda: time.sleep(40))
    bot.model.script(calls("get_date_time"), slowly)
    console.write("Take your time")
    expect(page.locator(".said.running .step")).to_contain_text("get_date_time")
    expect(page.locator(".said.running .text")).to_contain_text("One.")
    expect(page.locator(".said.bot[aria-busy=false]")).to_contain_text("The end.", timeout=70_000)
    asked, free = threading.Event(), threading.Event()
    bot.model.script(lambda _: (asked.set(), free.wait(30), says("Late."))[-1])
    console.write("And again")
    assert asked.wait(30)
    page.get_by_label("Stop the answer").click()
    expect(page.locator(".said.failed")).to_contain_text("I have stopped")
    free.set()
