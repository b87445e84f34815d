import base64
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from lambda_function import handler
from tests.fakes.model import calls, fails, says
from tests.support import TOKEN, entry, http_event, outside_data, unique


def test_a_direct_event_gets_the_reply_as_text(bot):
    bot.model.script(says("こんにちは"))
    response = handler({"session_id": bot.session, "prompt": "やあ"}, None)
    assert response == {"statusCode": 200, "body": "こんにちは"}


def test_chat_answers_with_steps_and_usage(bot):
    bot.model.script(calls("get_date_time"), says("Noon."))
    result = bot.chat("Time?")
    assert list(result.body) == ["session_id", "reply", "via", "steps", "usage"]
    assert (result["session_id"], result["reply"], result["via"]) == (bot.session, "Noon.", "model")
    assert list(result["steps"][0]) == ["tool", "args", "result", "ok", "ms"]
    assert result["usage"] == {
        "input_tokens": 200,
        "output_tokens": 20,
        "total_tokens": 220,
        "model_calls": 2,
    }


@pytest.mark.parametrize(
    ("event", "status", "cause"),
    [
        ({}, 400, "session_id"),
        ([], 400, "object"),
        (None, 400, "object"),
        ({"session_id": "a"}, 400, "prompt"),
        ({"session_id": "a", "prompt": " \n"}, 400, "prompt"),
        ({"session_id": "a", "prompt": 5}, 400, "prompt"),
        ({"session_id": 5, "prompt": "x"}, 400, "session_id"),
        ({"session_id": "\ud800", "prompt": "x"}, 400, "session_id"),
        ({"session_id": "あ" * 86, "prompt": "x"}, 400, "256 bytes"),
        ({"session_id": "a", "prompt": "x", "user_id": []}, 400, "user_id"),
        ({"session_id": "a", "prompt": "x" * 40_001}, 413, "40,000"),
        ({"session_id": "slack:C1", "prompt": "x"}, 403, "slack:"),
        ({"session_id": "line:U1", "prompt": "x"}, 403, "line:"),
    ],
)
def test_a_bad_event_is_refused_with_its_cause(bot, event, status, cause):
    response = handler(event, None)
    assert response["statusCode"] == status
    assert cause in response["body"]
    assert bot.model.requests == []
    assert bot.item("a") is None


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("", 400),
        ("{", 400),
        ("[]", 400),
        ("[" * 100_000, 400),
        ('{"a": NaN}', 400),
        ("x" * 2**20 + "x", 413),
    ],
    ids=range(6),
)
def test_a_bad_body_is_refused(bot, body, status):
    result = bot.http("POST", "/chat", body)
    assert result.status == status
    assert list(result["error"]) == ["code", "message"]


@pytest.mark.parametrize("header", [None, "", "Bearer", "Bearer wrong", TOKEN, "Bearer あ\ud800"])
@pytest.mark.parametrize(
    "route",
    ["POST /chat", "GET /sessions/a/messages", "POST /sessions/a/messages", "DELETE /sessions/a"],
)
def test_routes_need_the_token(bot, route, header):
    headers = {} if header is None else {"authorization": header}
    assert bot.http(*route.split(), {}, headers=headers).code == (401, "unauthorized")


def test_with_no_token_configured_everyone_is_refused(bot):
    bot.set(SECRET_ID="")
    assert bot.http("POST", "/chat", {}, headers={"authorization": "Bearer "}).status == 401
    assert bot.http("GET", "/health", headers={}).body == {"status": "ok"}


def test_unknown_routes_and_methods(bot):
    assert bot.http("GET", "/nothing").code == (404, "not_found")
    assert bot.http("GET", "/chat").code == (405, "method_not_allowed")
    assert bot.http("DELETE", "/sessions/a/messages").status == 405


def test_rest_events_named_stages_and_base64_bodies(bot):
    body = json.dumps({"session_id": bot.session, "prompt": "猫"}, ensure_ascii=False)
    headers = {"Authorization": f"bearer {TOKEN}"}
    rest = {"httpMethod": "POST", "path": "/chat/", "headers": headers, "isBase64Encoded": True}
    assert bot.send(rest | {"body": base64.b64encode(body.encode()).decode()}).status == 200
    assert bot.contents()[0] == "猫"
    assert bot.send(rest | {"body": "not base64!"}).status == 400
    staged = http_event("POST", "/prod/chat", body)
    staged["requestContext"]["stage"] = "prod"
    assert bot.send(staged)["reply"].startswith("Re: 猫")


def test_recorded_gateway_events_are_read(bot):
    for path in outside_data("aws-events/[al]*.json"):
        event = json.loads(path.read_text())
        field = "rawPath" if "rawPath" in event else "path"
        if event[field] != "/":
            assert bot.send(event).code == (404, "not_found"), path.name
        event |= {field: "/chat", "isBase64Encoded": False}
        event["headers"] = (event.get("headers") or {}) | {"Authorization": f"Bearer {TOKEN}"}
        event["body"] = json.dumps({"session_id": bot.session, "prompt": path.name})
        if "rawPath" in event:
            event["requestContext"]["http"]["method"] = "POST"
        else:
            event["httpMethod"] = "POST"
        assert bot.send(event)["reply"] == f"Re: {path.name}"


@pytest.mark.parametrize("name", ["太郎 A", "a/b", "50%25?#", "a/messages", "#x"])
def test_any_session_id_is_stored_as_given_and_can_be_read_and_erased(bot, name):
    session = f"{unique()}{name}"
    bot.ask("hi", session=session)
    assert bot.item(session)["SessionId"] == {"S": session}
    assert bot.contents(session) == ["hi", "Re: hi"]
    by_query = bot.http("GET", "/sessions/-/messages", query={"session_id": session})
    assert len(by_query["messages"]) == 2
    assert bot.http("DELETE", bot.path(session)).status == 200
    assert bot.contents(session) == []


def test_channel_sessions_can_be_read_and_erased_but_not_added_to(bot):
    assert bot.append([entry("human", "x")], "line:U1").code == (403, "forbidden")
    assert bot.export("line:U1") == []
    assert bot.http("DELETE", "/sessions/line:U1").status == 200


@pytest.mark.parametrize(
    "bad", [None, "x", {}, {"type": "human"}, entry("remove", ""), entry("tool", "x")]
)
def test_one_bad_message_stops_the_whole_append(bot, bad):
    result = bot.append([entry("human", "fine"), bad])
    assert result.status == 400
    assert "messages[1]" in result.message
    assert bot.export() == []


def test_a_bad_cursor_is_refused(bot):
    assert bot.http("GET", "/sessions/a/messages", query={"cursor": "-1"}).status == 400


def test_an_idempotency_key_gives_one_turn_however_often_it_is_sent(bot):
    bot.ask("look straight ahead")
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: bot.chat("もう少し右", key="k").body, range(4)))
    assert all(result == results[0] for result in [*results, bot.chat("もう少し右", key="k").body])
    assert bot.pose == (-20, 0)
    assert bot.contents().count("もう少し右") == 1
    assert bot.chat("something else", key="k").code == (422, "key_reused")


def test_a_failed_turn_can_be_tried_again_and_does_not_move_twice(bot):
    bot.ask("look straight ahead")
    nudge = calls("look", direction="left", degrees=10)
    bot.model.script(nudge, fails(401), nudge, says("Turned."))
    assert bot.chat("A touch to port", key="k").status == 502
    assert bot.ask("A touch to port", key="k") == "Turned."
    assert bot.pose == (10, 0)
    assert "pan 10" in bot.model.last_tool_result


def test_a_key_that_comes_again_after_an_erase_does_not_bring_the_text_back(bot):
    bot.ask("secret", key="k")
    bot.http("DELETE", bot.path())
    assert bot.chat("secret", key="k").code == (410, "erased")
    assert bot.export() == []


def test_a_turn_run_again_does_not_pass_one_movement_off_as_another(bot):
    bot.model.script(calls("look", direction="down"), fails(401))
    bot.chat("Agree", key="k")
    moves = bot.moves
    bot.model.script(calls("gesture", name="nod"), says("I nodded."))
    assert "another movement" in bot.ask("Agree", key="k")
    assert bot.moves == moves
