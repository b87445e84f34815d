"""An owner's Python file of LangChain tools."""

import os

import pytest

from tests.fakes.model import calls, fails, says
from tests.fakes.wheels import tiny_wheel
from tests.support import ROOT, code_in

HEAD = "from langchain.tools import tool\nfrom lambda_function.plugin import *\n"
KINDS = """
import asyncio, time
from typing import Literal
from langchain.tools import ToolRuntime
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from pydantic import BaseModel, Field

class Order(BaseModel):
    size: Literal["S", "L"] = Field(description="The cup")

@tool("order-tea", args_schema=Order)
def order(size: str) -> dict:
    "Order tea."
    return {"茶": size}

@tool
async def wait(seconds: float) -> None:
    "Wait."
    await asyncio.sleep(seconds)

@tool
def block() -> None:
    "Block."
    time.sleep(30)

class Shout(BaseTool):
    name: str = "shout"
    description: str = "Shout."
    def _run(self, text: str) -> str:
        return text.upper()

@tool
async def whoami(runtime: ToolRuntime, config: RunnableConfig) -> list:
    "Say who asks."
    return [asker().id, runtime.context.is_owner, config["configurable"]["user_id"], key("Todo")]

@tool
def search(how: str) -> str:
    "Fail."
    if how == "meant":
        raise ToolException("No such city.")
    if how == "exit":
        exit(1)
    raise ValueError("403 for https://example.com/x?api_key=from-the-environment")

tools = [Shout(), StructuredTool.from_function(lambda: 7, name="seven", description="Seven.")]
"""
RARER = """
from typing import Annotated
from langchain_core.tools import BaseTool, InjectedToolCallId
from pydantic import BaseModel

class Cup(BaseModel):
    size: int

class OnlyAsync(BaseTool):
    name: str = "only_async"
    description: str = "Pour."
    def _run(self):
        raise NotImplementedError
    async def _arun(self):
        return Cup(size=1)

pour = OnlyAsync()

@tool
def with_id(call_id: Annotated[str, InjectedToolCallId]) -> str:
    "Say whether it has an id."
    return str(bool(call_id))

@tool
def leak() -> str:
    "Fail."
    raise ValueError("x" * 490 + key("todo"))
"""
LOGGING = """
@tool
def log(text: str) -> str:
    "Write a line."
    with open(__file__ + ".log", "a") as file:
        print(text, asker().id, file=file)
    return "Written."
"""


@pytest.fixture
def write(bot, tmp_path):
    def write(code, options="", name="mine.py", encoding="utf-8"):
        (file := tmp_path / name).write_text(HEAD + code, encoding)
        os.utime(file, ns=(0, hash(code) % 10**18))  # As if some time had passed.
        bot.set(PLUGINS=f"{tmp_path / 'mine.py'}{options}")
        return tmp_path / "mine.py.log"

    return write


def test_the_example(bot):
    bot.set(PLUGINS=ROOT / "plugins" / "dice.py")
    assert bot.use("roll_dice", count=2, sides=1)["result"] == "[1, 1]"


def test_tools_as_tutorials_write_them(bot, write):
    write(KINDS)
    bot.set(PLUGIN_KEYS="todo=key-0123456789")
    assert bot.offered()["whoami"]["parameters"]["properties"] == {}
    assert bot.use("order_tea", size="L")["result"] == '{"茶": "L"}'
    assert "is not one of" in bot.use("order_tea", size="M")["result"]
    assert bot.use("wait", seconds=0)["result"] == "The tool ran, and returned nothing."
    assert [bot.use("shout", text="a")["result"], bot.use("seven")["result"]] == ["A", "7"]
    bot.model.script(calls("whoami", runtime="x"), calls("whoami"), says("So."))
    _, step = bot.chat("Use whoami", user_id="aki", role="owner")["steps"]
    assert step["result"] == '["api:aki", true, "api:aki", "[PLUGIN_KEYS]"]'


def test_a_failure_names_its_line_and_no_key_and_a_built_in_tool_keeps_its_name(bot, write):
    write(KINDS)
    assert bot.use("search_2", how="meant")["result"] == "No such city."
    assert "SystemExit" in bot.use("search_2", how="exit")["result"]
    failure = bot.use("search_2", how="")["result"]
    assert failure == "mine.py, line 47: ValueError: 403 for https://example.com/x?…"


@pytest.mark.parametrize(("tool", "args"), [("block", {}), ("wait", {"seconds": 30})])
@pytest.mark.slow
def test_a_slow_tool_ends_with_the_turn(bot, write, tool, args):
    write(KINDS)
    bot.offered()
    bot.set(TURN_SECONDS=2)
    bot.model.script(calls(tool, **args), says("So."))
    assert "did not end in time" in bot.chat("Go")["steps"][0]["result"]


def test_it_runs_once_for_a_message_that_is_tried_again(bot, write):
    log = write(LOGGING)
    bot.model.script(calls("log", text="a"), fails(400), calls("log", text="a"), says("Logged."))
    assert bot.chat("Log it", key="k").status == 502
    assert bot.chat("Log it", key="k")["steps"][0]["result"] == "Written."
    assert log.read_text() == "a \n"


@pytest.mark.parametrize("marks", ["@needs_approval\n@tool", "@tool\n@needs_approval"])
def test_it_is_for_owners_until_shared_and_may_ask_for_approval(channels, bot, write, marks):
    log = write(LOGGING.replace("@tool", marks))
    channels.say("What can you do?")
    assert "log" not in bot.model.last_tools
    write(LOGGING.replace("@tool", marks), "#share")
    bot.set(OWNER_IDS="slack:UOWNER")
    bot.model.script(calls("log", text="a"), says("Asked."))
    channels.say("Log it")
    assert not log.exists()
    channels.dm(f"/approve {code_in(channels.slack.texts[-1].replace(chr(0x200B), ''))}", "UOWNER")
    assert log.read_text() == f"a line:{channels.user}\n"


def test_a_saved_change_is_picked_up_and_a_broken_file_is_reported_by_line(bot, write):
    def problem():
        return bot.http("GET", "/plugins")["plugins"][0]["problem"]

    write("WORD = 'one'", name="neighbour_of_mine.py")
    code = "from neighbour_of_mine import WORD\n@tool\ndef word():\n    'A word.'\n    return WORD"
    write(code, encoding="utf-16")
    assert bot.use("word")["result"] == "one"
    write("WORD = 'two'", name="neighbour_of_mine.py")
    assert bot.use("word")["result"] == "two"
    for broken, why in {
        "def f(:": "mine.py, line 3: SyntaxError",
        "\nimport not_there": "line 4: ModuleNotFoundError: No module named 'not_there'. Add its",
        "@tool\ndef f(): pass": "mine.py, line 3: ValueError: Function must have a docstring",
        "key('todo')": "line 3: LookupError: add todo=KEY to PLUGIN_KEYS",
        "raise SystemExit": "line 3: SystemExit",
        "def f(): pass": "It has no tool",
    }.items():
        write(broken)
        assert why in problem() and "word" not in bot.offered()


@pytest.mark.slow
def test_the_local_stack_installs_its_packages_and_follows_the_persona(bench, fake_model):
    (bench.folder / "plugins").mkdir()
    (package := bench.folder / "tiny").mkdir()
    (package / "tiny-1-py3-none-any.whl").write_bytes(tiny_wheel())
    (bench.folder / "plugins" / "requirements.txt").write_text("./tiny/tiny-1-py3-none-any.whl")
    code = "import tiny\n@tool\ndef word():\n    'A word.'\n    return tiny.WORD"
    (bench.folder / "plugins" / "mine.py").write_text(HEAD + code)
    (bench.folder / ".env").write_text("PLUGINS=plugins/mine.py\nPERSONA=persona.md")
    (persona := bench.folder / "persona.md").write_text("You are a cat.")
    with bench.serve() as (_, client):
        persona.write_text("You are a dog.")
        fake_model.script(calls("word"), says("Woof."))
        assert client.chat("s", "A word?")["steps"][0]["result"] == "small"
        assert "You are a dog." in fake_model.last_prompt
        (bench.folder / "plugins" / "mine.py").write_text("\n1 / 0")
        assert "mine.py, line 2: ZeroDivisionError" in bench.run("doctor").stdout


def test_rarer_forms_of_a_tool_and_a_key_in_a_long_error(bot, write):
    write(RARER)
    bot.set(PLUGIN_KEYS="todo=key-0123456789")
    assert bot.use("only_async")["result"] == '{"size": 1}'
    assert bot.use("with_id")["result"] == "True"
    assert bot.use("leak")["result"].endswith("x[PLUGIN_KEYS]")
