"""Reloads, lost replies, and a server that stops and starts."""

import threading
import time

import pytest
from playwright.sync_api import expect

from tests.console.driver import phone
from tests.fakes import line, slack
from tests.fakes.model import calls, fails, says, together
from tests.support import unique

pytestmark = pytest.mark.slow


def test_a_message_that_a_stop_cut_short_is_answered_once_the_server_is_back(console):
    page = console.open()
    asked, free = console.hold("Never heard")
    console.write("Think hard")
    assert asked.wait(60)
    page.wait_for_timeout(2_500)  # The page asks every two seconds what is running.
    console.stop()
    free.set()
    expect(page.locator("#problems")).to_contain_text("not answering")
    expect(page.locator(".queued")).to_be_visible()
    console.photograph("down")
    console.start()
    console.expect_answer("Re: Think hard")
    expect(page.locator(".said.bot .text")).to_have_text(["Re: Think hard"])
    expect(page.locator("#problems")).to_be_empty()
    assert console.stored() == ["Think hard"]


def test_drafts_and_unsent_messages_stay_with_their_conversation(console):
    other = unique()
    console.client.chat(other, "The other one")
    page, first = console.open(), console.session
    console.say("The first one")
    console.stop()
    console.write("Sent while it was down")
    page.fill("#prompt", "Half a thought")
    console.row(other).click()
    expect(page.locator("#prompt")).to_have_value("")
    page.fill("#prompt", "Another thought")
    console.start()
    expect(page.locator(".said.user")).to_have_text(["The other one"])
    expect(console.row(first).locator(".unread")).to_be_visible()
    assert console.stored(first) == ["The first one", "Sent while it was down"]

    console.stop()
    console.write("Sent before a reload")
    page.fill("#prompt", "Typed before a reload")
    with pytest.raises(Exception, match="ERR_CONNECTION_REFUSED"):
        page.reload()
    console.start()  # The browser loads the page again by itself.
    expect(page.locator("#prompt")).to_have_value("Typed before a reload")
    console.expect_answer("Re: Sent before a reload")
    console.row(first).click()
    expect(page.locator("#prompt")).to_have_value("Half a thought")


def test_turns_appear_as_they_happen_wherever_they_were_sent(console):
    page, own, user = console.open(), console.session, unique("U")
    questions, answer = page.locator(".said.user"), page.locator(".said.bot .text").last
    asked, free = console.hold("At last")
    console.write("Slowly")
    assert asked.wait(60)
    page.reload()
    page.click("#new")
    console.row(own).click()
    expect(questions).to_have_text(["Slowly"])
    expect(answer).to_have_text("Thinking…")
    free.set()
    console.expect_answer("At last")
    expect(page.locator(".said.bot .text")).to_have_text(["At last"])

    console.stop()
    console.start()
    thread = slack.event("Hello from Slack", channel="D1")
    senders = {
        own: lambda text: threading.Thread(target=console.client.chat, args=[own, text]).start(),
        f"line:{user}": lambda text: console.webhook(line.signed(line.event(text, user))),
        "slack:D1": lambda text: console.webhook(slack.signed(slack.event(text, channel="D1"))),
    }
    console.webhook(slack.signed(thread))
    senders[f"line:{user}"]("Hello from LINE")
    for session in list(senders)[1:]:
        expect(console.row(session).locator(".unread")).to_be_visible()
    for session, send in senders.items():
        console.row(session).click()
        _, free = console.hold(f"For {session}")
        send("From outside")
        expect(questions.last).to_have_text("From outside")
        expect(answer).to_have_text("Thinking…")
        free.set()
        expect(answer).to_have_text(f"For {session}")
        expect(questions).to_have_count(2)


def test_only_a_retry_of_the_same_message_reuses_its_key(console):
    page, keys = console.open(), []

    def lose_the_first_reply(route):
        keys.append(route.request.headers["idempotency-key"])
        if len(keys) > 1:
            return route.continue_()
        route.fetch()
        console.stop()
        return route.abort()

    page.route("**/chat", lose_the_first_reply)
    console.write("look left")
    expect(page.locator("#problems")).to_contain_text("not answering")
    console.write("look right")
    console.write("look left")
    console.start()
    expect(page.locator(".receipt")).to_have_count(3)
    console.expect_head(90, 0)
    assert console.stored() == ["look left", "look right", "look left"]
    assert len(set(keys)) == 3


def test_a_second_click_does_not_approve_the_card_that_slides_under_it(console):
    page, before = console.open(), len(console.site.calls)
    notes = [calls("notes_add", body={"text": text}) for text in ("milk", "eggs")]
    console.model.script(together(*notes), says("Shall I?"))
    console.say("Note milk, and note eggs")
    console.stop()
    console.start()
    approve = page.get_by_role("button", name="Approve")
    expect(approve).to_have_count(2)
    expect(page.locator("#problems")).to_be_empty()
    expect(approve.last).to_be_enabled()
    place = approve.last.bounding_box()
    for _ in range(8):  # Until well after the other card has taken this one's place.
        page.mouse.click(place["x"] + 10, place["y"] + 10)
        time.sleep(0.5)
    expect(approve).to_have_count(1)
    now = approve.bounding_box()
    assert now["x"] == place["x"] and now["y"] < place["y"] + 10 < now["y"] + now["height"]
    expect(approve).to_be_enabled()
    assert len(console.site.calls) == before + 1
    approve.click()
    expect(page.locator("#waiting")).to_be_empty()
    assert sorted(call.json["text"] for call in console.site.calls[before:]) == ["eggs", "milk"]


def test_what_is_erased_leaves_the_screen_and_what_failed_says_so(console):
    page = console.open(locale="ja", **phone())
    console.model.script(calls("remember", fact="locker: 4711"), says("Noted."))
    console.say("My locker is 4711")
    expect(console.say("/memory")).to_contain_text("4711")
    page.tap("#more")
    console.stop()
    page.tap("#erase")
    page.tap("#export")
    for words in ("消去は完了していません", "書き出せませんでした"):
        expect(page.get_by_text(words)).to_be_in_viewport()
    console.photograph("phone-failed")
    console.start()
    expect(page.locator("#problems")).not_to_contain_text("応答がありません")
    page.tap("#more")
    console.say("/forget")
    console.write("/forget yes")
    expect(page.locator(".said.user")).to_have_text(["/forget yes"])
    expect(page.locator(".said.bot")).to_have_attribute("aria-busy", "false")
    expect(page.locator("body")).not_to_contain_text("4711")


def test_a_failure_is_in_the_pages_language_and_can_be_tried_again_or_edited(console):
    page = console.open(locale="zh-TW")
    console.model.script(fails(401, "No", "invalid_api_key"), fails(401, "No", "invalid_api_key"))
    expect(console.say("Hello there")).to_contain_text("金鑰")
    page.reload()
    console.photograph("failed")
    page.get_by_role("button", name="編輯").click()
    expect(page.locator("#prompt")).to_have_value("Hello there")
    page.press("#prompt", "Enter")
    page.get_by_role("button", name="再試一次").click()
    console.expect_answer("Re: Hello there")
    expect(page.locator(".said.bot .text")).to_have_text(["Re: Hello there"])
    expect(console.say("x" * 40_001)).to_contain_text("內容太長")


def test_a_message_that_has_waited_long_is_sent_only_when_the_person_says_so(console):
    page = console.open()
    page.context.set_offline(True)
    console.write("look left")
    expect(page.locator(".queued")).to_be_visible()
    page.clock.set_system_time(time.time() + 600)
    page.context.set_offline(False)
    expect(page.locator(".said.failed")).to_contain_text("not answered")
    console.expect_head(0, 0)
    page.get_by_role("button", name="Try again").click()
    console.expect_head(90, 0)
