"""llama.cpp's and Ollama's real servers, each with a tiny model and a front that steers it.

The servers are under test, not the model. So the front tells it when a tool must be called, and
gives the 429 that a proxy would, since neither server has a rate limit.
"""

import os
import re
import socket
import subprocess
import sys
from collections import deque
from contextlib import contextmanager

import requests

from kubifuri.model.files import cached_path
from tests.downloads import TINY_MODEL
from tests.fakes.server import FakeServer, Reply
from tests.support import eventually, program

CONTEXT_TOKENS = 4_096
END_OF_TURN = "2"  # The id of <|im_end|>.
# The model's own template has no place for tools.
JINJA_TEMPLATE = """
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
GO_TEMPLATE = """{{ if .Tools }}<|im_start|>system
Tools:{{ range .Tools }} {{ .Function.Name }}{{ end }}<|im_end|>
{{ end }}{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}{{ if .ToolCalls }}{{ range .ToolCalls -}}
{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
{{- end }}{{ end }}<|im_end|>
{{ end }}<|im_start|>assistant
"""


def make_tiny_model(folder):
    source, target = cached_path(TINY_MODEL), folder / "model.gguf"
    assert source.exists(), "Run `python -m tests.downloads` first."
    tool = [sys.executable, "-m", "gguf.scripts.gguf_new_metadata"]
    subprocess.run([*tool, source, target, "--chat-template", JINJA_TEMPLATE], check=True)
    return target


@contextmanager
def _running(command, log, announcement, env=None):
    """Gives the address that the server announces."""
    with (
        log.open("w") as output,
        subprocess.Popen(command, stdout=output, stderr=output, env=env) as process,
    ):
        try:
            yield eventually(lambda: re.search(announcement, log.read_text()), 120)[1]
        finally:
            process.terminate()


class Front(FakeServer):
    """Each step is a `Reply`, or the tool that must be called. With none, the model must speak."""

    def __init__(self, server_url):
        super().__init__()
        self.server_url, self.steps, self.replies = server_url, deque(), []

    def answer(self, request):
        body, is_chat = request.json if request.body else None, "chat" in request.path
        if is_chat:
            step = self.steps.popleft() if self.steps else ""
            if isinstance(step, Reply):
                return step
            tools = [tool for tool in body.get("tools", []) if tool["function"]["name"] == step]
            body |= self.to_call(tools[0], body) if step else self.to_speak
        url = self.server_url + request.path
        reply = requests.request(request.method, url, json=body, timeout=300)
        self.replies += [reply] * is_chat
        kind = {"Content-Type": reply.headers["Content-Type"]}
        return Reply(reply.content, reply.status_code, kind)


class LlamaCpp(Front):
    @staticmethod
    def serving(model, folder):
        code = f"from kubifuri.model import server as s; s.CONTEXT_TOKENS = {CONTEXT_TOKENS}"
        command = [sys.executable, "-uc", f"{code}; s.main({str(model)!r})"]
        return _running(command, folder / "log", r"Serving at (\S+)\n")

    @property
    def to_speak(self):
        return {"logit_bias": [["<", False], ["</", False]]}  # It cannot begin or end a call.

    def to_call(self, tool, body):
        return {
            "tools": [tool],
            "tool_choice": "required",
            "parallel_tool_calls": False,
            "messages": [*body["messages"], {"role": "assistant", "content": "<tool_call>"}],
            "logit_bias": {END_OF_TURN: 100},  # It stops as soon as the grammar lets it.
        }


class Ollama(Front):
    @staticmethod
    @contextmanager
    def serving(model, folder):
        ollama = program("ollama")
        with socket.create_server(("127.0.0.1", 0)) as free:
            host = f"127.0.0.1:{free.getsockname()[1]}"
        env = os.environ | {
            "HOME": str(folder),
            "OLLAMA_HOST": host,
            "OLLAMA_NO_CLOUD": "1",
            "OLLAMA_CONTEXT_LENGTH": str(CONTEXT_TOKENS),
        }
        (folder / "Modelfile").write_text(f'FROM {model}\nTEMPLATE """{GO_TEMPLATE}"""\n')
        with _running([ollama, "serve"], folder / "log", r"Listening on (\S+) ", env):
            subprocess.run([ollama, "create", "tiny"], cwd=folder, env=env, check=True)
            yield f"http://{host}"

    @property
    def to_speak(self):
        return _held_to({"type": "string", "minLength": 20, "maxLength": 40})

    def to_call(self, tool, body):
        """Ollama has no `tool_choice`. It finds a call in any JSON that has a call's form."""
        function = tool["function"]
        fields = {"name": {"const": function["name"]}, "arguments": function["parameters"]}
        return _held_to({"type": "object", "properties": fields, "required": [*fields]})


def _held_to(schema):
    held = {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
    return {"response_format": held, "temperature": 0}
