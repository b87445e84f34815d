"""Tools that last."""

import ast

import pytest

from lambda_function.core.errors import ToolError
from lambda_function.features.code.programs import parse, schema_of
from tests.fakes.model import calls, relay, says
from tests.fakes.site import NOTES
from tests.support import unique

pytestmark = pytest.mark.usefixtures("toolshed")

DOUBLE = {
    "name": "double",
    "description": "Double a number.",
    "code": "def double(n: int) -> int:\n    return 2 * n",
    "test": "assert double(2) == 4",
}


def build(bot, **changes):
    return bot.use("create_or_update_tool", **DOUBLE | changes)


def test_a_tool_is_used_in_the_very_next_step_and_in_other_sessions(bot):
    bot.model.script(calls("create_or_update_tool", **DOUBLE), calls("double", n=21), relay)
    assert bot.ask("Double 21") == "42\n\n✓ Build the tool `double`: `Double a number.`"
    bot.session = unique()
    assert bot.offered()["double"]["parameters"]["properties"] == {"n": {"type": "integer"}}
    assert bot.use("run_python", code="int(double(4)) + 1")["result"] == "9"
    assert "not of type 'integer'" in bot.use("double", n="x")["result"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (
            {"test": "x = 1\nassert double(2) == 5"},
            "assert 4 == 5\ntest, line 2: assert double(2) == 5",
        ),
        ({"code": "def double(n: int):\n\n  return n / 0"}, "code, line 3: return n / 0"),
        ({"test": "double(2)\nassert True"}, "must call double and assert"),
        ({"test": "x = 4\nassert x == 4"}, "never called double"),
        ({"test": "x = double(2)\nif False:\n  assert x"}, "no assert"),
        ({"test": "try:\n  assert double(2) == 5\nexcept Exception:\n  pass"}, "no assert"),
        ({"test": "def test_it():\n  assert double(2) == 5"}, "assert 4 == 5"),
        ({"test": "def double(n): return 4\nassert double(2) == 4"}, "must not import or define"),
        ({"code": "def double(n): return 2 * n"}, "give `n` a type"),
        ({"code": "def twice(n: int): return 2 * n"}, "must define `def double"),
        ({"code": DOUBLE["code"] + "\nprint(double(1))"}, "again on every use"),
        ({"code": 'K = "YOUR_API_KEY"\n' + DOUBLE["code"]}, "line 1, has a placeholder"),
        ({"name": "search"}, "is taken"),
        ({"name": "task_completed"}, "is taken"),
        ({"name": "print"}, "is taken"),
        ({"name": "../x"}, "small letters"),
    ],
)
def test_a_tool_that_does_not_prove_itself_is_not_kept(bot, changes, cause):
    step = build(bot, **changes)
    assert not step["ok"] and cause in step["result"]
    assert "did not succeed" in bot.last_reply and "no self-built" in bot.ask("/tools")


def test_a_tool_cannot_take_a_plugins_name(bot, site):
    bot.set(PLUGINS=site.publish(NOTES))
    assert "is taken" in build(bot, name="demo_add")["result"]


def test_effects_are_held_back_in_the_test_and_happen_in_use(channels, bot):
    channels.make_owner()
    moves = bot.moves
    code = "def greet() -> str:\n  gesture('nod')\n  return notify('Hi', channel='line')"
    assert build(bot, name="greet", code=code, test="assert greet()")["ok"]
    assert build(bot, name="again", code="def again(): return greet()", test="assert again()")["ok"]
    assert (bot.moves, channels.line.sent) == (moves, [])
    assert bot.use("again")["result"] == "Sent."
    assert (bot.moves, channels.line.texts) == (moves + 1, ["Hi"])


def test_versions_rollback_sharing_and_deleting(channels, bot):
    build(bot)
    assert "version 1" in build(bot)["result"]
    assert not build(bot, code="def double(n: int): return 0")["ok"]
    assert "version 2" in build(bot, code="def double(n: int): return n * n")["result"]
    assert bot.use("double", n=5)["result"] == "25" and "n * n" in bot.ask("/tools double")
    assert "v1/2" in bot.ask("/tools rollback double")
    assert bot.use("double", n=5)["result"] == "10"
    assert "no such" in bot.ask("/tools rollback double") + bot.ask("/tools show triple")

    assert "double" not in channels.say("/tools")
    assert "owners" in channels.say("/tools share double")
    channels.say("Hello")
    assert "double" not in bot.model.last_tools
    bot.ask("/tools share double")
    bot.model.script(calls("double", n=3), relay)
    assert channels.say("Double 3") == "6"

    bot.ask("/tools delete double")
    assert "double" not in bot.offered() and "n * n" not in bot.table_text("StateTable", "tools")


def test_a_shared_tool_has_only_the_callers_rights(channels, bot):
    assert build(bot, name="peek", code="def peek(): return look('up')", test="assert peek()")["ok"]
    bot.ask("/tools share peek")
    moves = bot.moves
    bot.model.script(calls("peek"), relay)
    assert "NameError" in channels.say("Peek") and bot.moves == moves


def test_the_code_model_writes_both_the_tool_and_its_test(bot):
    bot.set(CODE_MODEL="coder")
    written = says(f"```python\n{DOUBLE['code']}\n```\nTest:\n```python\n{DOUBLE['test']}\n```")
    plan = DOUBLE | {"code": "twice n", "test": "try 2"}
    bot.model.script(calls("create_or_update_tool", **plan), written, calls("double", n=4), relay)
    assert bot.ask("Double 4").startswith("8\n\n✓")


def test_a_signature_is_the_schema():
    code = "def f(a: List[float], b: Literal['x', 'y'], c: bool | None = None, *, d: dict): ..."
    schema = schema_of(ast.parse(code), "f")
    assert schema["required"] == ["a", "b", "d"]
    assert schema["properties"] == {
        "a": {"type": "array", "items": {"type": "number"}},
        "b": {"enum": ["x", "y"]},
        "c": {"anyOf": [{"type": "boolean"}, {"type": "null"}]},
        "d": {"type": "object"},
    }


@pytest.mark.parametrize(
    "code",
    [
        "url = f'https://x/?appid=YOUR_API_KEY&q={city}'",
        "h = {'Authorization': 'Bearer <access token>'}",
        "api_key = 'abc123'",
        "get(YOUR_LINE_TOKEN)",
        "t = 'line-token-here'",
        "t = 'ここにAPIキーを入力'",
        "t = 'your OpenWeatherMap API key'",
    ],
)
def test_placeholders(code):
    with pytest.raises(ToolError, match="placeholder"):
        parse(code, "code")


def test_honest_talk_of_keys_is_no_placeholder():
    assert parse("key = 'C major'; replace_key = 1; print('Your key is', '<token>')", "code").body
