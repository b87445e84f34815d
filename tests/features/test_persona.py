"""`/persona`, DISABLED_TOOLS and the month's usage."""

import json

import pytest

from tests.fakes.model import USAGE, calls, fails, says
from tests.support import unique


def test_two_channels_differ_and_only_an_owner_says_how(channels, bot):
    channels.make_owner()
    support, other = unique("C"), unique("C")
    for choice in ("You are Desk.\nBe exact.", "model small-one", "tools search, recall"):
        channels.mention(f"/persona {choice}", support, "UOWNER")
    channels.mention("/persona You are a pirate.", support)
    channels.mention("Hello", support)
    assert bot.model.last["messages"][0]["content"].startswith("You are Desk.\nBe exact.\n")
    assert (bot.model.last["model"], {*bot.model.last_tools}) == ("small-one", {"search", "recall"})
    channels.mention("/persona reset", support, "UOWNER")
    for room in (other, support):
        channels.mention("Hello", room)
        assert "You are Kubifuri" in bot.model.last_prompt and "get_weather" in bot.model.last_tools
        assert bot.model.last["model"] != "small-one"


@pytest.mark.parametrize("choice", ["tools serch", "tools", "model", "x" * 4_001])
def test_a_bad_choice_changes_nothing(bot, choice):
    before = bot.ask("/persona")
    assert "This chat's persona" not in bot.ask(f"/persona {choice}")
    assert bot.ask("/persona") == before


@pytest.mark.parametrize("is_for_everyone", [True, False])
def test_a_tool_that_is_off_is_off_for_the_model_for_code_and_for_reflexes(bot, is_for_everyone):
    if is_for_everyone:
        bot.set(DISABLED_TOOLS="Look, get_weather")
    else:
        bot.ask("/persona tools run_python")
    moves = bot.moves
    assert "look" not in bot.offered() and "switched that off" in bot.ask("look left")
    assert not bot.use("look", direction="left")["ok"]
    assert not bot.use("run_python", code="look(direction='left')")["ok"] and bot.moves == moves


def test_an_unknown_tool_in_the_setting_is_named(bot):
    bot.set(DISABLED_TOOLS="wether")
    assert "DISABLED_TOOLS names wether" in bot.chat("Hello").message


@pytest.mark.slow
def test_usage_counts_each_call_once_by_person_and_by_chat(channels, bot):
    user, model = unique(), unique("model")
    bot.set(MODEL=model, MODEL_PRICES=json.dumps({model: {"input": 1e6, "output": 2e6}}))
    bot.model.script(calls("get_date_time"), says("Late."), calls("get_date_time"), fails(400))
    assert [bot.chat("Is it late?", user_id=user).status for _ in range(2)] == [200, 502]
    bot.model.script(says("No."), says("No."))
    bot.ask("/task Rest")
    channels.work()
    found = bot.http("GET", "/usage")
    [person] = [each for each in found["people"] if each["id"] == f"api:{user}"]
    [chat] = [each for each in found["chats"] if each["id"] == bot.session]
    each_call = USAGE["prompt_tokens"] + 2 * USAGE["completion_tokens"]
    assert (person["calls"], person["cost"], chat["calls"]) == (3, 3 * each_call, 5)
    assert bot.http("GET", "/usage", query={"month": "2020-01"})["total"]["calls"] == 0
    assert bot.http("GET", "/usage", query={"month": "May"}).status == 400


@pytest.mark.slow
def test_the_usage_command_prints_both_tables(bench):
    bench.ask("Hello", "--session", "[bold]tea")
    printed = bench.run("usage").stdout
    assert (
        "console:owner" in printed
        and "[bold]tea" in printed
        and "Chat" in printed
        and "US$" in printed
    )


def test_with_no_robot_it_has_no_head(bot):
    bot.set(ROBOT_NAME="", ROBOT_NAMES="")
    bot.ask("Who are you?")
    assert bot.model.last["messages"][0]["content"].startswith(
        "You are Kubifuri, a friendly assistant"
    )
