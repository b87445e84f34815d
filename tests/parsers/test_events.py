"""The events of Slack, LINE and API Gateway, and the jobs that they become."""

import json
from urllib.parse import urlencode

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from lambda_function import handler
from lambda_function.channels.line import events as line_events
from lambda_function.channels.slack import contents
from lambda_function.channels.slack import events as slack_events
from lambda_function.core.errors import MALFORMED
from lambda_function.core.jobs import Job
from lambda_function.core.records import decode
from tests.fakes import line, slack
from tests.parsers.inputs import ODD, damaged, edited, joined, runs
from tests.support import http_event

TABLE = {"type": "table", "rows": [[{"type": "raw_text", "text": "a"}, {"elements": ["b"]}]]}
SLACK = [
    slack.event(f"<@{slack.BOT}> hi", ts="2.0", thread_ts="1.0", blocks=[TABLE]),
    slack.event(
        "<https://a.example|a>",
        channel="D1",
        ts="2.0",
        files=[{"name": "a.m4a", "url_private": "u", "subtype": "slack_audio", "duration_ms": 9}],
        attachments=[{"is_share": True, "text": "t", "fields": [{"title": "a", "value": "b"}]}],
    ),
    slack.event("", subtype="message_deleted", ts="2.0", previous_message={"ts": "1.0"}),
]
PRESS = {
    "type": "block_actions",
    "user": {"id": "U1"},
    "container": {"channel_id": "C1", "is_ephemeral": True},
    "response_url": "https://a.example",
    "actions": [{"action_id": "kubifuri_0", "value": '["key", "slack:C1:1.0", "/approve A"]'}],
}
OWN = {"contentProvider": {"type": "line"}}
LINE = [
    line.event("hi", "U1", "C1", quotedMessageId="m0"),
    line.event("", "U1", type="image", imageSet={"id": "s", "index": 1, "total": 2}, **OWN),
    line.event("", "U1", type="audio", duration=900, **OWN),
    line.event("", "U1", type="file", fileName="a.pdf"),
    line.event("", "U1", type="location", title="Home", latitude=35.6, longitude=139.7),
    line.event("", "U1", type="sticker", keywords=["Hi"]),
    line.postback("when", "U1", params={"date": "2027-01-01"}),
]
REQUEST = {"session_id": "s", "prompt": "/help", "user_id": "u", "premises": {"a": 1}}
PARTS = [{"type": "text", "text": "Hi"}, {"type": "image_url", "image_url": {"url": "data:,"}}]
SAID = [{"role": "user", "content": PARTS[:1]}, {"role": "assistant", "content": "Hello"}]
OTHERS = {
    "/v1/chat/completions": [
        {
            "model": "kubifuri",
            "user": "u",
            "messages": [*SAID, {"role": "user", "content": "/help"}],
        },
        {"model": "kubifuri", "stream": True, "messages": [{"role": "user", "content": PARTS}]},
    ],
    "/mcp": [
        {"id": 1, "method": "initialize", "params": {"protocolVersion": "2025-06-18"}},
        {"id": 1, "method": "tools/call", "params": {"name": "agenda", "arguments": {"days": 1}}},
    ],
    "/tokens": [{"name": "kitchen", "role": "member", "user_id": "u"}],
    "/hooks": [{"session_id": "s", "prompt": "Say what matters."}],
    "/feedback": [{"session_id": "s", "turn": "t"}],
}


def check_job(parse):
    try:
        job = parse()
    except MALFORMED:
        return
    if job:
        assert decode(Job, json.loads(job.to_json())) == job and isinstance(job.message.text, str)
        assert job.message.session_id.startswith(f"{job.channel}:")


@runs(0.5)
@given(damaged(*SLACK))
def test_a_damaged_slack_event_is_refused_ignored_or_a_job_that_can_be_queued(event):
    check_job(lambda: slack_events.parse(event))


@runs(0.25)
@given(damaged(PRESS).map(json.dumps))
def test_a_damaged_press_is_refused_ignored_or_a_job_that_can_be_queued(payload):
    check_job(lambda: slack_events.parse_form(urlencode({"payload": payload}).encode()))


@runs(0.5)
@given(damaged(*LINE))
@example(line.event("", "U1", type="audio", duration=10**400, **OWN))
def test_a_damaged_line_event_is_refused_ignored_or_a_job_that_can_be_queued(event):
    check_job(lambda: line_events.parse(event, line.BOT))


@runs(0.15)
@given(joined(*ODD, "&lt;", "&amp;", "https://a.example"))
def test_what_slack_has_escaped_comes_back_as_it_was_typed(typed):
    escaped = typed.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    assert contents.plain(escaped) == typed.strip()


@runs(0.2)
@given(body=damaged(REQUEST))
def test_a_damaged_request_is_answered_or_refused_and_never_our_fault(bot, body):
    assert bot.send(http_event("POST", "/chat", json.dumps(body))).status in (200, 400)


@pytest.mark.parametrize("path", OTHERS)
@runs(0.06)
@given(data=st.data())
def test_a_damaged_request_of_another_program_is_never_our_fault(bot, path, data):
    body = json.dumps(data.draw(damaged(*OTHERS[path])))
    assert handler(http_event("POST", path, body))["statusCode"] < 500


@runs(0.15)
@given(
    path=edited("/sessions/s/messages", "/sessions/s/overview", "/documents/d", "/usage"),
    query=edited("cursor=1&month=2027-01&limit=5&user_id=u"),
)
def test_a_damaged_address_is_answered_or_refused_and_never_our_fault(bot, path, query):
    assert handler(http_event("GET", path) | {"rawQueryString": query})["statusCode"] < 500
