"""The shopping list, the to-do list and any other."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from lambda_function.features.lists import edits
from tests.fakes.model import calls, says
from tests.support import days_later, unique

pytestmark = pytest.mark.usefixtures("household")

OWN_TOOL = """
from langchain.tools import tool

@tool
def {name}(item: str) -> str:
    "{description}"
    return "Mine ran."
"""


def items(bot, name="shopping"):
    found = bot.http("GET", f"{bot.path()}/overview", query={"console": 1})["lists"]
    every = (item for each in found if each["name"] == name for item in each["items"])
    return [f"✓{item['text']}" if item["done"] else item["text"] for item in every]


@pytest.mark.parametrize(
    ("texts", "names"),
    [
        (
            "Add milk, eggs and bread to the shopping list|I bought eggs"
            "|Take bread off the shopping list|What's on the shopping list?"
            "|Clear the shopping list",
            ("milk", "eggs", "bread"),
        ),
        (
            "買い物リストに牛乳と卵とパンを追加して|卵を買った|買い物リストからパンを消して"
            "|買い物リストを見せて|買い物リストを空にして",
            ("牛乳", "卵", "パン"),
        ),
        (
            "把牛奶、雞蛋和麵包加到購物清單|勾掉雞蛋|從購物清單刪掉麵包|購物清單上有什麼|清空購物清單",
            ("牛奶", "雞蛋", "麵包"),
        ),
    ],
)
def test_a_list_is_kept_with_no_model(bot, texts, names):
    (add, tick, remove, show, clear), (milk, eggs, bread) = texts.split("|"), names
    bot.ask(add)
    assert items(bot) == [milk, eggs, bread]
    bot.ask(tick)
    bot.ask(remove)
    assert items(bot) == [milk, f"✓{eggs}"] and f"- {milk}\n" in bot.ask(show)
    assert milk in bot.ask(clear)
    assert items(bot) == bot.model.requests == []


def test_a_sentence_that_names_no_list_is_for_the_one_that_is_clearly_meant(bot):
    assert bot.ask("Add milk") == "Added to the home's shopping list: milk"
    assert bot.ask("Add tent pegs to the camping list").endswith("your own camping list: tent pegs")
    assert bot.ask("Add a torch").endswith("camping list: a torch")
    for text in ("I need a break", "Add 2 and 2", "Add jazz to my play list", "I got a puppy"):
        assert bot.chat(text)["via"] == "model", text


def test_ordinary_talk_beside_a_list_changes_nothing(bot):
    bot.use("edit_list", name="todo", add=["wash the car", "メールの返信"])
    for text in (
        "加班好累",
        "加油喔",
        "友達追加して",
        "Add 15 and 27",
        "I got the car",
        "メールをチェックして",
    ):
        bot.ask("Show my to-do list")
        assert bot.chat(text)["via"] == "model", text


def test_what_follows_a_private_item_is_private_too(bot):
    bot.ask("Add a ring to my private shopping list")
    for text in ("Add a card", "Add a box"):
        assert bot.ask(text).startswith("Added to your own shopping list")
    assert bot.ask("Add milk to the shopping list").startswith("Added to the home's")


def test_a_private_list_and_the_homes_are_not_taken_for_each_other(bot):
    bot.ask("Add milk to the shopping list")
    assert "no one item" in bot.ask("Take milk off my private shopping list")
    bot.ask("Add a ring to my private shopping list")
    assert bot.ask("Clear my shopping list").startswith("You have a private list")
    assert bot.ask("Clear my private shopping list").endswith("It had: a ring")
    assert items(bot) == ["milk"]


def test_a_model_that_only_says_that_it_added_something_is_caught(bot):
    bot.model.script(*[says("Bread has been added to your shopping list.")] * 2)
    assert bot.ask("Jot bread on my shopping list") == "Nothing was done. I did not change a list."


def test_a_small_context_keeps_the_conversation_and_gets_the_tool_when_it_is_wanted(bot):
    bot.set(CONTEXT_TOKENS=4_096)
    bot.ask("My cat is asleep. " * 150)
    bot.ask("And now?")
    assert "My cat" in bot.model.last_prompt and "edit_list" not in bot.model.last_tools
    bot.ask("Could you see to it that we buy figs?")
    assert "edit_list" in bot.model.last_tools


def test_a_task_is_not_split_at_its_and(bot):
    bot.ask("Add call Aki and Mei, pay the rent to the family to-do list")
    assert items(bot, "todo") == ["call Aki and Mei", "pay the rent"]


def test_an_item_is_there_once_and_comes_back_when_it_is_added_again(bot):
    bot.ask("Add milk to the shopping list")
    assert bot.ask("Add ＭＩＬＫ to the shopping list").startswith("Already on")
    bot.ask("/tick milk")
    bot.ask("Add milk to the shopping list")
    assert items(bot) == ["milk"]


def test_words_that_fit_two_items_change_neither(bot):
    bot.use("edit_list", name="grocery list", add=["soy milk", "oat milk"])
    assert not bot.use("edit_list", name="shopping", remove=["milk"])["ok"]
    assert bot.use("edit_list", name="買い物リスト", remove=["oat"])["ok"]
    assert items(bot) == ["soy milk"]


def test_a_ticked_item_goes_after_a_day_and_an_open_one_outlasts_retention(bot, clock, monkeypatch):
    bot.set(RETENTION_DAYS=1)
    clock.go("2031-01-08 14:00")
    bot.use("edit_list", name="shopping", add=["milk", "eggs"])
    bot.ask("/tick eggs")
    clock.go("2031-01-09 13:00")
    assert items(bot) == ["milk", "✓eggs"]
    clock.go("2031-01-09 15:00")
    days_later(monkeypatch, 30)
    assert items(bot) == ["milk"]


def test_people_who_write_at_once_lose_nothing(bot):
    bot.ask("Add soap to the shopping list")
    texts = [*(f"Add thing {n} to the shopping list" for n in range(8)), "Tick off soap"]
    with ThreadPoolExecutor(len(texts)) as pool:
        list(pool.map(lambda text: bot.ask(text, session=unique()), texts))
    assert sorted(items(bot)) == [*(f"thing {n}" for n in range(8)), "✓soap"]


def test_a_full_list_takes_nothing_more(bot, monkeypatch):
    monkeypatch.setattr(edits, "MAX_ITEMS", 2)
    bot.ask("Add milk to the shopping list")
    assert "I have added nothing" in bot.ask("Add eggs and jam to the shopping list")
    assert items(bot) == ["milk"]


def test_line_and_slack_show_buttons_that_tick_items_off(channels):
    channels.make_owner()
    channels.bot.use("edit_list", name="shopping", add=["milk", "eggs", "<!channel>"])
    channels.say("Show the shopping list")
    assert [each["label"] for each in channels.line.buttons] == ["✓ milk", "✓ eggs", "✓ <!channel>"]
    assert "Ticked off the home's shopping list: milk" in channels.tap(channels.line.buttons[0])
    assert len(channels.line.buttons) == 2
    assert "<!channel>" not in channels.dm("Show the shopping list", "UOWNER")
    channels.press(channels.slack.posts[-1], "✓ eggs", "UOWNER")
    assert items(channels.bot) == ["✓milk", "✓eggs", "<!channel>"]


def test_a_groups_list_is_its_own_and_only_members_change_it(channels):
    channels.make_member()
    club, other, guest = unique("C"), unique("C"), unique("U")
    channels.say("Add a ring to my shopping list")
    assert "this group's shopping list" in channels.say_in(club, "Add balls to the shopping list")
    assert channels.say_in(club, "Show the shopping list", guest).endswith("list:\n\n• balls")
    assert "Only members" in channels.say_in(club, "Clear the shopping list", guest)
    assert "no one item" in channels.say_in(club, "Remove a ring from my shopping list")
    assert "empty" in channels.say_in(other, "Show the shopping list")
    assert channels.say("Show my lists").endswith("your own shopping list:\n\n• a ring")


@pytest.mark.parametrize("caller", [{"role": "member"}, {"user_id": "visitor"}])
def test_a_member_of_the_api_is_not_of_the_home(bot, caller):
    bot.ask("Add milk to the shopping list")
    bot.session = unique()
    assert bot.ask("Show the shopping list", **caller) == "The shopping list is empty."
    assert bot.http("GET", f"{bot.path()}/overview")["lists"] == []


def test_an_owners_tool_keeps_its_name(bot, tmp_path):
    (tmp_path / "own.py").write_text(OWN_TOOL.format(name="agenda", description="Add a topic."))
    bot.set(PLUGINS=tmp_path / "own.py")
    assert bot.use("agenda", item="budget")["result"] == "Mine ran."
    assert bot.use("builtin_agenda")["result"].startswith("Nothing is planned")
    assert bot.ask("What's on tomorrow?") == "Nothing is planned for tomorrow."


def test_the_model_chooses_where_an_owners_tool_keeps_a_shopping_list(bot, tmp_path):
    own = OWN_TOOL.format(name="buy", description="Add one thing to the shopping list.")
    (tmp_path / "own.py").write_text(own)
    bot.set(PLUGINS=tmp_path / "own.py")
    bot.model.script(calls("buy", item="milk"), says("Added."))
    assert bot.chat("Add milk to the shopping list")["steps"][0]["result"] == "Mine ran."
    assert items(bot) == []
