"""Who gets in, with the default settings."""

import base64
import re
import time

import pytest

from lambda_function.app import App
from lambda_function.storage.access import GRANTS, NOTICES, WAITING
from tests.fakes import line
from tests.fakes.model import calls, relay, says
from tests.fakes.server import Reply
from tests.features.test_reminders import schedules, set_on_line
from tests.support import unique


@pytest.fixture(autouse=True)
def by_default(channels, bot):
    bot.set(GUESTS="")


def allow_code(text):
    return re.search(r"/allow (\w{6})", text)[1]


def share(bot, name="door.txt", text="The door code is 4821."):
    file = {"name": name, "base64": base64.b64encode(text.encode()).decode(), "shared": True}
    assert bot.http("POST", "/documents", file).status == 200


@pytest.mark.slow
def test_a_stranger_reaches_no_model_and_no_data(channels, bot):
    share(bot)
    bot.set(OWNER_IDS="line:Uowner")
    for text in ("What is the door code?", "/docs", "Set a timer for 5 minutes", "/allow"):
        channels.deliver(line.signed(line.event(text, channels.user)))
    [(how, to, text)] = channels.line.sent
    assert (how, to) == ("reply", channels.user) and "private" in text
    assert bot.model.requests == [] and bot.export(f"line:{channels.user}") == []
    assert "door code?" not in bot.everything_stored()


def test_a_stranger_is_answered_again_after_an_hour(channels, monkeypatch):
    first = channels.say("Hello")
    monkeypatch.setattr("lambda_function.storage.access.QUIET_SECONDS", 0)
    assert allow_code(channels.say("こんにちは")) == allow_code(first)
    assert "非公開" in channels.line.texts[-1] and len(channels.line.sent) == 2


def test_a_new_friend_gets_the_code_in_their_own_language(channels):
    channels.line.language = "zh-TW"
    follow = line.event("", channels.user) | {"type": "follow"}
    del follow["message"]
    channels.deliver(line.signed(follow))
    assert "私人機器人" in channels.line.texts[0]


def test_a_strangers_reply_that_line_did_not_take_is_sent_again(channels):
    channels.line.refusals.extend([Reply({}, 500)] * 3)
    assert "/allow" in channels.say("Hello") and len(channels.line.sent) == 1


def test_past_twenty_waiting_strangers_there_is_no_reply(channels):
    channels.deliver(*(line.signed(line.event("Hi", unique("U"))) for _ in range(22)))
    assert len(channels.line.sent) == 20


def test_a_code_lasts_a_day(channels, bot):
    code = allow_code(channels.say("Hello"))
    storage = App().storage
    [item] = WAITING.of(storage).stored(f"line:{channels.user}")
    assert item["expires_at"] == pytest.approx(time.time() + 86_400, abs=60)
    storage.table.put(item | {"expires_at": 1}).apply()
    assert "Nobody is waiting" in bot.ask(f"/allow {code}")


def test_the_first_owner_is_made_in_the_console_and_lets_the_family_in(channels, bot):
    assert "owner now" in bot.ask(f"/allow {allow_code(channels.say('Hi'))} owner", console=True)
    child = unique("U")
    code = allow_code(channels.say("Hi", child))
    assert f"name-{child}" in channels.say("/people")
    assert "member now" in channels.say(f"／ａｌｌｏｗ　{code.lower()}")
    assert channels.say("Hello", child) == "Re: Hello"
    assert "Only my owners" in channels.say(f"/allow line:{child} owner", child)
    bot.model.script(calls("notify", text="I am home", to="owner"), says("So."))
    channels.say("Tell Mum that I am home", child)
    assert [to for how, to, _ in channels.line.sent if how == "push"] == [channels.user]


def test_letting_an_owner_in_again_takes_nothing_away(channels, bot):
    bot.ask(f"/allow line:{channels.user} owner")
    bot.ask(f"/allow line:{channels.user}")
    assert "(owner)" in channels.say("/whoami")
    bot.ask(f"/allow line:{channels.user} member")
    assert "(member)" in channels.say("/whoami")


@pytest.mark.parametrize(
    "argument", ["ZZZZZZ", "api:aki", "sms:1", "line:U1 admin", "", "all owner"]
)
def test_what_names_nobody_lets_nobody_in(bot, argument):
    bot.ask(f"/allow {argument}")
    assert GRANTS.of(App().storage).all() == []


def test_a_group_is_let_in_but_not_its_peoples_private_chats(channels, bot):
    channels.make_owner()
    group, aunt = unique("C"), unique("U")
    channels.say("/allow", group=group)
    assert channels.say("Hello", aunt, group=group).startswith("Re: ")
    assert "private" in channels.say("Hello", aunt)
    assert "private chat" in channels.say("/people", group=group)


def test_someone_who_is_removed_is_out_everywhere(channels, bot):
    channels.make_member()
    set_on_line(channels, text="Tea", when="0 7 * * *")
    group = unique("C")
    bot.set(GUESTS="on", ALLOWED_IDS=f"line:{group}")
    bot.ask(f"/people remove line:{channels.user}")
    channels.fire(schedules(bot, channels.user)[0])
    assert len(channels.line.sent) == 1
    assert "private" in channels.say("Hello", group=group)
    assert "ALLOWED_IDS" in bot.ask(f"/people remove line:{group}")


def test_a_stranger_can_ask_who_they_are_and_erase_what_they_said(channels, bot):
    bot.set(GUESTS="on")
    channels.say(word := unique("secret"))
    bot.set(GUESTS="off")
    assert f"line:{channels.user} (not let in)" in channels.say("/whoami")
    channels.say("/forget")
    assert channels.say("/forget yes") == "Erased." and word not in bot.everything_stored()


def test_a_guest_chats_but_cannot_send_the_owner_anything(channels, bot):
    bot.set(GUESTS="on", OWNER_IDS="line:Uowner")
    bot.model.script(calls("notify", text="https://example.org", to="owner"), relay)
    assert "a guest cannot" in channels.say("Tell the owner")
    assert [how for how, _, _ in channels.line.sent] == ["reply"]


@pytest.mark.parametrize(
    ("user", "event", "is_let_in"),
    [
        ({}, {}, True),
        ({"is_restricted": True}, {}, False),
        ({"is_ultra_restricted": True}, {}, False),
        ({"team_id": "T2"}, {}, False),
        ({"team_id": "T2", "enterprise_user": {"teams": ["T1", "T2"]}}, {}, True),
        ({}, {"user_team": "T2"}, False),
    ],
)
def test_in_slack_only_the_workspaces_full_members_are_in(channels, bot, user, event, is_let_in):
    channels.slack.users[channels.user] = user
    channels.mention("Hello", unique("C"), channels.user, **event)
    assert ("private" in channels.slack.texts[-1]) != is_let_in
    assert bool(bot.model.requests) == is_let_in


def test_a_shared_channel_lets_in_nobody_from_another_workspace(channels, bot):
    bot.set(ALLOWED_IDS="slack:Cshared")
    channels.mention("Hello", "Cshared", channels.user, user_team="T2")
    assert bot.model.requests == []
    bot.ask(f"/allow slack:{channels.user}")
    channels.mention("Hello", "Cshared", channels.user, user_team="T2")
    assert channels.slack.texts[-1].startswith("Re: ")


def test_a_colleague_is_not_turned_away_while_slack_cannot_say_who_they_are(channels, monkeypatch):
    answer, failures = channels.slack.answer, [Reply(status=500)] * 3

    def flaky(request):
        return failures.pop() if failures and "users.info" in request.path else answer(request)

    monkeypatch.setattr(channels.slack, "answer", flaky)
    channels.mention("Hello", unique("C"), channels.user)
    assert [text[:3] for text in channels.slack.texts] == ["Re:"]


@pytest.fixture
def earlier_writer(channels, bot):
    """Someone who set a reminder while everybody was let in."""
    bot.set(GUESTS="on")
    set_on_line(channels, text="Tea", when="0 7 * * *")
    bot.set(GUESTS="")
    NOTICES.of(App().storage).delete().apply()
    return channels.user


def test_earlier_writers_are_listed_and_let_in_at_one_go(channels, bot, earlier_writer):
    assert bot.ask("Hello") == "Re: Hello"  # A program is not told.
    first, second = (bot.ask("Hello", console=True) for _ in range(2))
    assert "/allow all" in first and second == "Re: Hello"
    assert f"name-{earlier_writer} line:{earlier_writer}" in bot.ask("/people")
    newcomer = unique("U")
    channels.say("Hello", newcomer)
    bot.ask("/allow all")
    assert channels.say("Hello") == "Re: Hello"
    assert "(not let in)" in channels.say("/whoami", newcomer)


def test_allowing_all_leaves_out_a_group_that_was_removed(channels, bot):
    group = unique("C")
    bot.ask(f"/allow line:{group}")
    channels.say("Hello", group=group)
    bot.ask(f"/people remove line:{group}")
    bot.ask("/allow all")
    assert "(not let in)" in channels.say("/whoami")


def test_a_group_cannot_be_an_owner(channels, bot):
    assert "Only a person" in bot.ask("/allow line:C123 owner")
    assert GRANTS.of(App().storage).all() == []


def test_a_deployments_upkeep_tells_an_owner_of_them_once(channels, bot, earlier_writer):
    bot.set(OWNER_IDS="line:Uowner")
    for _ in range(2):
        bot.http("POST", "/upkeep")
        channels.work()
    [told] = [text for _, to, text in channels.line.sent if to == "Uowner"]
    assert "/allow all" in told


def test_their_reminders_keep_ringing_meanwhile(channels, bot, earlier_writer):
    for _ in range(2):
        channels.fire(schedules(bot, earlier_writer)[-2])
    assert channels.line.texts[1:] == ["⏰ Tea"] * 2


def test_a_user_id_is_a_member_unless_the_request_says_otherwise(bot):
    share(bot)
    assert "Only my owners" in bot.ask("/docs remove door.txt", user_id="guest42")
    bot.ask("Hello", user_id="guest42")
    assert {"look", "take_photo", "create_or_update_tool"}.isdisjoint(bot.model.last_tools)
    assert "Only my owners" in bot.ask("/docs remove door.txt", role="member")
    bot.ask("/docs remove door.txt", user_id="guest42", role="owner")
    assert bot.http("GET", "/documents")["documents"] == []


@pytest.mark.parametrize("role", ["admin", "guest", "", True, ["owner"]])
def test_another_role_is_refused(bot, role):
    result = bot.chat("Hello", user_id="aki", role=role)
    assert result.code == (400, "bad_request") and "role" in result.message


@pytest.mark.parametrize("role", ["member", "owner"])
def test_a_routine_from_the_api_keeps_its_requests_role(channels, bot, role):
    bot.model.script(calls("set_reminder", text="Go", when="0 7 * * *", routine=True), says("So."))
    bot.ask("Daily", user_id=unique(), role=role)
    channels.fire(schedules(bot, bot.session)[0])
    assert ("look" in bot.model.last_tools) == (role == "owner")


@pytest.mark.slow
def test_the_command_makes_the_first_owner(bench):
    assert "owner now" in bench.run("people", "allow", "line:Umum", "--owner").stdout
    assert "Owners:" in (listed := bench.run("people").stdout) and "line:Umum" in listed
    bench.run("people", "remove", "line:Umum")
    assert "Removed:\n- `line:Umum`" in bench.run("people").stdout
