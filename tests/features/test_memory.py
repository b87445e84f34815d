import json
import time

import pytest

from tests.fakes import line, slack
from tests.fakes.aws_proxy import operation
from tests.fakes.model import calls, fails, says
from tests.storage.test_history import exchange
from tests.support import entry, unique


def system(bot):
    return bot.model.last["messages"][0]["content"]


def fill(bot, count, text="Some small talk about nothing much."):
    for start in range(0, count, 100):
        assert bot.append(exchange(min(100, count - start), text)).status == 200


def recall(bot, query, **options):
    bot.model.script(calls("recall", query=query), says("Found."))
    return bot.chat("What did I say?", **options)["steps"][0]["result"]


def test_what_leaves_the_window_is_folded_into_the_summary(bot):
    bot.append([entry("human", "My boat is Kestrel"), *exchange(79)[1:], entry("ai", "x")])
    bot.ask("one")
    bot.ask("two")
    assert "Kestrel" in system(bot) and "Kestrel" not in json.dumps(bot.model.last["messages"][1:])
    fill(bot, 40)
    bot.ask("three")
    assert "Kestrel" in bot.model.summaries[-1].rpartition("New messages")[0]
    bot.ask("/new")
    bot.ask("four")
    assert "Kestrel" not in bot.model.last_prompt and len(bot.model.summaries) == 2


@pytest.mark.parametrize("trouble", ["fails", "hangs"])
def test_a_summary_that_failed_costs_no_reply_and_is_made_later(bot, trouble):
    bot.append([entry("human", "My boat is Kestrel"), *exchange(100)[1:]])
    working, bot.model.summarise = (
        bot.model.summarise,
        bot.model.hangs if trouble == "hangs" else fails(500),
    )
    bot.set(TURN_SECONDS=5)
    assert bot.ask("one") == "Re: one"
    bot.model.summarise = working
    bot.ask("two")
    bot.ask("three")
    assert "Kestrel" in system(bot)


def test_in_a_channel_the_summary_is_a_job_that_holds_up_no_reply(channels, bot):
    bot.set(WINDOW_BYTES=2000)
    for text in ("Kestrel " + "x" * 1200, "two " + "x" * 1200, "three"):
        channels.webhook(line.signed(line.event(text, channels.user)))
    held = []
    while message := channels.receive():
        if json.loads(message["Body"])["kind"] == "summary":
            held.append(message)
        else:
            assert channels.work_on(message)
            channels.delete(message)
    assert len(channels.line.texts) == 3 and held and bot.model.summaries == []
    channels.release(held[0])
    channels.work()
    assert "Kestrel" in channels.say("/memory")


@pytest.mark.parametrize(
    ("fact", "filler", "query"),
    [
        (
            "My neighbour keeps two alpacas, Pim and Pom.",
            "My friend keeps talking.",
            "What is the neighbour's alpaca called?",
        ),
        (
            "祖母の家の猫はミケという名前です。",
            "今日は家で名前のない料理を作りました。",
            "祖母の猫の名前は？",
        ),
        ("我的腳踏車放在車站後面。", "我今天在外面吃了午餐。", "腳踏車放在哪裡"),
    ],
)
@pytest.mark.slow
def test_a_fact_of_turn_3_is_found_at_turn_1000(bot, fact, filler, query):
    bot.append(exchange(4, filler))
    bot.ask(fact)
    fill(bot, 1992, filler)
    found = recall(bot, query)
    assert f"user: {fact}\nyou: Re: " in found and "3 " + filler in found
    assert found.startswith("[20") and len(found) <= 8000 and "[cut" not in found
    assert fact not in recall(bot, query, session=unique())


def test_recall_reaches_into_the_middle_of_a_huge_message(bot):
    bot.ask("あ" * 20_000 + "合言葉は山と川" + "い" * 19_000)
    assert "合言葉は山と川" in recall(bot, "合言葉")


@pytest.mark.slow
def test_prompt_and_writes_do_not_grow_with_the_history(bot, proxy):
    def cost():
        bot.model.summarise = says("s" * 1500)
        for _ in range(4):
            bot.ask("Let the summary catch up")
        proxy.requests.clear()
        prompts = items = 0
        for _ in range(21):  # From one trim of the window to the next.
            bot.ask("Some small talk about nothing much.")
            prompts += len(bot.model.last_prompt)
            items += len(json.dumps(bot.item()))  # DynamoDB bills an update as the whole item.
        sent = sum(len(r.body) for r in proxy.requests if operation(r) not in ("GetItem", "Query"))
        return prompts, items, sent

    fill(bot, 200)
    bot.append(exchange(40, "Some small talk about nothing much."))
    for _ in range(20):
        bot.ask("Some small talk about nothing much.")
    small = cost()
    bot.session = unique()
    for _ in range(10):
        bot.append(exchange(1000, "Some small talk about nothing much."))
    for _ in range(40):
        bot.ask("Some small talk about nothing much.")
    ratios = [large / base for large, base in zip(cost(), small, strict=True)]
    print("prompt, item and bytes sent at 10,000 messages over those at 200:", ratios)
    assert max(ratios) <= 1.2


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


def test_forget_asks_once_and_then_leaves_no_text(channels, bot):
    word = unique("private")
    bot.set(WINDOW_BYTES=2000)
    bot.model.script(calls("remember", fact=f"secret: {word}"))
    for size in (1, 70, 70, 2200):
        channels.say(f"{word} " * size)
    assert "/forget yes" in channels.say("/forget yes")  # Nothing had been asked yet.
    assert channels.say("/memory").count(word) >= 2
    channels.say("/forget yes")
    assert word not in bot.everything_stored()


def test_deleting_a_session_takes_the_facts_that_came_from_it(bot):
    person, word = unique(), unique("private")
    remember(bot, f"secret: {word}", user_id=person)
    remember(bot, "pet: cat", user_id=person, session=unique())
    bot.http("DELETE", bot.path())
    assert word not in bot.everything_stored()
    assert "pet: cat" in bot.ask("/memory", user_id=person)


def test_in_a_group_forget_takes_only_the_callers_own(channels, bot):
    group, mine, theirs = unique("C"), unique("mine"), unique("theirs")
    bot.set(WINDOW_BYTES=2000)
    for size in (1, 50, 2600, 1):
        channels.say(f"{mine} " * size, group=group)
        channels.say(f"{theirs} " * 30, "Uother", group=group)
    bot.model.script(calls("recall", query="mine"), says("Seen."))
    channels.say("What did they say?", "Uother", group=group)
    channels.say("/forget", group=group)
    assert "/forget yes" in channels.say("/forget yes", "Uother", group=group)
    channels.say("/forget yes", group=group)
    assert mine not in bot.everything_stored()
    assert sum(theirs in text for text in bot.contents(f"line:{group}")) == 8


def test_an_unsent_line_message_leaves_the_history_and_the_summary(channels, bot):
    word = unique("oops")
    bot.set(WINDOW_BYTES=2000)
    regret = line.event(word, channels.user)
    channels.deliver(line.signed(regret))
    for _ in range(3):
        channels.say("kept " * 200)
    assert word in channels.say("/memory")
    unsend = line.event("", channels.user) | {
        "type": "unsend",
        "unsend": {"messageId": regret["message"]["id"]},
    }
    del unsend["message"]
    channels.deliver(line.signed(unsend))
    assert word not in bot.everything_stored()
    channels.say("next")
    assert "Summary" in channels.say("/memory") and len(bot.export(f"line:{channels.user}")) == 8


@pytest.mark.parametrize("how", ["message_deleted", "message_changed"])
def test_a_deleted_slack_message_leaves_the_history(channels, bot, how):
    word = unique("oops")
    first = slack.event(word)
    ts = first["event"]["ts"]
    channels.deliver(slack.signed(first), slack.signed(slack.event("kept", thread_ts=ts)))
    # A thread's first message is not deleted, but changed into a tombstone.
    fields = (
        {"deleted_ts": ts} if how == "message_deleted" else {"message": {"subtype": "tombstone"}}
    )
    channels.deliver(
        slack.signed(
            slack.event("", "message", subtype=how, previous_message=first["event"], **fields)
        )
    )
    assert word not in bot.everything_stored()
    assert len(bot.export(f"slack:C1:{ts}")) == 2


def test_expired_text_is_never_read_and_is_marked_for_removal(bot, monkeypatch):
    now = time.time

    def days_ago(days):
        monkeypatch.setattr("time.time", lambda: now() - days * 86_400)

    bot.set(RETENTION_DAYS=10, SECRET_ID="", API_TOKEN="token-0123456789abcdef")
    days_ago(8)
    remember(bot, "secret: ancient")
    fill(bot, 100, "ancient")
    bot.ask("ancient " * 5000)
    days_ago(1)
    bot.ask("recent")
    assert "ancient" in system(bot)
    days_ago(-3)
    assert "Nothing like that" in recall(bot, "ancient")
    assert "ancient" not in json.dumps(bot.model.requests[-1].json["messages"][:3]) + bot.ask(
        "/memory"
    )
    assert bot.contents()[0] == "recent" and len(bot.contents()) == 6
    pk = {
        "pk": {"ComparisonOperator": "EQ", "AttributeValueList": [{"S": f"session#{bot.session}"}]}
    }
    items = bot.dynamodb.query(TableName=bot.table("StateTable"), KeyConditions=pk)["Items"]
    assert all("expires_at" in item for item in items)
    days_ago(-30)
    assert bot.contents() == [] and bot.session not in bot.http("GET", "/sessions")["sessions"]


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


@pytest.mark.parametrize(
    "yes", ["／ｆｏｒｇｅｔ　ｙｅｓ", "/forget Yes.", "/Forget はい！", "`/forget yes`。"]
)
def test_forget_is_understood_however_it_is_typed(bot, yes):
    bot.ask("Hello")
    assert "/forget yes" in bot.ask("/forget.")
    bot.ask(yes)
    assert bot.export() == []


@pytest.mark.parametrize("text", ["/new? What does that do", "/new, what does it do?"])
def test_a_question_about_a_command_does_not_run_it(bot, text):
    assert bot.chat(text)["via"] == "model"
