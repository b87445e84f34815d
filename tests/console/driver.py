"""The console in Chromium, against `kubifuri serve`. Set SCREENSHOTS to a folder to see it."""

import os
import threading
from contextlib import ExitStack
from pathlib import Path

import requests
from playwright.sync_api import expect

from tests.fakes.model import says
from tests.support import unique

expect.set_options(timeout=30_000)

HIDE = """hidden => {
    Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
    document.dispatchEvent(new Event("visibilitychange"));
}"""
DESKTOP = {"viewport": {"width": 1280, "height": 800}}


def phone(width=390, height=780):
    return {"viewport": {"width": width, "height": height}, "is_mobile": True, "has_touch": True}


class Console:
    def __init__(self, browser, bench, fake_model, site):
        self.browser, self.bench, self.model, self.site = browser, bench, fake_model, site
        self.errors, self.server, self.is_up = [], ExitStack(), False

    def start(self):
        _, self.client = self.server.enter_context(self.bench.serve())
        self.is_up = True

    def stop(self):
        self.server.close()
        self.is_up = False

    def open(self, origin=None, session=None, has_a_clock=False, **options):
        self.session = session or unique("chat")
        self.page = page = self.browser.new_context(**DESKTOP | options).new_page()
        if has_a_clock:
            page.clock.install()
        page.on("pageerror", lambda error: self.errors.append(error.message))
        page.on("console", lambda m: "Policy" in m.text and self.errors.append(m.text))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(f"{origin or self.client.url}/#token={self.client.token}&session={self.session}")
        expect(page.locator("#panels")).not_to_have_attribute("hidden", "")
        return page

    def write(self, text):
        self.page.fill("#prompt", text)
        if self.page.evaluate("navigator.maxTouchPoints"):
            self.page.click("#send")
        else:
            self.page.press("#prompt", "Enter")

    def say(self, text):
        count = self.page.locator(".said.bot").count()
        self.write(text)
        answer = self.page.locator(".said.bot").nth(count)
        expect(answer).to_have_attribute("aria-busy", "false")
        return answer

    def expect_answer(self, text):
        """Wait for the last answer to end. Its text shows earlier, before the turn is stored."""
        answer = self.page.locator(".said.bot").last
        expect(answer.and_(self.page.locator("[aria-busy=false]"))).to_contain_text(text)

    def row(self, session):
        return self.page.locator(f'[data-session="{session}"]')

    def hold(self, reply):
        """Script a reply that waits. Return the events that it was asked for, and may come."""
        asked, free = threading.Event(), threading.Event()

        def answer(_):
            asked.set()
            free.wait(90)
            return says(reply)

        self.model.script(answer)
        return asked, free

    def webhook(self, event):
        url = self.client.url + event["rawPath"]
        requests.post(url, event["body"].encode(), headers=event["headers"]).raise_for_status()

    def stored(self, session=None):
        messages = self.client.messages(session or self.session)
        return [each["data"]["content"] for each in messages if each["type"] == "human"]

    def expect_head(self, pan, tilt):
        expect(self.page.locator("#pan")).to_have_text(f"{pan}°")
        expect(self.page.locator("#tilt")).to_have_text(f"{tilt}°")
        assert self.client.head().items() >= {"pan": pan, "tilt": tilt}.items()

    def photograph(self, name):
        if folder := os.environ.get("SCREENSHOTS"):
            is_dark = self.page.evaluate("matchMedia('(prefers-color-scheme: dark)').matches")
            own, other = ("dark", "light") if is_dark else ("light", "dark")
            for scheme, file in ((other, f"{name}-{other}.png"), (own, f"{name}.png")):
                self.page.emulate_media(color_scheme=scheme)
                self.page.screenshot(path=Path(folder, file), animations="disabled")
