"""`run_python`, and the sandbox's only way out."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from lambda_function.features.code import sandbox
from tests.fakes import model
from tests.fakes.model import calls, relay, says
from tests.fakes.server import Reply
from tests.fakes.site import NOTES
from tests.support import code_in


@pytest.mark.parametrize(
    ("code", "result"),
    [
        ("print('猫'); 2 ** 100", "猫\n1267650600228229401496703205376"),
        ("```python\r\nx = [1,\r\n 2]\r\n(x +\r\n x)\r\n```", "[1, 2, 1, 2]"),
        ("math.gcd(4, 6)", "2"),
        ("x = 1", "It ran, and printed nothing."),
    ],
)
def test_the_result_is_what_was_printed_and_the_last_expression(bot, code, result):
    assert bot.use("run_python", code=code)["result"] == result


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("while True: pass", "Code may compute for"),
        ("while True:\n try:\n  while True: pass\n except BaseException: pass", "may compute"),
        ("import time\nwhile True: time.sleep(0.1)", "sleep for"),
        ("x = 'a' * 10**10", "Code may use 128 MB"),
        ("x = []\nwhile True: x.append('a' * 10**6 + str(len(x)))", "Code may use 128 MB"),
        ("x = [1]\nfor _ in range(60): x = [x, x]\nx", "Code may"),
        ("x = [1]\nfor _ in range(60): x = [x, x]\nsearch(x)", "must fit JSON"),
        ("def f(): return f()\nf()", "nested 500 deep"),
        ("while True: print('x' * 100)", "printed over"),
        ("import os\nos.environ['OPENAI_API_KEY']", "no files, environment or network"),
        ("open('/etc/passwd').read()", "no files, environment or network"),
        ("import socket", "The sandbox has only"),
        ("print('before')\n1 / 0", "line 2: 1 / 0\nIt had printed:\nbefore"),
        ("def f(:", "SyntaxError"),
        ("(" * 10_000, "SyntaxError"),
        ("x = 1\n" * 5_000, "longer than 20,000"),
    ],
    ids=lambda value: value[:25],
)
@pytest.mark.slow
def test_runaway_code_gets_a_clear_error_and_the_next_turn_works(bot, monkeypatch, code, cause):
    monkeypatch.setattr(sandbox, "COMPUTE_SECONDS", 1)
    monkeypatch.setattr(sandbox, "SLEEP_SECONDS", 0.3)
    step = bot.use("run_python", code=code)
    assert not step["ok"] and cause in step["result"] and model.KEY not in step["result"]
    assert bot.use("run_python", code="6 * 7")["result"] == "42"


def test_every_module_that_the_model_is_told_of_exists(bot):
    assert bot.use("run_python", code=f"import {sandbox.MODULES}")["ok"]


def test_an_owners_code_calls_tools_and_each_call_is_a_step(bot):
    code = (
        "look('left')\ntry:\n look('sideways')\nexcept RuntimeError:\n print(get_weather('Paris'))"
    )
    bot.model.script(calls("run_python", code=code), relay)
    result = bot.chat("Go")
    assert [(step["tool"], step["ok"]) for step in result["steps"]] == [
        ("look", True),
        ("look", False),
        ("get_weather", True),
        ("run_python", True),
    ]
    assert bot.pose[0] == 90 and "48.9°C" in result["reply"]


def test_a_member_gets_sums_and_no_way_out(channels, bot):
    bot.model.script(calls("run_python", code="print(6 * 7)\nget_weather('Paris')"), relay)
    reply = channels.say("Sum")
    assert "42" in reply and "NameError" in reply
    assert "create_or_update_tool" not in bot.model.last_tools


def test_code_keeps_to_budgets_and_to_a_number_of_calls(bot):
    bot.set(OWNER_DAILY_SEARCHES=0)
    assert "allowance" in bot.use("run_python", code="search('x')")["result"]
    assert bot.serpapi.requests == []
    assert "30 times" in bot.use("run_python", code="while True: get_date_time()")["result"]


def test_a_write_from_code_waits_for_approval(bot, site):
    bot.set(PLUGINS=site.publish(NOTES))
    assert not bot.use("run_python", code="demo_add(body={'text': 'a'})")["ok"]
    assert site.calls == []
    bot.ask(f"/approve {code_in(bot.last_reply)}")
    assert [call.json for call in site.calls] == [{"text": "a"}]


def test_http_get_reaches_only_the_allowed_hosts(bot, site):
    site.pages |= {"/n": {"n": 7}, "/away": Reply(status=302, headers={"Location": bot.model.url})}
    code = f"import json\njson.loads(http_get('{site.url}/n'))['n']"
    assert "NameError" in bot.use("run_python", code=code)["result"]
    bot.set(ALLOWED_HOSTS=site.host)
    assert bot.use("run_python", code=code)["result"] == "7"
    for url in (bot.serpapi.url, f"{site.url}/away"):
        assert "ALLOWED_HOSTS" in bot.use("run_python", code=f"http_get('{url}')")["result"]
    assert bot.serpapi.requests == []


def test_the_code_model_writes_what_runs_and_sees_its_last_error(bot):
    bot.set(CODE_MODEL="coder")
    plan = calls("run_python", code="six times seven")
    bot.model.script(plan, says("```python\n6 * x\n```"), plan, says("So:\n```\n6 * 7\n```"), relay)
    result = bot.chat("Multiply")
    assert result["reply"] == "42" and result["steps"][1]["args"] == {"code": "6 * 7\n"}
    asked = [request.json for request in bot.model.requests]
    assert [body["model"] == "coder" for body in asked] == [False, True, False, True, False]
    assert "NameError" in asked[3]["messages"][-1]["content"]
    assert result["usage"]["model_calls"] == 5


def test_code_has_the_askers_time_and_its_errors_quote_what_was_written(bot):
    code = "from datetime import datetime\ndatetime.now().isoformat()"
    shown = datetime.fromisoformat(bot.use("run_python", code=code)["result"])
    assert abs(datetime.now(ZoneInfo("Asia/Tokyo")).replace(tzinfo=None) - shown).seconds < 600
    assert "total_value = 1 / 0" in bot.use("run_python", code="total_value = 1 / 0")["result"]
