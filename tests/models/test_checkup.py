"""What `kubifuri doctor` finds out about a model."""

import base64
import io
import re

import pytest
from PIL import Image, ImageColor

from lambda_function.conversation.checkup import COLOURS
from tests.fakes.model import calls, fails, finds_the_locker, says
from tests.fakes.providers.hosted import Gemini
from tests.fakes.providers.local import Ollama


def found(bot, name="model"):
    checks = bot.http("POST", "/diagnostics", query={"skip": "search,robot"})["checks"]
    return next((each["status"], each["message"]) for each in checks if each["name"] == name)


def names_the_stripes(body):
    url = body["messages"][-1]["content"][1]["image_url"]["url"]
    png = base64.b64decode(url.partition(",")[2])
    image = Image.open(io.BytesIO(png))
    rows = [bytes(image.getpixel((0, y))).hex() for y in range(image.height)]
    by_code = {bytes(ImageColor.getrgb(name)).hex(): name for name in COLOURS}
    return says(", ".join(by_code[code].title() for code in dict.fromkeys(rows)))


@pytest.mark.parametrize(
    ("at_a_picture", "verdict"),
    [
        (names_the_stripes, "It sees pictures."),
        (says("Red, white and blue."), "It does not see pictures."),
        (fails(400, "This model does not support image input"), "It does not see pictures."),
        (fails(400, "The moon is in the wrong phase"), "is not known.*moon"),
    ],
)
def test_a_tool_round_trip_and_then_a_picture(bot, at_a_picture, verdict):
    bot.model.script(finds_the_locker, finds_the_locker, at_a_picture)
    status, message = found(bot)
    assert status == "ok" and "used its result" in message and re.search(verdict, message)


@pytest.mark.parametrize(
    ("steps", "fault"),
    [([says("It is 7.")], "did not call a tool"), ([calls("get_locker_number")], "did not use")],
)
def test_a_model_that_only_chats_is_a_fault(bot, steps, fault):
    bot.model.script(*steps, says("Hello."))
    status, message = found(bot)
    assert status == "fault" and fault in message and "TOOL_CALLING=json" in message


def test_the_fallback_is_tried_on_its_own_and_hides_no_fault(bot, start):
    other = start(Gemini, is_main=False)
    other.otherwise, bot.model.otherwise = finds_the_locker, fails(404)
    url = other.settings["OPENAI_BASE_URL"]
    bot.set(FALLBACK_MODEL=other.model, FALLBACK_BASE_URL=url, FALLBACK_API_KEY=other.key)
    assert (found(bot)[0], found(bot, "fallback")[0]) == ("fault", "ok")


def test_a_small_context_is_pointed_out(bot, start):
    server = start(Ollama)
    server.context_tokens, server.otherwise = 4_096, finds_the_locker
    assert re.search("only 4,096 tokens.*OLLAMA_CONTEXT_LENGTH", found(bot)[1])
