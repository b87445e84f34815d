"""The routes that the console reads, and answers that are streamed."""

from types import SimpleNamespace

import pytest

from tests.fakes.model import calls, says, streams
from tests.support import entry, http_event, unique


def test_the_overview_holds_what_came_from_this_session(bot):
    bot.use("remember", fact="pet: cat")
    bot.use("set_reminder", text="Tea", when="in 1 day")
    found = bot.http("GET", f"{bot.path()}/overview")
    assert found["facts"] == ["pet: cat"] and [r["text"] for r in found["reminders"]] == ["Tea"]
    assert found["usage"]["tokens"]["used"] >= 440
    assert {"name": "plugins", "on": False, "setting": "PLUGINS"} in found["features"]
    other = bot.http("GET", f"{bot.path(unique())}/overview")
    assert (other["facts"], other["reminders"], other["task"]) == ([], [], None)


def test_the_last_messages_reach_into_the_archive(bot):
    bot.append([entry("human", str(n)) for n in range(150)])
    page = bot.http("GET", f"{bot.path()}/messages", query={"last": "100"})
    assert [m["data"]["content"] for m in page["messages"]] == [str(n) for n in range(50, 150)]


def test_the_robot_is_read_and_moved(bot):
    bot.http("POST", "/robot", {"direction": "center"})
    moved = bot.http("POST", "/robot", {"direction": "upper left", "degrees": 30})
    state = {"name": "tester", "online": True, "pan": 30, "tilt": -30}
    assert moved.body == bot.http("GET", "/robot").body == state and bot.pose == (30, -30)
    bot.set(ROBOT_NAME=unique())
    assert bot.http("GET", "/robot")["online"] is False


@pytest.mark.parametrize("body", [{}, {"direction": []}, {"direction": "up", "degrees": True}])
def test_a_bad_move_is_refused(bot, body):
    assert bot.http("POST", "/robot", body).code == (400, "bad_request")


def watched(bot):
    news = []
    event = http_event("POST", "/chat", {"session_id": bot.session, "prompt": "Hi"})
    return bot.send(event, SimpleNamespace(watch=news.append)), news


def test_a_stream_that_is_cut_is_not_an_answer(bot):
    bot.model.script(streams(says("Half of it"), cut=True), calls("get_date_time"), says("Whole."))
    result, news = watched(bot)
    assert result["reply"] == "Whole." and result["usage"]["total_tokens"] == 220
    assert [item.get("text", "step") for item in news][:4] == ["Half", "step", "Who", "Whole."]


def test_in_json_mode_only_the_answer_is_shown(bot):
    bot.set(TOOL_CALLING="json")
    answer = "猫\\n" + "x" * 60
    bot.model.script(says(f'{{"action": "Final Answer", "action_input": "{answer}"}}'))
    result, news = watched(bot)
    assert all(result["reply"].startswith(item["text"]) for item in news)
    assert 2 < len(news[0]["text"]) < len(result["reply"])


@pytest.mark.parametrize("last", [0, 1, 20, 200, 1_001, 5_000])
def test_the_last_messages_are_counted_through_a_large_import(bot, last):
    texts = [f"{number} {'x' * 60}" for number in range(1_002)]
    for batch in (texts[:1_000], texts[1_000:]):
        bot.append([entry("human", text) for text in batch])
    page = bot.http("GET", f"{bot.path()}/messages", query={"last": last})
    assert [m["data"]["content"] for m in page["messages"]] == (texts[-last:] if last else [])
