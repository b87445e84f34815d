"""What only shows from outside the process: its output, its imports and its files."""

import json
import os
import subprocess
import sys
import threading

import pytest

from tests.fakes import model, serpapi
from tests.fakes.aws_proxy import operation
from tests.fakes.model import calls, says
from tests.fakes.server import HANG_UP, Reply
from tests.support import ROOT, TOKEN

SCRIPT = """
import json, sys
from lambda_function import handler
responses = [handler(event, None) for event in json.loads(sys.argv[1])]
print(json.dumps({"responses": responses, "modules": list(sys.modules)}))
"""


def run(events, prelude="", **settings):
    command = [sys.executable, "-B", "-c", prelude + SCRIPT, json.dumps(events)]
    done = subprocess.run(
        command, env=os.environ | settings, capture_output=True, text=True, cwd=ROOT
    )
    assert (done.returncode, done.stderr) == (0, "")
    *logs, last = map(json.loads, done.stdout.splitlines())
    return logs, last


@pytest.mark.slow
def test_logs_are_json_with_metrics_and_without_messages_or_keys(bot):
    bot.serpapi.reply = HANG_UP
    bot.model.script(calls("search", query="pineapple"), says("mango"), model.fails(401, model.KEY))
    logs, last = run([{"session_id": bot.session, "prompt": "papaya"}] * 2)
    assert [response["statusCode"] for response in last["responses"]] == [200, 502]
    for private in ("papaya", "pineapple", "mango", model.KEY, serpapi.KEY, TOKEN):
        assert private not in json.dumps(logs)
    metrics = {
        name: line[name][0]
        for line in reversed(logs)
        if "_aws" in line
        for name in line
        if name[0].isupper()
    }
    assert metrics.pop("Latency") > 0
    assert metrics == {"InputTokens": 200, "OutputTokens": 20, "ToolErrors": 1, "Errors": 1}
    assert "model_bad_key" in [line.get("code") for line in logs]


def test_no_key_reaches_a_reply_a_prompt_or_the_history(bot):
    keys = f"{model.KEY} {serpapi.KEY} {TOKEN}"
    bot.serpapi.reply = Reply({"organic_results": [{"snippet": keys}]})
    bot.model.script(calls("search", query="q"), says(keys))
    seen = json.dumps(bot.chat(f"My keys: {keys}").body) + bot.model.last_prompt
    bot.set(OPENAI_API_KEY="sk-wrong-0123456789")
    seen += json.dumps(bot.chat("hi").body) + json.dumps(bot.export())
    assert "[SERPAPI_API_KEY]" in seen
    assert not [key for key in [*keys.split(), "sk-wrong"] if key in seen]


def test_a_reflex_does_not_import_the_agent(bot):
    _, last = run([{"session_id": bot.session, "prompt": "look left"}])
    assert last["responses"][0]["body"].startswith("I'm looking")
    assert not {"langchain_core", "openai", "markdown_it"} & set(last["modules"])


@pytest.mark.slow
def test_a_feature_that_is_not_set_up_costs_a_turn_no_import_and_no_call(bot, proxy):
    _, last = run(
        [{"session_id": bot.session, "prompt": "hi"}] * 2, ROBOT_NAME="", SERPAPI_API_KEY=""
    )
    off = ("search", "wolfram", "camera", "plugins", "robot_tools")
    assert not {"hassil", *(f"lambda_function.features.{n}.feature" for n in off)} & {
        *last["modules"]
    }
    sent = [operation(each) for each in proxy.requests if b"running#" not in each.body]
    warm = sent[sent.index("TransactWriteItems") + 1 :]
    assert sorted(warm) == [
        "BatchGetItem",
        *["Query"] * 2,
        "TransactWriteItems",
        *["UpdateItem"] * 3,
    ]


def test_the_facts_and_the_tools_are_read_at_the_same_time(bot, proxy):
    both = threading.Barrier(2)

    def meet(request, forward):
        if operation(request) == "Query":
            both.wait(4)

    proxy.interfere = meet
    assert bot.ask("Hello") == "Re: Hello" and not both.broken


GUARD = """
import os, sys
def guard(event, args):
    writes = event == "open" and isinstance(args[0], str) and args[2] & (os.O_WRONLY | os.O_RDWR)
    far = event == "socket.getaddrinfo" and args[0] != "127.0.0.1"
    if (writes and args[0] != os.devnull) or event == "os.mkdir" or far:
        print(event, args[0], file=sys.stderr)
        raise PermissionError(args[0])
sys.addaudithook(guard)
"""


@pytest.mark.slow
def test_a_turn_writes_no_file_and_downloads_no_tokenizer(bot):
    bot.model.script(calls("search", query="q"), calls("look", direction="up"), says("Done."))
    _, last = run([{"session_id": bot.session, "prompt": "hi"}], GUARD)
    assert last["responses"] == [{"statusCode": 200, "body": "Done."}]


RESTORE = """
import json, random, sys, snapshot_restore_py as runtime
import lambda_function
def no_connection(event, args):
    assert primed or event != "socket.connect"
primed = False
sys.addaudithook(no_connection)
for hook, *_ in runtime.get_before_snapshot():
    hook()
primed, state = "langgraph" in sys.modules, random.getstate()
for hook, *_ in runtime.get_after_restore():
    hook()
assert primed and random.getstate() != state
"""


@pytest.mark.slow
def test_a_snapshot_is_primed_with_no_connection_and_a_copy_has_its_own_random_numbers(bot):
    event = {"session_id": bot.session, "prompt": "hi"}
    _, last = run([event], RESTORE, AWS_LAMBDA_INITIALIZATION_TYPE="snap-start")
    assert last["responses"] == [{"statusCode": 200, "body": "Re: hi"}]


@pytest.mark.slow
def test_tools_and_library_names_that_are_not_used_are_not_imported(bot):
    _, last = run([{"session_id": bot.session, "prompt": "hi"}])
    unused = {"pydantic_monty", "serpapi", "jsonschema", "cronsim", "snowballstemmer"}
    unused |= {"openai.types.batch", "langchain_openai.llms", "langsmith.types.sandbox_response"}
    unused |= {"langchain.agents.middleware.shell_tool", "openai.types.responses.response"}
    assert sorted(unused & set(last["modules"])) == []


AT_ONCE = """
from concurrent.futures import ThreadPoolExecutor
from aws_lambda_powertools.metrics import EphemeralMetrics
from lambda_function import handler
EphemeralMetrics.flush_metrics = lambda _: None  # Threads would mix their lines.
events = [{"session_id": f"SESSION-{n}", "prompt": "hi"} for n in range(12)]
with ThreadPoolExecutor(12) as pool:
    assert [response["body"] for response in pool.map(handler, events)] == ["Re: hi"] * 12
"""


@pytest.mark.slow
def test_a_cold_process_takes_many_turns_at_once(bot):
    run([], AT_ONCE.replace("SESSION", bot.session))
    assert len(bot.model.requests) == 12


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "has_agent"), [("turns", True), ("webhooks", False)])
def test_a_warming_call_loads_what_its_function_needs_and_changes_nothing(
    bot, proxy, kind, has_agent
):
    assert f'{{"kubifuri_warm": "{kind}"}}' in (ROOT / "template.yaml").read_text()
    _, last = run([{"kubifuri_warm": kind}] * 2)
    assert ("langgraph" in last["modules"]) == has_agent and not bot.model.requests
    assert {*map(operation, proxy.requests)} <= {"GetSecretValue", "DescribeTable", "GetItem"}
