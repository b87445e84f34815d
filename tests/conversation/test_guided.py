"""TOOL_CALLING=guided: what a small model is shown, and how little of its word is taken."""

import json
import re
from itertools import permutations

import pytest

from lambda_function.conversation.small_model.tool_selection import guides
from lambda_function.language.detection import LANGUAGES, detect
from tests.fakes.model import fails, says, streams


@pytest.fixture(autouse=True)
def guided(bot, embedder):
    bot.set(TOOL_CALLING="guided")


def chooses(tool, **arguments):
    return says(json.dumps({tool: arguments}))


def offered(request):
    forms = request["response_format"]["json_schema"]["schema"]["anyOf"]
    return {name: [*s["properties"]] for form in forms for name, s in form["properties"].items()}


def test_only_the_tool_that_fits_is_offered_and_its_words_are_the_reply(bot, embedder):
    bot.model.script(chooses("get_weather", place="Paris"))
    result = bot.chat("Should I take an umbrella to work in Paris?")
    assert offered(bot.model.last) == {"get_weather": ["place"]} and "tools" not in bot.model.last
    assert result["reply"].startswith("Paris, now: light rain") and len(bot.model.requests) == 1
    assert {request.headers["authorization"] for request in embedder.requests} == {"Bearer none"}

    bot.model.script(chooses("get_weather", place="Tokyo"))
    assert bot.ask("And Tokyo?").startswith("Tokyo, now")


def test_talk_gets_no_tool_and_the_prompt_ends_in_the_persons_language(bot):
    bot.ask("look left")
    bot.model.script(says("元気です。"), says("謝謝。"))
    bot.ask("こんにちは、元気？")
    bot.ask("謝謝你的幫忙")
    first, second = (request.json for request in bot.model.requests)
    assert "response_format" not in first and first["max_completion_tokens"] == 200
    assert first["messages"][-1]["content"].endswith("日本語で短く答えてください。")
    assert second["messages"][-1]["content"].endswith("請用繁體中文簡短回答。")
    assert second["messages"][:3] == first["messages"][:3]
    assert first["messages"][2]["content"].startswith("I'm looking")


GREETINGS = {"en": "Hello there!", "ja": "こんにちは、元気？", "zh-TW": "謝謝你的幫忙"}
FACTS = {"en": "My name is Beatrix.", "ja": "私の名前はゆきです", "zh-TW": "記住我不吃牛肉"}


def goes_on_as_before(body):
    """Like the embedded model, it answers in the language of its last answer."""
    answers = [each["content"] for each in body["messages"] if each["role"] == "assistant"]
    return says(GREETINGS[detect(answers[-1])])


@pytest.mark.parametrize(("before", "now"), list(permutations(LANGUAGES, 2)))
@pytest.mark.parametrize("with_a_tool", [False, True])
def test_the_answer_follows_a_change_of_language(bot, before, now, with_a_tool):
    bot.model.script(says(GREETINGS[before]))
    bot.ask(GREETINGS[before])
    if with_a_tool:
        bot.model.script(chooses("remember"))
    bot.model.otherwise = goes_on_as_before
    text = FACTS[now] if with_a_tool else GREETINGS[now]
    result = bot.chat(text)
    assert result["reply"].startswith(GREETINGS[now]) and bool(result["steps"]) == with_a_tool
    assert [each for each in bot.contents() if each][:3] == [GREETINGS[before]] * 2 + [text]


def test_a_chat_that_stays_in_one_language_is_shown_as_it_was(bot):
    bot.model.otherwise = says(GREETINGS["ja"])
    bot.ask(GREETINGS["ja"])
    bot.ask(GREETINGS["ja"])
    assert len(bot.model.last["messages"]) == 4


@pytest.mark.parametrize("first", [[], [chooses("run_python", code="612 * 47")]])
def test_a_deed_with_no_tool_is_denied(bot, first):
    bot.model.script(*first)
    bot.model.otherwise = says("I've paid the baker.")
    result = bot.chat("What is 612 times 47? Pay the baker." if first else "Pay the baker")
    assert result["reply"].endswith("I could not do what you asked.")
    assert "paid" not in result["reply"] and len(result["steps"]) == len(first)


@pytest.mark.parametrize(
    ("text", "call", "expected"),
    [
        ("Should I take an umbrella to work?", chooses("get_weather", place="Exampleton"), {}),
        (
            "Check what is on the ceiling",
            chooses("look", direction="up", degrees=-45),
            {"direction": "up"},
        ),
        ("看看天花板", chooses("look", direction="down"), {"direction": "up"}),
        (
            "Turn towards the upper right side of the room",
            chooses("look", direction="right"),
            {"direction": "upper right"},
        ),
        ("Set pan to -30 and tilt to 15", chooses("turn_pan_tilt"), {"pan": -30, "tilt": 15}),
        ("パン -60 度、チルト 20 度にして", chooses("turn_pan_tilt"), {"pan": -60, "tilt": 20}),
        (
            "Have you got the right time in London?",
            chooses("get_date_time", timezone="London"),
            {"timezone": "Europe/London"},
        ),
        ("Have you got the right time?", chooses("get_date_time", timezone="UTC"), {}),
        (
            "Make a note to remind me about the dentist",
            chooses("set_reminder", text="the dentist", when="2030-01-31 07:00"),
            {"text": "the dentist", "kind": "reminder", "when": ""},
        ),
        (
            "Ping me in 2 hours about the laundry",
            chooses("set_reminder", text="Meet Kira at the station"),
            {
                "text": "Ping me in 2 hours about the laundry",
                "kind": "reminder",
                "when": "in 2 hours",
            },
        ),
        ("My cat is called Kinako", chooses("remember"), {"fact": "My cat is called Kinako"}),
    ],
)
def test_what_the_person_did_not_say_reaches_no_tool(bot, text, call, expected):
    bot.model.script(call)
    assert bot.chat(text)["steps"][0]["args"] == expected


@pytest.mark.parametrize(
    ("text", "is_a_fact"),
    [
        ("Phone Aki in Sendai", False),
        ("Please feed my cat Kinako", False),
        ("辛いものが苦手だと店に電話しておいて", False),
        ("幫我叫小美", False),
        ("Remember that I live in Sendai", True),
        ("By the way, I live in Sendai", True),
        ("Aki's allergic to peanuts", True),
        ("Grandma lives in Sendai", True),
        ("媽媽住在台中", True),
    ],
)
def test_an_order_that_no_tool_can_meet_is_not_kept_as_a_fact(bot, text, is_a_fact):
    def takes_what_it_can(body):
        may = "response_format" in body and "remember" in offered(body)
        return chooses("remember") if may else chooses("none")

    bot.model.otherwise = takes_what_it_can
    assert [step["tool"] for step in bot.chat(text)["steps"]] == ["remember"] * is_a_fact


def test_a_question_of_a_tool_is_answered_by_reflex(bot):
    bot.model.script(chooses("set_reminder", text="the dentist"))
    assert bot.ask("Make a note to remind me about the dentist") == "When shall I remind you?"
    assert bot.ask("tomorrow at 9") == "OK, I will remind you tomorrow at 9:00: the dentist"


def test_all_are_cancelled_only_if_that_was_said(bot):
    bot.ask("Remind me to run tomorrow at 8")
    bot.ask("Remind me to swim tomorrow at 9")
    bot.model.script(chooses("cancel_reminder", id="all"))
    assert bot.ask("Scrap that reminder").startswith("Which one")
    assert "run" in bot.ask("list my reminders")


@pytest.mark.parametrize(
    ("text", "tool"),
    [
        ("Don't cancel the six o'clock alarm", "cancel_reminder"),
        ("Don't turn towards the right side of the room", "look"),
        ("再看一下上面", "look"),
        ("What will I drink this afternoon?", "get_weather"),
        ("「天井を見てごらん」の意味", "look"),
    ],
)
def test_a_tool_is_not_offered_where_the_words_rule_it_out(bot, text, tool):
    bot.ask(text)
    assert not any(f"\\n{tool}(" in request.body.decode() for request in bot.model.requests)


@pytest.mark.parametrize(
    "text", ["I can sleep in tomorrow, so no worries", "Set the pancakes to 30", "明日は早いから"]
)
def test_talk_that_only_resembles_a_request_is_offered_no_change(bot, text):
    bot.ask(text)
    assert "response_format" not in bot.model.last


@pytest.mark.parametrize(
    "text",
    [
        "Set the oven to 45°",
        "Turn the fan to the left",
        "Look at my shopping list",
        "Turn on the ceiling lamp",
        "エアコンを26度にして",
        "予定を見せて",
        "冷氣調到26度",
        "幫我看一下行事曆",
        "把風扇轉到左邊",
        "打開床頭燈",
    ],
)
def test_a_request_about_another_thing_cannot_be_offered_a_move(text):
    for tool in ("look", "turn_pan_tilt", "gesture"):
        assert not re.search(guides()[tool].only, text, re.IGNORECASE), tool


@pytest.mark.parametrize("text", ["Tell me a joke", "Which planet is largest?"])
def test_a_question_of_a_tool_can_be_left_unanswered(bot, text):
    bot.ask("Remind me to get gas")
    bot.ask(text)
    assert "set_reminder(" not in bot.model.last["messages"][-1]["content"]


def test_each_sample_request_may_be_offered_its_tool():
    for name, guide in guides().items():
        for request in guide.requests.splitlines():
            assert re.search(guide.only, request, re.IGNORECASE), (name, request)


def test_each_part_of_a_message_gets_its_tool(bot):
    bot.ask("look straight ahead")
    bot.model.script(chooses("look", direction="down"), chooses("gesture", name="nod"))
    assert (
        bot.ask("Have a look at the floor and then nod if you agree")
        == "I'm looking down now.\nI nodded."
    )


def test_each_part_has_its_own_arguments(bot):
    bot.model.script(chooses("set_reminder"), chooses("cancel_reminder", id="all"))
    steps = bot.chat("I need a timer for 20 minutes and then get rid of the alarm")["steps"]
    assert [step["args"] for step in steps] == [
        {"kind": "timer", "when": "20 minutes"},
        {"kind": "alarm", "id": "?"},
    ]


@pytest.mark.parametrize(
    "text", ["Alert me 30 minutes before the meeting", "Alert me an hour before the meeting at 3pm"]
)
def test_a_time_that_cannot_be_read_in_full_is_asked_about(bot, text):
    bot.model.script(chooses("set_reminder", text="the meeting", when="2099-01-01 09:00"))
    assert bot.ask(text) == "When shall I remind you?"


@pytest.mark.parametrize(
    ("text", "chosen", "used"),
    [
        ("Wipe all of my reminders", "all", "all"),
        ("Wipe all of my reminders for tomorrow", "all", "for tomorrow"),
        ("I don't need the reminder about the Friday party any more", "party", "party"),
    ],
)
def test_what_is_cancelled_is_what_was_said(bot, text, chosen, used):
    bot.model.script(chooses("cancel_reminder", id=chosen))
    assert bot.chat(text)["steps"][0]["args"]["id"] == used


def test_a_routine_keeps_no_scrap_of_its_time(bot):
    bot.model.script(chooses("set_reminder"))
    assert (
        bot.chat("毎朝7時頃に東京の天気を送って")["steps"][0]["args"]["text"]
        == "東京の天気を送って"
    )


def test_a_routine_is_set_from_the_persons_words(bot):
    bot.model.script(chooses("set_reminder"))
    args = bot.chat("Every morning at seven, send me the weather")["steps"][0]["args"]
    assert args == {
        "text": "send me the weather",
        "when": "Every morning at seven",
        "routine": True,
        "kind": "reminder",
    }


def test_a_model_that_keeps_failing_is_left_only_words(bot):
    bot.model.script(*[chooses("run_python", code="612 / 0")] * 2, says("That has no answer."))
    result = bot.chat("What is 612 times 47?")
    assert result["reply"] == "That has no answer." and len(result["steps"]) == 2
    assert "response_format" not in bot.model.last and "ZeroDivisionError" in bot.model.last_prompt


def test_without_its_embedder_it_chooses_by_words_and_forces_nothing(bot):
    bot.set(EMBEDDING_BASE_URL=f"{bot.model.url}/nothing")
    bot.model.script(chooses("none"), says("Perhaps."))
    assert bot.ask("Should I take an umbrella to work?") == "Perhaps."
    assert [*offered(bot.model.requests[-2].json)] == ["get_weather", "none"]


def test_an_answer_that_comes_wrapped_in_json_is_unwrapped(bot):
    bot.model.script(says('{"answer": "Good morning."}'), says('{"colour": "red"}'))
    assert bot.ask("Hello there!") == "Good morning."
    assert bot.ask("What is your favourite colour, in JSON?") == '{"colour": "red"}'


@pytest.mark.parametrize(
    "call",
    [
        '{"action": "ring_up", "query": "tides"}',
        '{"get_weather": {"place": "Hull"}}\nIt is sunny there.',
        '```json\n{\n  "name": "get_weather", "arguments": {"place": "Hull"}\n}\n```',
        '{"tool": "get_weather", "place": "Hu',
    ],
)
def test_a_call_that_strays_into_an_answer_is_neither_shown_nor_run(bot, call):
    bot.model.script(streams(says(f"Good morning.\n\n{call}")), says(call), says("Good day."))
    result, shown = bot.watch("Hello there!")
    assert (result["reply"], result["steps"]) == ("Good morning.", [])
    assert not re.search("Hu|tides|sunny", "".join(shown))
    assert bot.ask("Hello there!") == "Good day."  # With no words before it, it is asked again.


@pytest.mark.parametrize(
    ("asked", "reply"),
    [
        ("What does a Python dict look like?", 'Like this: {"name": "Ann", "age": 3}'),
        ("What does an event look like in JSON?", 'Like this:\n{"action": "click"}'),
    ],
)
def test_an_object_that_is_no_call_stays_in_the_answer(bot, asked, reply):
    bot.model.otherwise = lambda body: chooses("none") if "response_format" in body else says(reply)
    assert bot.ask(asked) == reply


@pytest.mark.parametrize(
    ("text", "tool"),
    [
        ("My name is Beatrix.", "remember"),
        ("Which book did we talk about earlier?", "recall"),
        ("Set pan to -30 and tilt to 15", "turn_pan_tilt"),
    ],
)
def test_a_schema_requires_no_argument_that_it_forbids(bot, text, tool):
    bot.model.script(chooses(tool))
    bot.ask(text)
    forms = bot.model.requests[0].json["response_format"]["json_schema"]["schema"]["anyOf"]
    [schema] = [form["properties"][tool] for form in forms if tool in form["properties"]]
    assert set(schema["required"]) <= set(schema["properties"])


def test_a_server_that_refuses_a_schema_is_asked_without_one_from_then_on(bot, monkeypatch):
    monkeypatch.setattr("lambda_function.models.profiles._learned", {})
    choice = chooses("get_weather", place="Paris")
    bot.model.otherwise = lambda body: fails(400) if "response_format" in body else choice
    for _ in range(2):
        assert bot.ask("Should I take an umbrella to work in Paris?").startswith("Paris, now")
    assert ["response_format" in each.json for each in bot.model.requests] == [True, False, False]
