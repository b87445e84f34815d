import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lambda_function.conversation.small_model.text_calls import parse_action
from lambda_function.models.provider_errors import ModelError
from tests.fakes.model import action, calls, fails, says


@pytest.fixture
def bot(bot):
    bot.set(TOOL_CALLING="json")
    return bot


@pytest.mark.parametrize(
    "text",
    [
        action("look", {"direction": "up"}),
        f"```json\n{action('look', {'direction': 'up'})}\n```",
        f"Thought: {{look}}.\nAction:\n```\n{action('Look', 'up')}\n```\nObservation: done",
        action("look", '{"direction": "up"}'),
        '{"action": "look", "direction": "up"}',
        '{"name": "look", "arguments": {"direction": "up"}}',
    ],
)
def test_an_action_runs_however_it_is_dressed(bot, text):
    bot.ask("look down")
    bot.model.script(says(text), says(action("Final Answer", "Up it is.")))
    assert bot.ask("The sky, please") == "Up it is."
    assert bot.pose[1] == -90
    assert bot.model.last["messages"][-1]["content"].startswith("Observation: The head is at")
    assert "tools" not in bot.model.last
    assert {message["role"] for message in bot.model.last["messages"]} == {
        "system",
        "user",
        "assistant",
    }


@pytest.mark.parametrize(
    ("text", "reply"),
    [
        ("こんにちは", "こんにちは"),
        (
            'Use {"name": "Aki"} or {"action": "save"}.',
            'Use {"name": "Aki"} or {"action": "save"}.',
        ),
        ("Thought: easy\nFinal Answer: 4", "4"),
        (action("final_answer", {"text": "Yes."}), "Yes."),
        (action("Final Answer", 0), "0"),
        ('{"action": "Final Answer", "answer": "Flat."}', "Flat."),
        ('{"action": "Final Answer", "action_input": "two\nlines"}', "two\nlines"),
        ('{"action": "Final Answer", "action_input": "cut sho', "cut sho"),
        ('{"action": "Final Answer", "action_input": "a "b" c"}', 'a "b" c'),
        ("{'action': 'Final Answer', 'action_input': 'quoted'}", "quoted"),
    ],
)
def test_answers_are_read_forgivingly(bot, text, reply):
    bot.model.script(says(text))
    assert bot.ask("hi") == reply


def test_a_broken_action_is_sent_back_not_shown(bot):
    bot.model.script(says('{"action": "look", "action_input": {"direc'), says("Sorry."))
    assert bot.ask("hm") == "Sorry.\n\nMy head has not moved."
    assert "not a valid JSON" in bot.model.last["messages"][-1]["content"]


def test_the_server_is_given_a_schema_until_it_refuses_one(bot):
    bot.ask("hi")
    choices = bot.model.last["response_format"]["json_schema"]["schema"]["anyOf"]
    assert {"look", "search", "Final Answer"} <= {
        c["properties"]["action"]["const"] for c in choices
    }
    bot.model.otherwise = lambda body: fails(400) if "response_format" in body else says("Plain.")
    assert [bot.ask("one"), bot.ask("two")] == ["Plain.", "Plain."]
    assert ["response_format" in r.json for r in bot.model.requests] == [True, True, False, False]


@pytest.mark.parametrize(("text", "offered"), [("Pan to ３０", True), ("Face the door", False)])
def test_the_schema_allows_angles_only_when_the_message_has_a_number(bot, text, offered):
    bot.ask(text)
    assert ("turn_pan_tilt" in json.dumps(bot.model.last["response_format"])) is offered


def test_after_the_same_look_up_twice_the_schema_allows_only_an_answer(bot):
    bot.model.script(*(says(action("run_python", code)) for code in "122"), says("Two."))
    bot.ask("Go")
    schemas = [r.json["response_format"]["json_schema"]["schema"] for r in bot.model.requests]
    assert ["run_python" in json.dumps(schema) for schema in schemas] == [True, True, True, False]
    bot.model.script(*[says(action("gesture", "nod"))] * 2, says("Twice."))
    bot.ask("Nod twice, then look left")
    assert "look" in json.dumps(bot.model.last["response_format"])


def test_a_new_fact_leaves_the_tools_and_examples_cacheable(bot):
    bot.model.script(says(action("remember", "name: Mika")), says("Noted."))
    bot.ask("Keep my name")
    *fixed, _ = bot.model.requests[0].json["messages"]
    bot.ask("Who am I?")
    messages = bot.model.last["messages"]
    assert messages[: len(fixed)] == fixed and "name: Mika" in messages[len(fixed)]["content"]


def test_a_change_of_language_is_pointed_out_and_not_stored(bot):
    bot.ask("右を向いて")
    bot.model.script(says("Kubifuri."), says("Fine."))
    for text in ("Who are you?", "How are you?"):
        bot.ask(text)
    asked = [request.json["messages"][-1]["content"] for request in bot.model.requests]
    assert asked == ["Who are you?\n(Answer in English.)", "How are you?"]
    assert "Answer in" not in str(bot.contents())


def test_one_history_serves_both_modes(bot):
    bot.model.script(says(action("get_date_time", {})), says("Late."))
    bot.ask("Time?")
    bot.set(TOOL_CALLING="native")
    bot.model.script(calls("get_date_time"), says("Later."))
    bot.ask("And now?")
    assert [m["type"] for m in bot.export()] == ["human", "ai", "tool", "ai"] * 2
    assert "action_input" not in json.dumps(bot.export())


PIECES = [
    '{"action"',
    ":",
    ",",
    '"look"',
    '"Final Answer"',
    '"action_input"',
    "{",
    "}",
    "[",
    "]",
    '"',
    "null",
    "1",
    "```",
]


@given(
    st.lists(st.sampled_from(PIECES) | st.text(max_size=3), min_size=1)
    .map("".join)
    .filter(str.strip)
)
def test_any_text_gives_an_answer_a_call_or_our_own_error(text):
    look = {"name": "look", "parameters": {"properties": {"direction": {}}}}
    try:
        message = parse_action(text, [look])
    except ModelError as error:
        assert error.code == "model_no_answer"
    else:
        assert bool(message.text) != bool(message.tool_calls)


def test_an_answer_that_copies_an_example_is_asked_for_without_them(bot):
    bot.set(TOOL_CALLING="json")
    bot.model.script(says("The mayor of Exampleton is A. Sample."), says("I do not know."))
    assert bot.ask("Who is our mayor?") == "I do not know."
    assert "Exampleton" not in bot.model.last_prompt
