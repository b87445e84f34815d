"""Quotes, sets of photos, stickers, locations and postbacks."""

import json

import pytest

from lambda_function.channels.line import store
from lambda_function.delivery.replies import persona_name
from tests.fakes import line
from tests.fakes.model import calls, relay, says
from tests.fakes.pictures import colours, picture
from tests.fakes.site import NOTES
from tests.support import eventually, unique


def send(channels, text="", user=None, **options):
    """Return the message's id."""
    event = line.event(text, user or channels.user, **options)
    channels.deliver(line.signed(event))
    return event["message"]["id"]


def photo(channels, colour, group=None, **photo_set):
    content = {"type": "image", "contentProvider": {"type": "line"}}
    content |= {"imageSet": {"id": "A1", **photo_set}} if photo_set else {}
    event = line.event("", channels.user, group, mention=False, **content)
    channels.line.files[event["message"]["id"]] = picture(colour)
    return event


def unsend(channels, message_id, user=None, group=None):
    event = line.event("", user or channels.user, group)
    channels.deliver(line.signed(event | {"type": "unsend", "unsend": {"messageId": message_id}}))


def test_a_quote_brings_its_words_whoever_wrote_them(channels, bot):
    group = unique("C")
    friends = send(channels, "The locker code is Heron", "Ufriend", group=group, mention=False)
    assert not channels.line.sent
    bot.model.script(says("The bike code is Walrus"))
    own = send(channels, "My code is Otter", group=group)
    for id, words in ((friends, "Heron"), (channels.line.ids[0], "Walrus"), (own, "Otter")):
        send(channels, "translate this", group=group, quotedMessageId=id)
        assert "translate this" in channels.asked and f"code is {words}" in channels.asked
    send(channels, "translate this", group=group, quotedMessageId="unknown")
    assert "do not have it" in channels.asked and len(channels.line.sent) == 5


def test_what_is_unsent_or_forgotten_leaves_the_quotes_too(channels, bot):
    group, words = unique("C"), [unique("first"), unique("second")]
    ids = [send(channels, each, "Ufriend", group=group, mention=False) for each in words]
    bot.model.otherwise = says("I see.")
    for id in ids:
        send(channels, "What?", group=group, quotedMessageId=id)
    unsend(channels, ids[0], "Ufriend", group)
    assert [each in bot.everything_stored() for each in words] == [False, True]
    for text in ("/forget", "/forget yes"):
        channels.say(text, "Ufriend", group=group)
    assert words[1] not in bot.everything_stored() and len(bot.contents(f"line:{group}")) == 4


def test_a_photo_in_a_group_is_seen_when_it_is_quoted(channels, bot):
    channels.deliver(line.signed(event := photo(channels, "green", group := unique("C"))))
    send(channels, "What is it?", group=group, quotedMessageId=event["message"]["id"])
    assert colours(bot.model.last) == ["green"] and len(channels.line.sent) == 1


def test_a_set_of_photos_gets_one_answer_in_whatever_order_it_comes(channels, bot):
    names = ["red", "green", "blue"]
    events = [photo(channels, name, index=n, total=3) for n, name in enumerate(names, 1)]
    for n in (2, 0, 1):
        channels.webhook(line.signed(events[n]))
    job = channels.work()[0]
    assert channels.work_on(job)  # As if it came again.
    assert colours(bot.model.last) == names and [how for how, _, _ in channels.line.sent] == [
        "reply"
    ]
    unsend(channels, events[1]["message"]["id"])
    channels.say("And now?")
    assert colours(bot.model.last) == ["red", "blue"] and len(channels.line.sent) == 2


def test_a_set_that_never_completes_does_not_hold_up_the_chat(channels, bot):
    channels.deliver(line.signed(photo(channels, "red", index=1, total=3)))
    assert not channels.line.sent
    channels.say("Hello?")
    assert len(channels.line.sent) == 2 and "Hello?" in channels.line.texts[-1]


def test_a_set_with_no_count_is_answered_when_no_more_comes(channels, bot, monkeypatch):
    monkeypatch.setattr(store, "QUIET_SECONDS", 0)
    channels.deliver(*(line.signed(photo(channels, name, id="B")) for name in ("red", "blue")))
    for _ in range(2):
        assert not channels.line.sent
        timer = eventually(lambda: channels.receive("TIMER_QUEUE"))
        assert channels.work_on(timer)
        channels.delete(timer, "TIMER_QUEUE")
        channels.work()
    assert colours(bot.model.last) == ["red", "blue"] and len(channels.line.sent) == 1


def test_more_than_twenty_photos_are_refused_plainly(channels, bot):
    channels.deliver(
        line.signed(*(photo(channels, "red", index=n + 1, total=21) for n in range(21)))
    )
    assert channels.line.texts == ["I can look at up to 20 pictures at once. Please send fewer."]


def test_a_photo_is_still_seen_with_the_next_message(channels, bot):
    channels.deliver(line.signed(photo(channels, "blue")))
    channels.say("what colour is it?")
    assert colours(bot.model.last) == ["blue"]


def test_a_sticker_is_answered_in_the_chats_language(channels):
    channels.say("こんにちは")
    send(channels, type="sticker", keywords=["Thank you", "bow"])
    assert "Thank you, bow" in channels.asked and "Answer in Japanese" in channels.asked


def test_a_location_is_where_the_weather_is(channels, bot, almanac):
    send(
        channels,
        type="location",
        title="Home",
        address="1-2 Kita",
        latitude=43.06,
        longitude=141.35,
    )
    assert "Home 1-2 Kita" in channels.say("What's the weather?")
    for place in ("1-2 Kita", "43.06, 141.35"):
        bot.model.script(calls("get_weather", place=place), relay)
        channels.say("And there, is it any good?")
    assert [request.query["latitude"] for request in almanac.requests] == ["43.06"] * 3


def test_a_rich_menus_postback_is_answered(channels):
    assert "Your id" in channels.tap({"data": "/whoami"})
    channels.deliver(
        line.signed(line.postback("book", channels.user, params={"date": "2030-01-02"}))
    )
    assert channels.asked.startswith("book 2030-01-02")


def test_a_quick_reply_approves_once_and_only_for_an_owner(channels, bot, site):
    bot.set(PLUGINS=f"{site.publish(NOTES)}#share")
    channels.make_owner()
    bot.model.script(calls("demo_add", body={"text": "a"}), says("Asked."))
    channels.say("Add it", "Umember", group=(group := unique("C")))
    approve, _ = channels.line.buttons
    assert "Only my owners" in channels.tap(approve, "Umember", group) and site.calls == []
    assert [channels.tap(approve, group=group)[:5] for _ in range(2)] == ["Done."] * 2
    assert len(site.calls) == 1 and len(channels.line.sent) == 3


@pytest.mark.parametrize("language", ["en", "ja", "zh-TW"])
def test_a_new_friend_is_given_three_things_that_work(channels, bot, language):
    channels.line.language = language
    channels.deliver(line.signed(line.postback("", channels.user) | {"type": "follow"}))
    ideas = channels.line.buttons
    assert "Kubifuri" in channels.line.texts[0] and len(ideas) == 3
    assert all(idea["label"] == idea["displayText"] for idea in ideas)
    for idea in ideas[:2]:
        channels.tap(idea)
    assert not bot.model.requests, json.dumps(channels.line.texts, ensure_ascii=False)


@pytest.mark.parametrize(
    ("persona", "name"),
    [
        ("", "Kubifuri"),
        ("You are Mochi, a sleepy cat.", "Mochi"),
        ("You are a butler. Your name is Mr Stevens.", "Mr Stevens"),
        ("You are Amy's butler.", ""),
        ("You are a helpful robot.", ""),
        ("あなたは猫のロボット「もち」です。", "もち"),
        ("あなたはモチです。", "モチ"),
        ("あなたの名前は太郎です。", "太郎"),
        ("あなたは親切な執事です。", ""),
        ("你是一個機器人，名字叫小白。", "小白"),
        ("你是一位管家。", ""),
    ],
)
def test_a_personas_name_is_found_or_left_out(persona, name):
    assert persona_name(persona) == name
