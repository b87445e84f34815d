"""What a model or its provider sends: actions, thoughts, code and errors."""

import ast
import json

import httpx2
import openai
from hypothesis import example, given
from hypothesis import strategies as st
from langchain_core.messages import HumanMessage

from lambda_function.app import parse_settings
from lambda_function.conversation.small_model.text_calls import (
    FINAL,
    parse_action,
    parse_short_action,
)
from lambda_function.core.errors import ToolError
from lambda_function.core.text import from_json
from lambda_function.features.code import programs
from lambda_function.models import provider_errors
from lambda_function.models.profiles import Endpoint
from lambda_function.models.provider_errors import ModelError
from lambda_function.models.reasoning import without_thinking
from tests.parsers.inputs import ODD, damaged, edited, joined, runs

LOOK = {"name": "look", "parameters": {"properties": {"direction": {}}}}
ACTIONS = [
    {"action": "look", "action_input": {"direction": "left", "degrees": 20}},
    {"action": FINAL, "action_input": "Hello.", "thought": "Greet."},
    {"name": "look", "arguments": '{"direction": "left"}'},
    {"action": "look", "direction": "left"},
]
WORDS = joined(*ODD, "猫", "word", "action", "action_input", "\\n")
KEY, SAID = "k3y-of-the-owner", "my secret diagnosis"
SETTINGS = parse_settings({"OPENAI_API_KEY": KEY})
ERRORS = [
    {"error": {"message": f"Bad key {KEY} for '{SAID}'. Retry in 2s", "type": "x", "code": 429}},
    [{"error": {"code": "c", "message": "m", "metadata": {"raw": f"{KEY} {SAID}"}}}],
    {"detail": [{"loc": ["body"], "input": SAID}]},
]


def is_usable(parse):
    """Whether the outcome is our error, or else an answer or one call that can be stored."""
    try:
        message = parse()
    except ModelError:
        return True
    stored = json.dumps([message.text, message.tool_calls], allow_nan=False, ensure_ascii=False)
    return from_json(stored.encode(), "It") and not (message.text and message.tool_calls)


@runs(0.75)
@given(edited(*map(json.dumps, ACTIONS)) | damaged(*ACTIONS).map(json.dumps))
@example(r'{"action": "Final Answer", "action_input": "\ud800"}')
def test_a_damaged_action_is_an_answer_a_call_or_our_error(text):
    assert is_usable(lambda: parse_action(text, [LOOK]))


@runs(0.25)
@given(edited('Sure: {"look": {"direction": "left", "degrees": 20}}'))
def test_a_damaged_short_action_is_an_answer_a_call_or_our_error(text):
    assert is_usable(lambda: parse_short_action(text, {"look": {}}))


@runs(0.25)
@given(WORDS.filter(str.strip), st.sampled_from(["{}", "```json\n{}\n```", "Well {{so}}: {} Bye."]))
def test_an_answer_and_an_argument_come_out_as_the_model_wrote_them(words, frame):
    def parsed(action, value):
        text = frame.format(json.dumps({"action": action, "action_input": value}))
        return parse_action(text, [LOOK])

    assert parsed(FINAL, words).text == words.strip()
    assert parsed("look", {"direction": words}).tool_calls[0]["args"] == {"direction": words}


@runs(0.25)
@given(WORDS, WORDS, st.sampled_from(["<think>{}</think>", "\n<THOUGHT>\n{}\n</thought>\n", ""]))
def test_a_thought_is_dropped_and_the_answer_stays_whole(thought, answer, frame):
    assert without_thinking(frame.format(thought) + answer) == answer.strip()


@runs(0.3)
@given(
    damaged(*ERRORS),
    st.sampled_from([400, 401, 404, 429, 500]),
    edited("2.5", "Wed, 21 Oct 2026 07:28:00 GMT").filter(str.isascii),
)
def test_any_refusal_is_our_error_with_no_key_and_nothing_that_was_said(body, status, wait):
    request = httpx2.Request("POST", "http://127.0.0.1")
    response = httpx2.Response(status, headers={"retry-after": wait}, request=request)
    raised = openai.APIStatusError("failed", response=response, body=body)
    endpoint = Endpoint("fuzzed", "http://127.0.0.1")
    error = provider_errors.read_failure(raised, endpoint, [HumanMessage(SAID)], SETTINGS)
    assert KEY not in error.detail and SAID not in error.detail
    assert len(error.detail.encode().decode()) <= provider_errors.MAX_CHARACTERS
    assert error.code.startswith("model_") and 0 <= error.retry_after_seconds < float("inf")


@runs(0.5)
@given(joined(*"x 1 + ( ) , ; = '猫' # \\ [ ] * : yield".split(), "\n", "\r", "\f", " ", most=8))
def test_code_that_we_accept_is_still_python_once_its_value_is_kept(code):
    try:
        program = programs.script(code := programs.tidy(code))
    except ToolError:
        return
    assert len(ast.parse(program.parts[-1][1]).body) == len(ast.parse(code).body)


@runs(0.3)
@given(
    edited(
        "def f(a: int | None, b: list[Literal['x', 2]] = [], *, c: Optional[str] = ''): return a",
        extra=["()", "...", "Union", "dict", "1e999", "b''", "None"],
    ),
    edited("x = f(1)\nassert (x ==\n 1), '猫'; y = 2\nif x: assert x # Fine."),
)
def test_a_built_tool_is_refused_or_has_a_schema_and_a_test_that_is_python(code, test):
    try:
        schema = programs.schema_of(programs.parse(programs.tidy(code), "code"), "f")
        assert {*schema["required"]} <= from_json(json.dumps(schema), "It")["properties"].keys()
    except ToolError:
        pass
    try:
        program = programs.trial("f", "", programs.tidy(test))
    except ToolError:
        return
    assert "_held" in ast.unparse(ast.parse(dict(program.parts)["test"]))
