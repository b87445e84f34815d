"""What people expect of any chat app, and what has gone wrong for daily users."""

import base64
import io
import time

import pytest
from PIL import Image
from playwright.sync_api import expect

from device.voice.sound import Sound
from tests.console.driver import phone
from tests.fakes import line
from tests.fakes.model import calls, says
from tests.fakes.pictures import picture
from tests.support import eventually, unique

pytestmark = pytest.mark.slow

IN_VIEW = """(each) => {
    const { top, bottom } = each.getBoundingClientRect();
    return top >= 0 && bottom <= innerHeight + 1;
}"""
AT_THE_END = "(log) => log.scrollHeight - log.scrollTop - log.clientHeight < 5"


def attach(page, name, data):
    page.set_input_files("#picker", {"name": name, "mimeType": "x/y", "buffer": data})
    expect(page.locator("#files")).to_contain_text(name)


def reminders(console):
    return console.client.own_reminders(console.session)


@pytest.mark.parametrize("how", ["button", "command"])
def test_stop_ends_the_turn(console, how):
    page, (asked, free) = console.open(), console.hold("Too late.")
    console.write("Tell me a story")
    assert asked.wait(30)
    page.get_by_label("Stop the answer").click() if how == "button" else console.write("/stop")
    expect(page.locator(".said.failed")).to_contain_text("I have stopped")
    free.set()
    expect(console.say("Hello")).to_contain_text("Re: Hello")
    assert "Tell me a story" not in console.stored()


def test_copy_again_edit_and_dislike(console):
    page = console.open(permissions=["clipboard-read", "clipboard-write"])
    reply = "Run:\n\n```\nls -l\n```"
    console.model.script(calls("set_reminder", text="tea", when="in 2 hours"), says(reply))
    console.say("I want tea later, can you help")
    page.get_by_label("Copy the code").click()
    assert page.evaluate("navigator.clipboard.readText()") == "ls -l"
    page.get_by_label("Copy the answer").click()
    assert page.evaluate("navigator.clipboard.readText()").startswith(reply)
    console.model.script(
        calls("set_reminder", text="Have tea", when="in 120 minutes"), says("Twice.")
    )
    page.get_by_label("Answer again").click()
    console.expect_answer("Twice.")
    assert len(reminders(console)) == 1
    page.get_by_label("Change my message").click()
    expect(page.locator("#prompt")).to_have_value("I want tea later, can you help")
    expect(console.say("I want coffee")).to_contain_text("earlier message stands")
    page.get_by_label("Bad answer").last.click()
    expect(page.locator("#problems")).to_contain_text("are kept")
    assert console.client.call("GET", "/feedback")["feedback"][-1]["prompt"] == "I want coffee"
    console.photograph("habits")


def test_rename_search_and_back(console):
    page, first = console.open(), console.session
    console.say("Hello")
    console.say("The kestrel hovers")
    page.evaluate("window.prompt = () => 'Birds'")
    page.get_by_label("Rename this").click()
    expect(page.locator("#title")).to_have_text("Birds")
    page.click("#new")
    console.say("Something else")
    page.fill("#find", "KESTREL")
    expect(page.locator("#conversations button")).to_have_count(1)
    expect(console.row(first)).to_contain_text("kestrel hovers")
    page.go_back()
    expect(page.locator("#title")).to_have_text("Birds")
    console.client.erase(first)
    console.client.chat(first, "Anew")
    expect(page.locator("#title")).to_have_text("Anew")


def test_a_chart_opens_and_is_saved_and_a_search_names_its_sources(console):
    page = console.open()
    attach(page, "sales.csv", "shop,yen\n東京,1200\n臺北,800\nOsaka,460".encode())
    sql = "SELECT shop, yen AS 売上 FROM data"
    query = calls("query_table", document="sales", sql=sql, chart="bar", save_as="売上.xlsx")
    console.model.script(calls("search_documents", query="Osaka"), query, says("Tokyo leads."))
    console.say("Chart it")
    expect(page.locator(".made canvas")).to_have_attribute("width", "1600")
    eventually(lambda: page.locator("#log").evaluate(AT_THE_END))
    console.photograph("chart")
    page.locator(".made .picture").click()
    with page.expect_download() as saved:
        page.locator("#viewer").get_by_text("Save").click()
    assert Image.open(saved.value.path()).size == (1600, 900)
    console.photograph("viewer")
    page.keyboard.press("Escape")
    with page.expect_download() as saved:
        page.get_by_text("↓ 売上.xlsx").click()
    assert saved.value.suggested_filename == "売上.xlsx"
    expect(page.locator(".sources")).to_contain_text("sales.csv, rows 2–4")
    expect(page.locator("#documents")).to_contain_text("sales.csv")


def test_on_a_phone_enter_makes_a_new_line_and_the_page_can_be_installed(console):
    page = console.open(**phone())
    page.fill("#prompt", "One")
    page.press("#prompt", "Enter")
    expect(page.locator("#prompt")).to_have_value("One\n")
    devtools = page.context.new_cdp_session(page)
    manifest = devtools.send("Page.getAppManifest")
    assert not manifest["errors"] and '"standalone"' in manifest["data"]
    problems = devtools.send("Page.getInstallabilityErrors")["installabilityErrors"]
    assert {each["errorId"] for each in problems} <= {"in-incognito"}
    icon = page.request.get(f"{console.client.url}/console/icon-512.png").body()
    assert Image.open(io.BytesIO(icon)).size == (512, 512)


def test_the_day_is_in_view_and_a_reminder_elsewhere_shows_its_words(console):
    page = console.open()
    events = [
        calls("add_event", title=f"Event {n}", when=f"tomorrow at {n + 1}pm") for n in range(5)
    ]
    things = calls("edit_list", name="errands", add=[f"thing {n}" for n in range(12)])
    console.model.script(*events, things, says("Done."))
    console.say("Plan it all")
    for minutes in range(20, 25):
        console.say(f"Set a timer for {minutes} minutes")
    expect(page.locator("#events .item")).to_have_count(5)
    assert all(
        page.locator(f"#{name}").evaluate(IN_VIEW) for name in ("reminders", "lists", "events")
    )
    console.photograph("day")
    console.client.chat(unique(), "Remind me in 2 seconds to feed the kestrel")
    page.locator("#news").get_by_text("feed the kestrel").click()
    expect(page.locator(".of-reminder")).to_contain_text("feed the kestrel")


def test_the_owner_lets_people_in_and_sees_tokens_and_hooks(console):
    user = unique("U")
    console.client.chat("people", f"/people remove line:{user}")
    console.client.call("POST", "/tokens", json={"name": "my-phone", "role": "member"})
    console.client.call("POST", "/hooks", json={"session_id": "builds"})
    console.webhook(line.signed(line.event("Hello", user)))
    eventually(lambda: console.client.call("GET", "/console/people")["waiting"])
    page = console.open()
    page.get_by_text("People and programs").click()
    page.get_by_role("button", name="Let in").click()
    expect(page.locator("#access")).to_contain_text("a member now")
    expect(page.locator("#access")).to_contain_text("builds")
    page.locator("#access").scroll_into_view_if_needed()
    console.photograph("access")
    page.get_by_label("my-phone").click()
    expect(page.locator("#access")).not_to_contain_text("my-phone")


def test_each_tab_sends_its_own_text(console):
    first = console.open()
    second = first.context.new_page()
    second.goto(f"{console.client.url}/#token={console.client.token}&session={console.session}")
    first.fill("#prompt", "From the first")
    second.fill("#prompt", "From the second")
    first.press("#prompt", "Enter")
    eventually(lambda: console.stored() == ["From the first"])
    second.reload()
    expect(second.locator("#prompt")).to_have_value("From the second")


def test_a_message_that_may_have_arrived_cannot_be_edited_into_a_second(console):
    page = console.open()

    def cut(route):
        route.fetch()
        page.route("**/*", lambda other: other.abort())
        route.abort()

    page.route("**/chat", cut)
    console.write("Set a timer for 50 minutes")
    expect(page.locator(".queued")).to_contain_text("may have arrived")
    expect(page.get_by_role("button", name="Edit")).to_have_count(0)
    page.unroute_all(behavior="ignoreErrors")
    expect(page.locator(".said.bot")).to_contain_text("50")
    assert len(reminders(console)) == 1


def test_a_wrong_token_gets_a_word_and_a_full_width_one_works(console):
    console.page = page = console.browser.new_context().new_page()
    page.goto(console.client.url)
    for token in ("ちがう", "".join(chr(ord(each) + 0xFEE0) for each in console.client.token)):
        page.fill("#token", token)
        page.press("#token", "Enter")
        if token == "ちがう":
            expect(page.locator("#problems")).to_contain_text("not an owner's token")
    expect(page.locator("#presence")).to_have_text("simulated: online")


def test_the_chosen_robot_gets_the_words_and_is_remembered(console):
    page, robots = console.open(), [{"name": "simulated"}, {"name": "desk"}]
    page.route(
        "**/robots", lambda route: route.fulfill(json={"robots": robots, "default": "simulated"})
    )
    page.reload()
    page.select_option("#robots", "desk")
    page.reload()
    expect(page.locator("#robots")).to_have_value("desk")
    console.say("look right")
    assert console.client.head()["pan"] == 0


def test_a_gesture_is_drawn(console):
    page = console.open()
    console.say("Hello")
    console.write("Nod")
    page.wait_for_selector(".said.bot:nth-of-type(4)")
    eventually(lambda: page.evaluate("document.getAnimations().some(({ id }) => id === 'nod')"))


def test_a_refused_file_is_named_and_hides_nothing(console):
    page = console.open()
    for name in ("broken.jpg", "all.zip"):
        attach(page, name, b"PK\0\0")
        console.write("Look")
        expect(page.locator(".said.failed").last).to_contain_text(f"cannot open {name}")
    for ending, kind in (("jfif", "JPEG"), ("bmp", "BMP"), ("avif", "AVIF")):
        attach(page, f"a.{ending}", picture(kind=kind))
    console.say("And these?")
    console.expect_answer("And these?")
    console.photograph("refused")
    page.get_by_role("button", name="Discard").first.click()
    expect(page.locator(".said.failed")).to_have_count(1)
    attach(page, "a.jpg", picture())
    expect(console.say("/task Describe it")).to_contain_text("cannot see pictures")


def test_a_task_has_a_trace_and_usage_counts_only_what_is_used(console):
    def used():
        return console.client.overview("a")["usage"]["tokens"]["used"]

    page, before, (asked, free) = console.open(), used(), console.hold("Done.")
    console.write("Think")
    assert asked.wait(30) and used() == before
    free.set()
    eventually(lambda: used() > before)
    console.model.script(calls("get_date_time"), calls("task_completed", result="Late"))
    console.write("/task Find the time")
    result = page.locator(".of-task")
    result.locator(".receipt > summary").click()
    result.locator(".trace > summary").click()
    expect(result.locator(".trace > div > .step")).to_have_count(2)


def test_showing_earlier_messages_keeps_the_place(console):
    session = unique()
    messages = [
        {"type": ("human", "ai")[n % 2], "data": {"content": f"Line {n}."}} for n in range(260)
    ]
    console.client.append(session, messages)
    page = console.open(session=session)
    first = page.get_by_text("Line 60.")
    page.get_by_text("Show earlier").scroll_into_view_if_needed()
    top = first.bounding_box()["y"]
    page.get_by_text("Show earlier").click()
    expect(page.locator("#log").get_by_text("Line 0.")).to_be_attached()
    eventually(lambda: abs(first.bounding_box()["y"] - top) < 3)


def test_the_room_and_the_robots_are_fetched_again_after_a_lost_connection(console):
    page = console.open()
    page.context.set_offline(True)
    expect(page.locator("#problems")).not_to_be_empty()
    with page.expect_request("**/local/room"), page.expect_request("**/robots"):
        page.context.set_offline(False)


def test_help_and_markdown_in_japanese(console):
    page = console.open(locale="ja")
    expect(console.say("/help")).to_contain_text("コマンド")
    text = "今日は**「晴れ」**です。明日は**「雨」**です。"
    text += "https://ja.wikipedia.org/wiki/時をかける少女 と https://example.com/docs了解更多"
    console.model.script(says(f"{text}\n\n|a|\n|-|\n|b<br>c|\n\n- [x] $x^2$"))
    answer = console.say("どうですか")
    expect(answer.locator("strong")).to_have_text(["「晴れ」", "「雨」"])
    expect(answer.locator("a")).to_have_text(
        ["https://ja.wikipedia.org/wiki/時をかける少女", "https://example.com/docs"]
    )
    expect(answer.locator("td br")).to_have_count(1)
    expect(page.locator(".text li").last).to_have_text("☑ x²")


def test_speech_after_a_reload_and_while_listening_is_heard(console):
    """The stack's answers about its voice are stood in for, so that no model need be loaded."""
    page, voice = console.open(), {"activity": "idle", "sentence": "", "sounds": []}
    wav = base64.b64encode(Sound(bytes(6_400)).wav()).decode()
    page.route("**/local/state", lambda route: route.fulfill(json={"voice": voice}))
    page.route("**/local/sounds/*", lambda route: route.fulfill(json={"wav": wav}))
    page.add_init_script(
        """window.played = 0;
        AudioBufferSourceNode.prototype.start = function () {
            played += 1;
            setTimeout(() => this.onended());
        };
        navigator.mediaDevices.getUserMedia = () =>
            new Promise((_, refuse) => (window.endListening = refuse));"""
    )
    page.reload()
    expect(page.locator("#mic")).to_be_visible()
    voice["sounds"] = [1]
    eventually(lambda: page.evaluate("played") == 1)
    page.click("#mic")
    with page.expect_request("**/local/sounds/2"):
        voice["sounds"] = [1, 2]
    assert page.evaluate("played") == 1
    page.evaluate("endListening()")
    eventually(lambda: page.evaluate("played") == 2)


def test_a_conversation_before_the_newest_page_can_be_reached_and_keeps_its_title(console):
    first, page = unique(), console.open()
    for n, session in enumerate([first, *(unique() for _ in range(52))]):
        console.client.append(session, [{"type": "human", "data": {"content": f"Topic {n}"}}])
    page.reload()
    expect(page.get_by_text("Topic 52", exact=True)).to_be_visible()
    expect(console.row(first)).to_have_count(0)
    page.locator("#conversations li").last.get_by_role("button").click()
    console.row(first).click()
    page.clock.set_system_time(time.time() + 120)
    page.reload()
    expect(page.locator("#title")).to_have_text("Topic 0")
