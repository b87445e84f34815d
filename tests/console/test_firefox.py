"""The main jobs in Firefox. Playwright drives only its own build of that, so these use Selenium."""

import pytest
from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait

from tests.fakes.model import calls, says
from tests.fakes.pictures import picture
from tests.support import eventually, program, unique

pytestmark = pytest.mark.slow

CLOSED_PORT = 9


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox-esr")
    for argument in ("--headless", "--width=1280", "--height=900"):
        options.add_argument(argument)
    downloads = tmp_path_factory.mktemp("downloads")
    preferences = {"browser.download.folderList": 2, "browser.download.dir": str(downloads)}
    preferences["network.proxy.type"] = 1  # Only loopback goes past a proxy, and this one is dead.
    for scheme in ("http", "ssl"):
        preferences[f"network.proxy.{scheme}"] = "127.0.0.1"
        preferences[f"network.proxy.{scheme}_port"] = CLOSED_PORT
    for name, value in preferences.items():
        options.set_preference(name, value)
    with webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver"))) as driver:
        driver.downloads = downloads
        yield driver


class Tab:
    def __init__(self, driver, console, session):
        self.driver = driver
        driver.switch_to.new_window("tab")
        self.handle = driver.current_window_handle
        driver.get(f"{console.client.url}/#token={console.client.token}&session={session}")
        self.find("#presence", "online")

    def find(self, selector, text=""):
        def shown(driver):
            found = driver.find_elements("css selector", selector)
            return next((e for e in found if e.is_displayed() and text in e.text), None)

        self.driver.switch_to.window(self.handle)
        wait = WebDriverWait(self.driver, 30, 0.1, [StaleElementReferenceException])
        return wait.until(shown, f"{selector} never showed {text!r}")

    def press(self, label):
        self.find(f'button[aria-label^="{label}"]').click()

    def say(self, text, answer):
        self.find("#prompt").send_keys(text, Keys.ENTER)
        self.find(".said.bot[aria-busy=false]", answer)


@pytest.fixture
def open_tab(console, firefox):
    console.session = unique("chat")
    first = firefox.current_window_handle
    yield lambda: Tab(firefox, console, console.session)
    for handle in set(firefox.window_handles) - {first}:
        firefox.switch_to.window(handle)
        firefox.close()
    firefox.switch_to.window(first)


def test_chat_markdown_the_head_a_timer_and_back(console, open_tab):
    tab = open_tab()
    console.model.script(says("今日は**「晴れ」**です。"))
    tab.say("どうですか", "晴れ")
    assert tab.find(".said.bot strong").text == "「晴れ」"
    tab.say("Look left", "left")
    tab.find("#pan", "90°")
    tab.say("Set a timer for 50 minutes", "50")
    tab.find("#reminders .item")
    tab.find("#new").click()
    tab.say("Something else", "Re: Something else")
    tab.driver.back()
    tab.find("#title", "どうですか")


def test_stop_again_and_edit(console, open_tab):
    tab, (asked, free) = open_tab(), console.hold("Too late.")
    tab.find("#prompt").send_keys("Tell me a story", Keys.ENTER)
    assert asked.wait(30)
    tab.press("Stop the answer")
    tab.find(".said.failed", "I have stopped")
    free.set()
    tab.say("Hello", "Re: Hello")
    console.model.script(says("Once more."))
    tab.press("Answer again")
    tab.find(".said.bot[aria-busy=false]", "Once more.")
    tab.press("Change my message")
    assert tab.find("#prompt").get_property("value") == "Hello"


def test_a_photo_outlasts_a_reload_and_a_chart_opens_and_is_saved(console, open_tab, tmp_path):
    tab = open_tab()
    files = {"a.jpg": picture(), "sales.csv": "shop,yen\n東京,1200\n臺北,800".encode()}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
        tab.driver.find_element("id", "picker").send_keys(str(tmp_path / name))
        tab.find("#files", name)
    tab.driver.refresh()
    tab.find("#files", "sales.csv")
    sql = "SELECT shop, yen FROM data"
    console.model.script(calls("query_table", document="sales", sql=sql, chart="bar"), says("So."))
    tab.say("Chart it", "So.")
    tab.find('.made canvas[width="1600"]').click()
    tab.find("#viewer button", "Save").click()
    eventually(lambda: any(each.stat().st_size for each in tab.driver.downloads.glob("*.png")))


def test_each_tab_sends_its_own_text_and_a_restart_loses_none(console, open_tab):
    first, second = open_tab(), open_tab()
    first.find("#prompt").send_keys("From the first")
    second.find("#prompt").send_keys("From the second")
    first.say("", "Re: From the first")
    console.stop()
    second.find("#prompt").send_keys(Keys.ENTER)
    second.find(".queued")
    console.start()
    second.find(".said.bot", "Re: From the second")
    assert console.stored() == ["From the first", "From the second"]
