"""The main jobs in Firefox, by the WebDriver protocol. Playwright drives only its own build."""

import socket
import subprocess
from contextlib import suppress

import pytest
import requests

from tests.fakes.model import calls, says
from tests.fakes.pictures import picture
from tests.support import eventually, program, unique

pytestmark = pytest.mark.slow

ENTER = "\ue007"
CLOSED_PORT = 9
FIND = """const [selector, text] = arguments;
return [...document.querySelectorAll(selector)].find((each) =>
    (each.checkVisibility() || each.type === "file") && each.innerText.includes(text));"""


def send(url, body=None, method="POST"):
    response = requests.request(method, url, json=body or {}, timeout=90)
    assert response.ok, response.text
    return response.json()["value"]


@pytest.fixture(scope="module")
def geckodriver():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def is_ready():
        with suppress(requests.ConnectionError):
            return requests.get(f"http://127.0.0.1:{port}/status", timeout=5).ok

    with subprocess.Popen([program("geckodriver"), f"--port={port}"]) as process:
        try:
            eventually(is_ready)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


@pytest.fixture
def open_tab(console, geckodriver, tmp_path):
    preferences = {"browser.download.folderList": 2, "browser.download.dir": str(tmp_path)}
    preferences["network.proxy.type"] = 1  # Only loopback goes past a proxy, and this one is dead.
    for scheme in ("http", "ssl"):
        preferences[f"network.proxy.{scheme}"] = "127.0.0.1"
        preferences[f"network.proxy.{scheme}_port"] = CLOSED_PORT
    arguments = ["--headless", "--width=1280", "--height=900"]
    options = {"binary": program("firefox-esr"), "args": arguments, "prefs": preferences}
    wanted = {"capabilities": {"alwaysMatch": {"moz:firefoxOptions": options}}}
    browser = f"{geckodriver}/session/{send(f'{geckodriver}/session', wanted)['sessionId']}"
    console.session = unique("chat")
    page = f"{console.client.url}/#token={console.client.token}&session={console.session}"
    yield lambda: Tab(browser, page)
    send(browser, method="DELETE")


class Tab:
    def __init__(self, browser, page):
        self.browser, self.handle = browser, send(f"{browser}/window/new")["handle"]
        self.do("url", url=page)
        self.find("#presence", "online")

    def do(self, command, **body):
        send(f"{self.browser}/window", {"handle": self.handle})
        return send(f"{self.browser}/{command}", body)

    def find(self, selector, text=""):
        def shown():
            return self.do("execute/sync", script=FIND, args=[selector, text])

        [id] = eventually(shown).values()
        return f"element/{id}"

    def click(self, selector, text=""):
        self.do(f"{self.find(selector, text)}/click")

    def press(self, label):
        self.click(f'button[aria-label^="{label}"]')

    def type(self, text, selector="#prompt"):
        self.do(f"{self.find(selector)}/value", text=text)

    def say(self, text, answer):
        self.type(text + ENTER)
        self.find(".said.bot[aria-busy=false]", answer)

    def read(self, selector, name):
        script = "return document.querySelector(arguments[0])[arguments[1]]"
        return self.do("execute/sync", script=script, args=[selector, name])


def test_chat_markdown_the_head_a_timer_and_back(console, open_tab):
    tab = open_tab()
    console.model.script(says("今日は**「晴れ」**です。"))
    tab.say("どうですか", "晴れ")
    assert tab.read(".said.bot strong", "innerText") == "「晴れ」"
    tab.say("Look left", "left")
    tab.find("#pan", "90°")
    tab.say("Set a timer for 50 minutes", "50")
    tab.find("#reminders .item")
    tab.click("#new")
    tab.say("Something else", "Re: Something else")
    tab.do("back")
    tab.find("#title", "どうですか")


def test_stop_again_and_edit(console, open_tab):
    tab, (asked, free) = open_tab(), console.hold("Too late.")
    tab.type("Tell me a story" + ENTER)
    assert asked.wait(30)
    tab.press("Stop the answer")
    tab.find(".said.failed", "I have stopped")
    free.set()
    tab.say("Hello", "Re: Hello")
    console.model.script(says("Once more."))
    tab.press("Answer again")
    tab.find(".said.bot[aria-busy=false]", "Once more.")
    tab.press("Change my message")
    assert tab.read("#prompt", "value") == "Hello"


def test_a_photo_outlasts_a_reload_and_a_chart_opens_and_is_saved(console, open_tab, tmp_path):
    tab = open_tab()
    files = {"a.jpg": picture(), "sales.csv": "shop,yen\n東京,1200\n臺北,800".encode()}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
        tab.type(str(tmp_path / name), "#picker")
        tab.find("#files", name)
    tab.do("refresh")
    tab.find("#files", "sales.csv")
    sql = "SELECT shop, yen FROM data"
    console.model.script(calls("query_table", document="sales", sql=sql, chart="bar"), says("So."))
    tab.say("Chart it", "So.")
    tab.click('.made canvas[width="1600"]')
    tab.click("#viewer button", "Save")
    eventually(lambda: any(each.stat().st_size for each in tmp_path.glob("*.png")))


def test_each_tab_sends_its_own_text_and_a_restart_loses_none(console, open_tab):
    first, second = open_tab(), open_tab()
    first.type("From the first")
    second.type("From the second")
    first.say("", "Re: From the first")
    console.stop()
    second.type(ENTER)
    second.find(".queued")
    console.start()
    second.find(".said.bot[aria-busy=false]", "Re: From the second")
    assert console.stored() == ["From the first", "From the second"]
