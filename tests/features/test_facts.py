"""What is kept about a person, and premises."""

import json
import re

import pytest

from lambda_function.app import App
from lambda_function.features.memory.store import Facts
from tests.fakes.model import calls, says
from tests.features.test_memory import fill, system
from tests.support import unique


def remember(bot, fact, **options):
    bot.model.script(calls("remember", fact=fact), says("Noted."))
    return bot.chat("Remember this", **options)["steps"][0]


def test_facts_follow_the_person_and_a_correction_replaces(bot):
    aki = unique("aki")
    remember(bot, "home town: Osaka", user_id=aki)
    remember(bot, "Likes tea", user_id=aki)
    assert "Osaka" in remember(bot, "Home town：Kyoto", user_id=aki, session=unique())["result"]
    bot.model.script(calls("remember", fact="Likes coffee", replaces="likes tea"))
    bot.ask("Coffee now", user_id=aki)
    bot.ask("hi", user_id=aki, session=unique())
    assert all(word in system(bot) for word in ("Kyoto", "coffee"))
    assert not any(word in system(bot) for word in ("Osaka", "tea"))
    bot.model.script(calls("forget", fact="o"), calls("forget", fact="home town"))
    assert [step["ok"] for step in bot.chat("Forget it", user_id=aki)["steps"]] == [False, True]
    assert "Kyoto" not in bot.ask("/memory", user_id=aki)
    bot.ask("hi", user_id=unique(), session=unique())
    assert "coffee" not in system(bot)


def test_what_was_said_in_private_never_enters_a_group(channels, bot):
    group = unique("C")
    bot.model.script(calls("remember", fact="diagnosis: gout"), says("Noted."))
    channels.say("Private")
    bot.model.script(
        calls("remember", fact="team: blue"),
        calls("forget", fact="zzz"),
        calls("remember", fact="diagnosis: none"),
        says("Noted."),
    )
    channels.say("Public", group=group)
    assert "gout" not in bot.model.last_prompt + channels.say("/memory", group=group)
    channels.say("hi", group=unique("C"))
    assert "blue" not in bot.model.last_prompt
    assert "blue" in channels.say("/memory")


def test_premises_reach_every_call_and_are_not_stored(bot):
    bot.set(PREMISES='{"age": "80歳", "town": "Nara"}')
    fill(bot, 100)
    bot.model.script(calls("remember", fact="age: 20"))
    bot.ask("I am 20", premises={"town": "Kobe"})
    assert len(bot.model.requests) == 3
    for request in bot.model.requests:
        prompt = request.json["messages"][0]["content"]
        assert prompt.endswith("- age: 80歳\n- town: Kobe")
    bot.ask("Again")
    assert system(bot).endswith("- town: Nara") and "Kobe" not in json.dumps(bot.export())
    assert bot.chat("hi", premises="text").status == 400
    assert bot.chat("hi", premises={"a": "x" * 9000}).status == 413


@pytest.mark.parametrize(
    ("kept", "named", "goes"),
    [
        ("team: blue", "tea", False),
        ("pet: cat", "pet: dog", False),
        ("好きな色: 茶色", "茶", False),
        ("住所は東京都です", "京都", False),
        ("allergy: tea tree oil", "tea", False),
        ("Likes the news", "new", False),
        ("drinks: milk, tea", "tea", True),
        ("Likes tea", "tea", True),
        ("team: blue", "Team", True),
        ("Lives in Osaka", "I live in Osaka.", True),
        ("紅茶が好き", "紅茶", True),
        ("我喜歡喝茶", "喜歡喝茶", True),
    ],
)
def test_a_fact_is_forgotten_only_when_it_is_clearly_the_one_meant(bot, kept, named, goes):
    remember(bot, kept)
    assert bot.use("forget", fact=named)["ok"] is goes
    assert (kept not in bot.ask("/memory")) is goes


@pytest.mark.parametrize(
    ("one", "other", "replaces"),
    [
        ("My favourite colour is blue", "The user's favorite colour is green", True),
        ("Lives in Osaka", "I live in Kyoto", True),
        ("好きな色は青", "私の好きな色は緑です", True),
        ("我的生日是三月", "生日是四月", True),
        ("name: Aki", "My name is Mika", True),
        ("My name is Aki", "My dog's name is Pochi", False),
        ("Aki is vegetarian", "Aki is allergic to nuts", False),
        ("Wakes at 7:30", "Wakes at 7:00 on Sundays", False),
        ("I work at Sony", "I work in Tokyo", False),
        ("I work at Sony", "I work for Amnesty on weekends", False),
        ("I live in Osaka", "I live in Nara in summer", False),
        ("My birthday is May 3", "My birthday is always spent with family", False),
        ("誕生日は5月3日", "誕生日は家族と過ごす", False),
        ("誕生日は5月3日", "誕生日は6月3日です", True),
        ("名前は田中太郎", "名前は呼び捨てでいい", False),
        ("address: 1 Main St", "address: aki@example.com", False),
        ("I live in Osaka", "I live in a flat", False),
        ("allergy: peanuts", "allergy: shellfish", False),
        ("アレルギー：卵", "アレルギー：そば", False),
        ("My son's name is Ken", "My son's name is Jun", False),
    ],
)
def test_only_facts_that_cannot_both_hold_replace_each_other(bot, one, other, replaces):
    remember(bot, one)
    remember(bot, other)
    kept = bot.http("GET", f"{bot.path()}/overview")["facts"]
    assert kept == ([other] if replaces else [one, other])


@pytest.mark.slow
def test_of_many_facts_the_model_sees_those_that_bear_on_the_message(bot, embedder):
    aki = unique("aki")
    facts = ["allergy: peanuts", "cat: Kinako", "boat: Kestrel"]
    bot.model.script(*(calls("remember", fact=each) for each in facts), says("Noted."))
    bot.ask("Remember these", user_id=aki)
    app = App()
    turn = app.new_turn(app.api_message(bot.session, account=f"api:{aki}"), app.deadline(20))
    for number in range(60):
        Facts(app).remember(turn, f"locker {number}: code x{number}", "")
    for question, wanted in (("猫?", "cat: Kinako"), ("Which boat?", "boat: Kestrel")):
        bot.ask(question, user_id=aki, session=unique())
        assert wanted in system(bot) and "peanuts" in system(bot)
        assert system(bot).count("locker") < 30
    assert bot.ask("/facts", user_id=aki).count("\n- ") == 63


def test_a_changed_fact_keeps_its_dates_until_it_is_removed(bot):
    aki, town = unique("aki"), unique("town")
    for each in (town, "Kobe"):
        remember(bot, f"address: {each}", user_id=aki)
    bot.ask("Hello", user_id=aki, session=unique())
    assert town not in system(bot)
    bot.ask("Where did I live before?", user_id=aki, session=unique())
    assert re.search(rf"No longer true.*{town} \(20\d\d-", system(bot))
    code = re.search(rf"`(\w+)` address: {town}", bot.ask("/facts", user_id=aki))[1]
    assert town not in bot.ask(f"/facts remove {code}", user_id="mei")
    bot.ask(f"/facts remove {code}", user_id=aki)
    listed = bot.ask("/facts", user_id=aki)
    assert town not in listed and "Kobe" in listed
