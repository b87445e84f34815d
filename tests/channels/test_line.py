import base64
import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from openapi_core import Config, OpenAPI
from openapi_core.testing import MockRequest

from lambda_function.channels.markup import PlainText, length, split
from lambda_function.channels.slack.messenger import Mrkdwn
from tests.fakes.line import event, signed
from tests.fakes.model import fails, says
from tests.fakes.server import Reply
from tests.support import outside_data, unique


def test_the_verify_button_and_bad_signatures(channels):
    assert channels.webhook(signed(body='{"destination": "U0", "events": []}')) == 200
    assert channels.webhook(signed(event("hi", "U1"), secret="wrong")) == 400
    assert channels.webhook(signed() | {"headers": {}}) == 400
    channels.bot.set(ChannelSecret="")
    assert channels.webhook(signed(secret="")) == 400
    assert channels.receive() is None


def test_the_signature_is_checked_on_the_bytes_as_sent(channels):
    raw = json.dumps({"events": [event("✋\uffff", channels.user)]}, ensure_ascii=False)
    encoded = signed(event("b64", channels.user))
    encoded |= {
        "body": base64.b64encode(encoded["body"].encode()).decode(),
        "isBase64Encoded": True,
    }
    channels.deliver(signed(event("😭", channels.user)), signed(body=raw), encoded)
    assert channels.line.texts == ["Re: 😭", "Re: ✋\uffff", "Re: b64"]
    assert {how for how, _, _ in channels.line.sent} == {"reply"}
    assert channels.line.requests[0].path.endswith("/loading/start")


@pytest.mark.slow
def test_many_events_in_one_request_and_a_broken_one_among_them(channels):
    events = [event(f"m{n}", channels.user) for n in range(12)]
    channels.deliver(signed(*events[:5], {"type": "message"}, None, *events[5:]))
    assert channels.line.texts == [f"Re: m{n}" for n in range(12)]


def test_in_a_group_only_a_mention_is_answered(channels):
    group = unique("C")
    channels.deliver(signed(event("chatter", "U1", group, mention=False), event("hi", "U1", group)))
    assert channels.line.sent == [("reply", group, "Re: [name-U1 U1] 😀 hi")]
    assert not any("loading" in request.path for request in channels.line.requests)


def test_a_spent_token_gives_one_push_and_no_second_turn(channels):
    late = event("hi", channels.user)
    channels.line.spent_tokens.add(late["replyToken"])
    [message] = channels.deliver(signed(late))
    channels.work_on(message)
    assert channels.line.sent == [("push", channels.user, "Re: hi")]
    assert channels.line.requests[-1].headers["x-line-retry-key"]
    assert len(channels.bot.model.requests) == 1


def test_a_spent_quota_is_not_retried(channels):
    limit = Reply({"message": "You have reached your monthly limit."}, 429)
    channels.line.refusals.extend([Reply({"message": "Invalid reply token"}, 400), limit])
    assert len(channels.deliver(signed(event("hi", channels.user)))) == 1
    channels.delete(channels.receive("DEAD_LETTER_QUEUE"), "DEAD_LETTER_QUEUE")


@pytest.mark.parametrize(
    ("text", "ways"),
    [("あ" * 5001, "rr"), ("😀" * 2501, "rr"), ("あ" * 26_000, "rrrrrp")],
    ids=range(3),
)
def test_long_answers_are_split_and_nothing_is_dropped(channels, text, ways):
    channels.bot.model.script(says(text))
    channels.say("hi")
    assert "".join(channels.line.texts) == text
    assert "".join(how[0] for how, _, _ in channels.line.sent) == ways


def test_an_empty_answer_becomes_a_sentence(channels):
    channels.bot.model.otherwise = says("")
    assert "no usable answer" in channels.say("hi")


def test_answers_are_plain_text(channels):
    channels.bot.model.script(
        says(
            "## 天気\n**「晴れ」**です。`a_b` [詳細](https://example.org)\n\n"
            "* x\n\n|a|b|\n|-|-|\n|1|2|"
        )
    )
    assert (
        channels.say("hi")
        == "天気\n\n「晴れ」です。a_b 詳細 ( https://example.org )\n\n• x\n\na | b\n1 | 2"
    )


@pytest.mark.slow
def test_a_blind_model_and_a_picture_that_is_too_large_are_explained(channels):
    photo = {"type": "image", "contentProvider": {"type": "line"}}
    channels.bot.model.script(says("A cat."))
    assert channels.say("", **photo) == "A cat."
    assert "data:image/jpeg;base64," in channels.bot.model.last_prompt
    channels.say("何色ですか")
    channels.bot.model.script(fails(500, "image input is not supported"))
    assert "画像を見ることができません" in channels.say("", **photo)
    channels.line.picture += b"\0" * 25_000_000
    assert "25 MB" in channels.say("", **photo)


@pytest.mark.slow
def test_lines_own_sample_events_and_that_what_we_send_fits_its_specification(channels):
    channels.line.language = "ja"
    expected = {"text": "Re: Hello", "location": "Re: 📍 my location", "follow": "はじめまして"}
    expected |= dict.fromkeys(["video", "audio"], "読めるのは")
    expected |= dict.fromkeys(["image", "sticker", "postback"], "Re:") | {"file": "file.txt"}
    for path in outside_data("line/webhook*.json"):
        for sample in json.loads(path.read_text())["events"]:
            sample |= {"webhookEventId": unique(), "replyToken": unique()}  # They all share one.
            sample.get("message", {}).pop("imageSet", None)  # The rest of its set never comes.
            channels.line.sent.clear()
            channels.deliver(signed(sample))
            kind = sample["message"]["type"] if sample["type"] == "message" else sample["type"]
            wanted = (
                [expected[kind]] if kind in expected and sample["source"]["type"] == "user" else []
            )
            assert len(channels.line.texts) == len(wanted), sample
            assert all(w in text for w, text in zip(wanted, channels.line.texts, strict=True))
    channels.bot.model.script(says("あ" * 26_000))
    channels.say("hi", group="Cgroup")

    [path] = outside_data("line/messaging-api.yml")
    document = yaml.load(path.read_text(), yaml.CSafeLoader)
    specification = OpenAPI.from_dict(document, config=Config(spec_validator_cls=None))
    assert {"reply", "push", "start", "content"} <= {
        r.path.rpartition("/")[2] for r in channels.line.requests
    }
    for request in {(r.path, r.body[:40]): r for r in channels.line.requests}.values():
        host = (
            "https://api-data.line.me"
            if request.path.endswith("content")
            else "https://api.line.me"
        )
        headers = {name.title(): value for name, value in request.headers.items()}
        specification.validate_request(
            MockRequest(host, request.method, request.path, headers=headers, data=request.body)
        )


MARKDOWN = st.lists(
    st.sampled_from(
        [*"ab あ😀\n<>&*_`#-[]()|!@", "```", "\n\n", "https://a.example", "👩‍👧", "1. "]
    ),
    max_size=120,
).map("".join)


@given(MARKDOWN, st.sampled_from([PlainText(), Mrkdwn()]))
def test_any_markdown_gives_messages_that_fit_and_lose_nothing(markdown, style):
    def ink(texts):
        return "".join("".join(texts).replace("`", "").split())

    blocks = style.render(markdown)
    messages = split(blocks, 200 if isinstance(style, Mrkdwn) else 30)
    assert messages and all(
        0 < length(m) <= (200 if isinstance(style, Mrkdwn) else 30) for m in messages
    )
    assert ink(messages) == ink(blocks)
    if isinstance(style, Mrkdwn):
        assert not any(mark in message for message in messages for mark in ("<!", "<@", "<#"))
