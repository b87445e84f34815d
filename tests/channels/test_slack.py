import json
import re

import pytest

from lambda_function import handler
from tests.fakes.model import calls, fails, says
from tests.fakes.server import FakeServer, Reply
from tests.fakes.slack import BOT, event, signed
from tests.support import outside_data, unique


def visible(text):
    return text.replace("\u200b", "")


def answer(channels, markdown):
    channels.bot.model.script(says(markdown))
    channels.deliver(signed(event(f"<@{BOT}> hi")))
    return channels.slack.texts


def test_the_url_check_and_bad_signatures(channels):
    check = {"type": "url_verification", "challenge": "c"}
    assert json.loads(handler(signed(check), None)["body"]) == {"challenge": "c"}
    forged = [
        signed(check, secret="x"),
        signed(check, age=400),
        signed(check, age=-400),
        signed(check) | {"headers": {}},
    ]
    assert [channels.webhook(request) for request in forged] == [401] * 4
    channels.bot.set(SLACK_SIGNING_SECRET="")
    assert channels.webhook(signed(check, secret="")) == 401


def test_a_mention_is_answered_in_its_thread_which_then_carries_on(channels):
    mention = event(f"<@{BOT}> 1 &lt; 2? <https://example.org|docs>")
    thread = mention["event"]["ts"]
    follow_up = event("And you?", "message", user="U2", thread_ts=thread)
    elsewhere = [event("Not for the bot", "message", thread_ts="1.0"), event("Nor this", "message")]
    channels.deliver(*map(signed, [mention, follow_up, *elsewhere]))
    assert [post["thread_ts"] for post in channels.slack.posts] == [thread] * 2
    asked = [m["content"] for m in channels.bot.model.last["messages"] if m["role"] == "user"]
    assert asked[0] == "[name-U1 U1] 1 < 2? docs (https://example.org)"
    assert asked[1].startswith("[name-U2 U2] And you?\n(You were not addressed.")
    shown = [each for each in channels.slack.methods if each not in ("users.info", "auth.test")]
    assert shown[0] == "assistant.threads.setStatus"
    assert len(channels.bot.export(f"slack:C1:{thread}")) == 4


def test_a_dm_is_one_session(channels):
    dm = unique("D")
    channels.deliver(signed(event("one", channel=dm)), signed(event("two", channel=dm)))
    assert channels.bot.contents(f"slack:{dm}") == ["one", "Re: one", "two", "Re: two"]
    assert "thread_ts" not in channels.slack.posts[0]
    assert (
        channels.slack.methods.count("reactions.add")
        == channels.slack.methods.count("reactions.remove")
        == 2
    )


def test_retries_twins_edits_and_bots_cause_no_second_turn(channels):
    mention = event(f"<@{BOT}> hi")
    ts = mention["event"]["ts"]
    retry = {"x-slack-retry-num": "1"}
    [first] = channels.deliver(signed(mention, **retry))  # The first delivery never came.
    channels.deliver(
        signed(mention, **retry),
        signed(event(f"<@{BOT}> hi", "message", ts=ts)),
        signed(event(f"<@{BOT}> hi!", ts=ts, edited={"ts": "2"})),
        signed(event("", "message", subtype="message_changed", message=mention["event"])),
        signed(event("Re: hi", "message", user=BOT, thread_ts=ts)),
        signed(event(f"<@{BOT}> beep", user="U9", bot_id="B9", thread_ts=ts)),
    )
    assert channels.work_on(first)  # Past the five minutes in which SQS drops repeats.
    assert len(channels.slack.posts) == len(channels.bot.model.requests) == 1


@pytest.mark.parametrize(
    ("markdown", "mrkdwn"),
    [
        ("今日は**晴れ**です", "今日は\u200b*晴れ*\u200bです"),
        ("今日は**「晴れ」**です", "今日は\u200b*「晴れ」*\u200bです"),
        ("[a & b](https://example.org/?a=1&b=2)", "<https://example.org/?a=1&amp;b=2|a &amp; b>"),
        ("# A **b**\n- x\n  1. y", "\u200b*A b*\u200b\n\n• x\n    1. y"),
        ("```py\nif a < b: **c\n```", "```\nif a &lt; b: **c\n```"),
        ("2*3*4 in __init__", "2*3*4 in __init__"),
    ],
)
def test_markdown_renders(channels, markdown, mrkdwn):
    assert answer(channels, markdown) == [mrkdwn]


def test_nothing_can_notify_anyone(channels):
    tricks = "<!channel> &lt;!here&gt; `<@U1>` [x](!channel) [<!here>](https://a.example) "
    tricks += "<a@b.example> @everyone\n```\n<!everyone>\n```"
    [text] = answer(channels, tricks)
    assert not channels.slack.posts[0]["notifies"]
    assert "&lt;!channel&gt;" in text and "@everyone" not in text


def test_a_long_answer_is_split_in_order_with_its_code_intact(channels):
    code = [f"    line_{n} = {n}  # {'x' * 30}" for n in range(110)]
    prose = "".join(f"Sentence {n}. " for n in range(600)).strip()
    texts = answer(channels, f"{prose}\n```\n" + "\n".join(code) + "\n```\nEnd.")
    assert sum(map(len, texts)) > 13_000
    assert all(text.count("```") % 2 == 0 for text in texts)
    fenced = [block for text in texts for block in re.findall(r"(?s)```\n(.*?)\n```", text)]
    assert "\n".join(fenced).split("\n") == code
    assert re.findall(r"Sentence (\d+)\.", " ".join(texts)) == [str(n) for n in range(600)]


def test_a_rate_limit_is_waited_out(channels):
    channels.slack.refusals.append(
        Reply({"ok": False, "error": "ratelimited"}, 429, {"Retry-After": "1"})
    )
    assert len(channels.deliver(signed(event("hi")))) == 1
    assert len(channels.slack.posts) == 1


def test_an_outage_between_two_parts_resumes_at_the_second(channels):
    channels.slack.refusals.extend([None, *[Reply(status=503)] * 3])
    assert answer(channels, "a" * 3000 + "\n\n" + "b" * 3000) == ["a" * 3000, "b" * 3000]
    assert len(channels.bot.model.requests) == 1


def test_ok_false_goes_to_the_dead_letter_queue_and_blocks_nothing(channels):
    dm = unique("D")
    channels.slack.refusals.append(Reply({"ok": False, "error": "is_archived"}))
    assert (
        len(channels.deliver(signed(event("one", channel=dm)), signed(event("two", channel=dm))))
        == 2
    )
    assert channels.slack.texts == ["Re: two"]
    dead = channels.receive("DEAD_LETTER_QUEUE")
    channels.delete(dead, "DEAD_LETTER_QUEUE")
    assert channels.work_on(dead)  # A redrive sends the stored answer.
    assert channels.slack.texts[1].endswith("Re: one") and len(channels.slack.posts) == 2
    assert len(channels.bot.model.requests) == 2


def test_a_failed_turn_gets_an_apology_and_the_next_is_answered(channels):
    dm = unique("D")
    channels.bot.model.script(fails(401))
    channels.deliver(signed(event("こんにちは", channel=dm)), signed(event("two", channel=dm)))
    assert "API キー" in channels.slack.texts[0]
    assert channels.slack.texts[1] == "Re: two"


def test_a_picture_is_shown_and_the_token_goes_only_to_slack(channels):
    def share(host):
        files = [{"mimetype": "image/png", "url_private": f"{host}/files-pri/a.png"}]
        channels.deliver(signed(event("Look", channel=dm, subtype="file_share", files=files)))

    dm = unique("D")
    share(channels.slack.url)
    assert "data:image/jpeg;base64," in channels.bot.model.last_prompt
    assert channels.bot.contents(f"slack:{dm}")[0] == "Look [picture]"
    with FakeServer() as elsewhere:
        share(elsewhere.url)
        share(f"{channels.slack.url}@{elsewhere.url[7:]}")
        assert elsewhere.requests == []
    assert "could not open" in channels.slack.texts[-1]


def test_commands_are_typed_after_the_mention(channels):
    channels.deliver(signed(event(f"<@{BOT}> /whoami", user="U77")))
    assert "`slack:U77` (member)" in visible(channels.slack.texts[0])
    assert channels.bot.model.requests == []


def test_of_slacks_own_sample_events_only_mentions_are_answered(channels):
    mentions = ("app_mention", "events_org_apps-L203")
    for path in outside_data("slack/*.json"):
        body, before = json.loads(path.read_text()), len(channels.slack.posts)
        if isinstance(body.get("event", {}).get("channel"), str):
            body["event"]["channel"] = unique("C")  # The samples share their ids.
        channels.deliver(signed(body))
        expected = any(name in path.name for name in mentions)
        assert len(channels.slack.posts) - before == expected, path.name
    assert channels.receive("DEAD_LETTER_QUEUE") is None


def test_forget_in_a_channel_reaches_every_thread(channels, bot):
    channel, user, secret = unique("C"), unique("U"), unique("secret")
    bot.model.script(calls("remember", fact=secret), says("Kept."))
    for text in (secret, "/memory", "/forget", "/forget yes"):
        channels.deliver(signed(event(text, channel=channel, user=user)))
    assert channels.slack.texts[-1] == "Erased." and secret not in bot.everything_stored()


def test_people_who_are_not_let_in_can_talk_in_a_thread_undisturbed(channels, bot):
    bot.set(ALLOWED_IDS="slack:U1", GUESTS="off")
    first = event("Hello", channel=unique("C"))
    place = {"channel": first["event"]["channel"], "thread_ts": first["event"]["ts"]}
    channels.deliver(signed(first), signed(event("Hi", "message", user="U2", **place)))
    assert channels.slack.texts == ["Re: [name-U1 U1] Hello"]


def test_a_line_that_looks_like_a_link_definition_is_kept(channels, bot):
    bot.model.script(says("天気です。\n\n[東京]: 晴れ"))
    assert "[東京]: 晴れ" in channels.say("各地の様子は？")
