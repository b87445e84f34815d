"""The list, the panels, small screens and accessibility."""

import itertools
import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.console.driver import DESKTOP, HIDE, phone
from tests.fakes.model import calls, fails, says
from tests.support import eventually, unique

pytestmark = pytest.mark.slow

WIDE = "|" + "A long heading|" * 9 + "\n|" + "-|" * 9 + "\n|" + "1|" * 9
TOOL = {
    "name": "fahrenheit",
    "description": "Celsius to Fahrenheit.",
    "code": "def fahrenheit(c: float) -> float:\n    return c * 9 / 5 + 32",
    "test": "assert fahrenheit(100) == 212",
}


def crowded(console):
    """Return a session that has one of everything."""
    console.model.script(
        calls("remember", fact="home town: Tokyo"),
        calls("set_reminder", text="Water the plants", when="0 7 * * *"),
        calls("create_or_update_tool", **TOOL),
        calls("search", query="tea"),
        calls("notes_add", body={"text": "milk"}),
        says(f"# Tea\n> See https://example.org/{'long' * 30}\n\n```\n{'code ' * 60}\n```\n{WIDE}"),
    )
    console.client.chat(session := unique(), "Do a bit of everything, and take your time about it")
    return session


def test_a_reminder_is_noticed_in_another_conversation_and_in_a_hidden_tab(console):
    page, first = console.open(has_a_clock=True), console.session
    console.say("Set a timer for 5 seconds")
    page.click("#new")
    expect(console.row(first)).to_contain_text(re.compile(r"Set a timer for 5 seconds\d+:\d\d"))
    expect(console.row(first).get_by_label("Unread")).to_be_visible()
    console.say("Set a timer for 4 seconds")
    console.row(first).click()
    expect(page.locator(".of-reminder")).to_have_text(["⏰ Timer for 5 seconds"])
    expect(page.locator(".said.user")).to_have_text(["Set a timer for 5 seconds"])
    expect(page).to_have_title("(1) Kubifuri")
    page.locator("#conversations button").first.click()
    expect(page.locator(".of-reminder")).to_have_text(["⏰ Timer for 4 seconds"])
    expect(page).to_have_title("Kubifuri")
    console.write("Set a timer for 3 seconds")
    expect(page.locator(".receipt")).to_have_count(2)
    page.evaluate(HIDE, True)
    eventually(lambda: len(console.client.inbox(page.evaluate("sessionStorage.session"), 0)) == 2)
    page.clock.fast_forward(61_000)
    expect(page).to_have_title("(1) Kubifuri")
    page.evaluate(HIDE, False)
    expect(page.locator(".of-reminder")).to_have_count(2)
    expect(page).to_have_title("Kubifuri")


def test_reminders_read_as_words_in_the_readers_time_and_can_be_removed(console):
    words = {
        "0 7 * * *": "every day at 06:00",
        "30 9,18 * * 1-5": "on weekdays at 08:30 and 17:30",
        "0 0 * * 1,4": "every Wednesday and Sunday at 23:00",
        "*/15 * * * *": "every 15 minutes",
        "0 12 25 * *": "on day 25 of each month at 11:00",
        "0 12 1 1 *": "repeats, next ",
    }
    page = console.open(locale="en-GB", timezone_id="Asia/Taipei")
    setting = [
        calls("set_reminder", text=f"No. {n}", when=cron, timezone="Asia/Tokyo")
        for n, cron in enumerate(words)
    ]
    console.model.script(*setting, calls("remember", fact="cat: Kinako"), says("So be it."))
    console.say("Set them all")
    for number, expected in enumerate(words.values()):
        expect(page.locator(".item", has_text=f"No. {number}")).to_contain_text(expected)
    page.get_by_role("button", name="Forget “cat: Kinako”?").click()
    expect(page.locator("#memory")).to_have_text("Nothing yet.")
    page.get_by_role("button", name="Cancel “No. 3”?").click()
    expect(page.locator("#reminders .item")).to_have_count(5)
    overview = console.client.overview(console.session)
    assert overview["facts"] == [] and "No. 3" not in str(overview["reminders"])


def test_lists_and_events_are_panels_in_which_things_are_ticked_off_and_removed(console):
    page = console.open(locale="en-GB", timezone_id="America/Los_Angeles")
    adding = calls("edit_list", name="shopping", add=["milk", "eggs", "<b>jam</b>"])
    console.model.script(adding, says("Added."))
    console.say("Note these")
    console.say("Add the school trip to the family calendar on March 3")
    console.say("Add swimming to my calendar every Saturday at 10am")
    expect(page.locator("#lists .item")).to_have_text(["milk×", "eggs×", "<b>jam</b>×"])
    expect(page.locator(".item", has_text="school trip")).to_contain_text("3 Mar")
    expect(page.locator(".item", has_text="swimming")).to_contain_text("privaterepeats, next")
    page.get_by_role("checkbox", name="Tick off “eggs”").click()
    expect(page.locator("#lists s")).to_have_text("eggs")
    console.photograph("lists")
    for name in ("Remove “milk”?", "Remove “eggs”?", "Remove “<b>jam</b>”?"):
        page.get_by_role("button", name=name).click()
    page.get_by_role("button", name="Cancel “the school trip”?").click()
    expect(page.locator("#lists")).to_have_text("Nothing yet.")
    expect(page.locator("#events .item")).to_have_count(1)


@pytest.mark.parametrize("size", [(320, 568), (844, 390)])
def test_a_small_screen_reaches_everything_and_nothing_overlaps(console, size):
    page = console.open(session=crowded(console), locale="ja", **phone(*size))
    table = page.locator(".table")
    assert table.evaluate("each => each.scrollWidth > each.clientWidth + 300")
    for view in ("chat", "list", "more"):
        if view != "chat":
            page.tap(f"#{view}" if page.is_visible(f"#{view}") else "#list")
        console.photograph(f"small-{size[0]}-{view}")
        assert page.evaluate("document.documentElement.scrollWidth") == size[0]
        assert page.evaluate("document.querySelector('#log').scrollWidth") <= size[0]
        parts = page.locator("header > *, nav, #log, #waiting, #composer, #robot > *").all()
        boxes = [box for part in parts if (box := part.bounding_box())]
        for a, b in itertools.combinations(boxes, 2):
            assert any(
                min(a[at] + a[span], b[at] + b[span]) - max(a[at], b[at]) < 1
                for at, span in (("x", "width"), ("y", "height"))
            ), (view, a, b)
    for key in page.locator("#pad button").all():
        assert min(key.bounding_box()[side] for side in ("width", "height")) >= 44
    page.get_by_text("自作ツール").tap()
    for shown in ("home town: Tokyo", "fahrenheit"):
        page.locator("aside").get_by_text(shown, exact=True).scroll_into_view_if_needed()
        expect(page.locator("aside").get_by_text(shown, exact=True)).to_be_in_viewport()


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_an_accessibility_checker_finds_nothing_serious(console, scheme):
    def check():
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        found = Axe().run(page)
        impacts = {each["impact"] for each in found.response["violations"]}
        assert not impacts & {"serious", "critical"}, found.generate_report()

    session = crowded(console)
    for screen in (DESKTOP, phone()):
        page = console.open(session=session, color_scheme=scheme, **screen)
        console.model.script(fails(401))
        console.say("This one fails")
        console.client.chat(unique(), "What time is it?")
        expect(page).to_have_title("(1) Kubifuri")
        check()
    page.context.set_offline(True)
    console.write("This one waits")
    expect(page.locator(".queued")).to_be_visible()
    check()
    for view in ("#more", "#list"):
        page.tap(view)
        check()


def test_the_pictures_of_the_manual(console):
    chats = {
        "tea": ("幫我想三個週末的小旅行", "可以去九份、礁溪，或淡水。"),
        "pasta": ("How long do I boil an egg?", "Seven minutes for a soft yolk."),
        "default": (
            "札幌に住んでいます。毎朝7時に天気を教えて",
            "はい、**毎朝7時**にお知らせします。",
        ),
    }
    for session, (asked, reply) in chats.items():
        if session == "default":
            routine = calls(
                "set_reminder",
                text="札幌の天気",
                when="0 7 * * *",
                routine=True,
                timezone="Asia/Tokyo",
            )
            console.model.script(calls("remember", fact="住まい: 札幌"), routine)
        console.model.script(says(reply))
        console.client.chat(session, asked)
    page = console.open(timezone_id="Asia/Tokyo")
    console.photograph("empty")
    table = "| Tea | Water | Steep |\n|---|---|---|\n| Sencha | 70 °C | 1 min |\n"
    table += "| Oolong | 90 °C | 3 min |"
    console.model.script(
        calls("remember", fact="favourite drink: green tea"),
        says(f"Cooler water keeps green tea **sweet**:\n\n{table}"),
    )
    console.say("I love green tea. How hot should the water be?")
    console.say("Remind me to water the plants every day at 8 am")
    console.say("look right 30 degrees").locator("summary").click()
    console.client.chat("pasta", "Thanks")
    expect(console.row("pasta").locator(".unread")).to_be_visible()
    console.expect_head(-30, 0)
    page.locator("#log").evaluate("log => log.scrollTop = log.scrollHeight")
    console.photograph("console")
    options = {"color_scheme": "dark", "locale": "ja", "timezone_id": "Asia/Tokyo"}
    console.client.call("POST", "/robot", json={"direction": "center"})
    page = console.open(session="default", device_scale_factor=2, **options, **phone())
    console.say("左上を40度向いて")
    console.expect_head(40, -40)
    console.photograph("console-phone")
    page.tap("#more")
    expect(page.locator("#reminders")).to_contain_text("毎日 7:00 · ルーティン")
    console.photograph("phone-more")
