"""A family's limits, LINE's monthly quota, and budgets in dollars."""

import json
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from lambda_function.app import App
from lambda_function.storage.usage import BUDGETS
from tests.fakes.model import calls, relay, says
from tests.features.test_reminders import schedules
from tests.support import unique

PRICES = json.dumps({"gpt-6-luna": {"input": 1_000, "output": 10_000}})  # 20 cents for a call.


@pytest.fixture
def member(channels, bot):
    channels.make_member()


def ask_for(channels, when, text="Pills", **options):
    channels.bot.model.script(calls("set_reminder", text=text, when=when), relay)
    return channels.say("Please", **options)


def next_month(day):
    first = datetime.now(ZoneInfo("Asia/Tokyo")).replace(day=1) + timedelta(days=32)
    return f"{first:%Y-%m}-{day:02} 12:00"


@pytest.mark.slow
def test_a_members_eighth_timer_of_the_day_rings(channels, bot, member):
    channels.line.quota = 200
    for minutes in range(31, 39):
        assert channels.say(f"Remind me to stir in {minutes} minutes").startswith("OK")
    for schedule in schedules(bot, channels.user):
        channels.fire(schedule)
    assert channels.line.texts[8:] == ["⏰ stir"] * 8


def test_a_guests_sixth_is_refused_when_it_is_asked_for(channels, bot):
    for minutes in range(31, 36):
        channels.say(f"Remind me to stir in {minutes} minutes")
    for schedule in schedules(bot, channels.user):
        channels.fire(schedule)
    assert channels.line.texts[5:] == ["⏰ stir"] * 5
    assert "used up" in channels.say("Remind me to stir in 40 minutes")


def test_a_member_takes_medicine_twice_a_day(channels, member):
    channels.line.quota = 200
    assert ask_for(channels, "0 8,19 * * *").startswith("Set.")


def test_a_member_has_many_reminders(bot):
    user = unique()
    for minutes in range(31, 43):
        assert bot.ask(f"Remind me to stir in {minutes} minutes", user_id=user).startswith("OK")


def test_a_search_that_reaches_no_server_costs_nothing(bot):
    bot.set(SERPAPI_BASE_URL="http://127.0.0.1:9")
    bot.model.script(calls("search", query="q"), says("So."))
    user = unique()
    assert not bot.chat("Who?", user_id=user)["steps"][0]["ok"]
    [searches] = BUDGETS.of(App().storage, f"api:{user}").all("searches")
    assert searches["used"] == 0


def test_a_routine_that_took_the_last_push_and_comes_again_is_not_also_postponed(channels, bot):
    channels.make_owner()
    bot.model.script(calls("set_reminder", text="Hi", when="0 7 * * *", routine=True), says("OK."))
    channels.say("Greet me every day at 7")
    channels.line.quota, channels.line.used = 200, 199
    first = schedules(bot, channels.user)[0]
    channels.fire(first)
    channels.fire(first)
    assert channels.line.used == 200 and "Hi" not in channels.say("/whoami")


@pytest.mark.slow
def test_each_member_has_searches_of_their_own(bot):
    bot.set(DAILY_SEARCHES_PER_PERSON=1)

    def search(user):
        bot.model.script(calls("search", query="q"), says("So."))
        return bot.chat("Who?", user_id=user, session=user)["steps"][0]["ok"]

    assert all(search(unique()) for _ in range(22))
    assert search(user := unique()) and not search(user)


def test_what_the_quota_cannot_deliver_is_not_confirmed(channels, bot, member):
    channels.line.quota = channels.line.used = 200
    assert "have not set it" in channels.say("Set a timer for 1 second")
    assert schedules(bot, channels.user) == []
    assert ask_for(channels, next_month(10)).startswith("Set.")


def test_what_is_promised_already_counts_and_so_does_each_person_in_a_group(channels, bot):
    channels.make_owner()
    channels.line.quota = 4
    assert ask_for(channels, next_month(10), group=unique("C")).startswith("Set.")
    assert ask_for(channels, next_month(11)).startswith("Set.")
    assert "needs 1 of a month's LINE messages, and 0 are left" in ask_for(channels, next_month(12))


def test_a_repeat_that_would_outrun_a_whole_month_is_refused(channels, member):
    channels.line.quota = 200
    assert "have not set it" in ask_for(channels, "0 * * * *")


@pytest.mark.parametrize(("used", "sent"), [(99, 3), (100, 2), (190, 1), (200, 0)])
@pytest.mark.slow
def test_guests_and_members_leave_some_of_the_quota_to_those_above(channels, bot, used, sent):
    bot.set(OWNER_IDS="slack:UOWNER,line:Uowner", ALLOWED_IDS="line:Umember")
    channels.line.quota = 200
    for user in (unique("U"), "Umember", "Uowner"):
        channels.line.used = used
        bot.model.script(calls("notify", text="Hi"), says("So."))
        channels.say("Send it", user)
    assert channels.line.texts.count("Hi") == sent


def test_an_owner_is_warned_once_while_there_is_time(channels, bot, member):
    bot.set(OWNER_IDS="line:Uowner")
    channels.line.quota, channels.line.used = 200, 158
    for minutes in (31, 32, 33):
        channels.say(f"Remind me to stir in {minutes} minutes")
    for schedule in schedules(bot, channels.user):
        channels.fire(schedule)
    [warning] = [text for _, to, text in channels.line.sent if to == "Uowner"]
    assert "160 of the 200" in warning


def test_an_owner_whom_no_push_can_reach_is_told_in_the_console(channels, bot, member):
    channels.line.quota = channels.line.used = 200
    channels.say("Set a timer for 1 second")
    assert "used up" in bot.ask("Hello", console=True)
    assert bot.ask("Hello", console=True) == "Re: Hello"


@pytest.mark.parametrize("budget", ["$0.30", "US$0.3", "0.30 USD", "＄０.３"])
def test_a_budget_in_dollars(bot, budget):
    bot.set(DAILY_TOKENS_PER_PERSON=budget, MODEL_PRICES=PRICES)
    user = unique()
    assert [bot.chat("Hi", user_id=user).status for _ in range(3)] == [200, 200, 429]
    assert "US$0.40 / US$0.30" in bot.ask("/usage", user_id=user)


def test_a_budget_in_dollars_needs_the_models_price(bot):
    bot.set(OWNER_DAILY_TOKENS="$5", MODEL="my-own")
    result = bot.chat("Hi")
    assert result.status == 500 and "MODEL_PRICES" in result.message and not bot.model.requests


@pytest.mark.parametrize("budget", ["1.50", "€2", "$", "$1,5", "-1 USD"])
def test_a_budget_that_is_neither_is_refused(bot, budget):
    bot.set(DAILY_TOKENS=budget)
    assert "DAILY_TOKENS must be a whole number of tokens, or dollars" in bot.chat("Hi").message
