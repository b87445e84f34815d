"""The providers' conversation against llama.cpp's real server, with its own tool calling.

The server is under test, not the model, which is tiny. So a front tells the server when a tool
must be called, and gives the 429 that a proxy would, since llama.cpp has no rate limit.
"""

import json
import re
import subprocess
import sys
import time
from collections import deque
from pathlib import Path

import pytest
import requests
from huggingface_hub import try_to_load_from_cache

from tests.downloads import TINY_MODEL
from tests.fakes.server import FakeServer, Reply
from tests.support import entry, eventually
from workbench.model.convert import SOURCE_FILES, convert

pytestmark = pytest.mark.slow

SERVE = "from workbench.model import server as s; s.CONTEXT_TOKENS = 4096; s.main(sys.argv[1])"
# The model's own template has no place for tools.
TEMPLATE = """
{%- if tools %}{{ '<|im_start|>system\nTools:\n' }}
  {%- for tool in tools %}{{ tool.function.name + '\n' }}{% endfor %}{{ '<|im_end|>\n' }}
{%- endif %}
{%- for message in messages %}{{ '<|im_start|>' + message.role + '\n' + (message.content or '') }}
  {%- for call in message.tool_calls or [] %}
    {{- '<tool_call>\n{"name": "' + call.function.name + '", "arguments": ' }}
    {{- call.function.arguments | tojson }}{{ '}\n</tool_call>' }}
  {%- endfor %}{{ '<|im_end|>\n' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"""
END_OF_TURN = "2"  # The id of <|im_end|>.
SHELF = {"name": "shelf", "in": "query", "required": True, "schema": {"enum": ["top", "low"]}}
AWKWARD = {"type": "string", "pattern": "[a-z]+", "maxLength": 65_535}
PATHS = {
    "/count": {"get": {"operationId": "count", "parameters": [SHELF]}},
    "/weigh": {"get": {"operationId": "weigh", "parameters": [SHELF]}},
    "/find": {
        "get": {"operationId": "find", "parameters": [SHELF | {"name": "q", "schema": AWKWARD}]}
    },
}


class Front(FakeServer):
    """Each step is a `Reply`, or the tool that must be called. With none, the model must speak."""

    def __init__(self, server_url):
        super().__init__()
        self.server_url, self.steps, self.replies = server_url, deque(), []

    def answer(self, request):
        body, step = request.json, self.steps.popleft() if self.steps else ""
        if isinstance(step, Reply):
            return step
        if step:
            tools = [tool for tool in body["tools"] if tool["function"]["name"] == step]
            body |= {"tools": tools, "tool_choice": "required", "parallel_tool_calls": False}
            body["messages"] += [{"role": "assistant", "content": "<tool_call>"}]  # Its first word.
            body["logit_bias"] = {END_OF_TURN: 100}  # It stops as soon as the grammar lets it.
        else:
            body["logit_bias"] = [["<", False]]  # It cannot begin a call.
        reply = requests.post(self.server_url + request.path, json=body, timeout=300)
        self.replies.append(reply)
        kind = {"Content-Type": reply.headers["Content-Type"]}
        return Reply(reply.content, reply.status_code, kind)


@pytest.fixture(scope="module")
def server_url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llama")
    for name in SOURCE_FILES:
        cached = try_to_load_from_cache(TINY_MODEL, name)
        assert cached, "Run `python -m tests.downloads` first."
        (folder / name).symlink_to(cached)
    (folder / "tokenizer_config.json").unlink()
    (folder / "tokenizer_config.json").write_text(json.dumps({"chat_template": TEMPLATE}))
    convert(folder, folder / "model.gguf")
    command = [sys.executable, "-uc", f"import sys; {SERVE}", folder / "model.gguf"]
    with (
        Path(log := folder / "log").open("w") as output,
        subprocess.Popen(command, stdout=output, stderr=output) as process,
    ):
        try:
            yield eventually(lambda: re.search(r"Serving at (\S+)\n", log.read_text()), 120)[1]
        finally:
            process.kill()


@pytest.fixture
def front(bot, site, server_url):
    with Front(server_url) as front:
        bot.set(OPENAI_BASE_URL=f"{front.url}/v1", OPENAI_API_KEY="", MODEL="tiny")
        bot.set(PLUGINS=site.publish(PATHS), TURN_SECONDS=600, MAX_REPLY_TOKENS=60)
        yield front


def test_tools_a_second_turn_and_a_stream(bot, site, front):
    front.steps += ["demo_count", "demo_weigh"]
    first = bot.chat("Count the books on a shelf, and weigh them.")
    assert first.status == 200, first.body
    assert [call.path for call in site.calls] == ["/api/count", "/api/weigh"]
    assert all(step["ok"] for step in first["steps"]) and first["reply"]

    assert bot.ask("Thank you.")
    front.steps += ["demo_weigh"]
    streamed, shown = bot.watch("Weigh the other shelf.")
    assert [(step["tool"], step["ok"]) for step in streamed["steps"]] == [("demo_weigh", True)]
    assert len(shown) > 1 and streamed["reply"].startswith(shown[-1])
    totals = [re.findall(r'"total_tokens":(\d+)', reply.text)[-1] for reply in front.replies[-2:]]
    assert streamed["usage"]["total_tokens"] == sum(map(int, totals))
    assert {reply.status_code for reply in front.replies} == {200}


def test_a_chat_that_has_outgrown_the_context_goes_on(bot, front):
    bot.append([entry(("human", "ai")[n % 2], f"{n:02} " * 200) for n in range(40)])
    assert bot.ask("Say hello.") and bot.ask("Say it again.")
    assert "exceed_context_size_error" in front.replies[0].text


def test_a_429_is_waited_out(bot, front):
    front.steps.append(Reply(b"Too Many Requests", 429, {"Retry-After": "2"}))
    started = time.monotonic()
    assert bot.ask("Say hello.")
    assert time.monotonic() - started >= 2 and len(front.requests) == 2
