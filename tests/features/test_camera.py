"""Photos from the simulated robot's camera: who gets them, where they go, and that they go."""

import base64
import io
import json
import time
from urllib.parse import parse_qsl, urlsplit

import pytest
from PIL import Image

from device.protocol import Report, Status, report_topic
from kubifuri.stack.head import ask_simulator
from lambda_function import handler
from lambda_function.core.text import digest
from tests.fakes import line, model, slack
from tests.fakes.model import calls, completes, says
from tests.fakes.server import Reply
from tests.features.test_reminders import schedules
from tests.support import eventually, http_event, unique

SNAP = calls("take_photo", question="What is there?")
BLIND = Reply({"error": {"message": "This model does not support image input."}}, 400)


def shown_to(request):
    blocks = [
        b for m in request["messages"] if isinstance(m["content"], list) for b in m["content"]
    ]
    urls = [block["image_url"]["url"] for block in blocks if "image_url" in block]
    return [base64.b64decode(url.partition(",")[2]) for url in urls]


def is_mostly_sky(jpeg):
    """The window on its left is blue, and the bookshelf on its right is not."""
    image = Image.open(io.BytesIO(jpeg)).resize((40, 30))
    pixels = [image.getpixel((x, y)) for x in range(40) for y in range(30)]
    return sum(blue > 220 and red < 150 for red, _, blue in pixels) > 100


def photos_in_transit(bot):
    return '"photo"' in bot.table_text("RobotTable", report_topic("tester"))


def test_left_and_right_differ_reach_the_model_and_the_caller_and_go_with_an_erase(bot):
    left, right = (calls("turn_pan_tilt", pan=pan, tilt=0) for pan in (90, -90))
    bot.model.script(left, SNAP, right, SNAP, says("A window, and books."))
    result = bot.chat("Look both ways and tell me what you can see")
    photos = [base64.b64decode(each["base64"]) for each in result["photos"]]
    assert [is_mostly_sky(each) for each in photos] == [True, False]
    assert shown_to(bot.model.last) == photos
    assert len(bot.pictures()) == 2 and not photos_in_transit(bot)

    bot.ask("And now?")
    assert shown_to(bot.model.last) == []  # An old photo must not pass for the present.
    bot.http("DELETE", bot.path())
    assert bot.pictures() == []


def test_an_erase_removes_a_photo_that_came_after_its_turn_had_died(bot):
    late = f"photo-{digest(bot.session)[:16]}-1"
    report = Report(id=late, status=Status.DONE, pan=0, tilt=0, clock=time.time(), photo="AAAA")
    bot.aws.cloud.client("iot-data").publish(topic=report_topic("tester"), payload=report.encode())
    eventually(lambda: photos_in_transit(bot))
    bot.http("DELETE", bot.path())
    assert not photos_in_transit(bot)


def test_a_repeated_request_gets_the_same_photo_and_takes_no_other(bot):
    bot.model.script(SNAP, says("A table."))
    assert bot.chat("See?", key="k")["photos"] == bot.chat("See?", key="k")["photos"]
    assert len(bot.pictures()) == 1


def test_slack_gets_it_once_even_if_its_answer_is_lost(channels):
    channels.make_owner()
    channels.bot.model.script(SNAP, says("A table."))
    channels.slack.hooks["files.completeUploadExternal"] = lambda _: Reply(b"", 503)
    assert channels.dm("What do you see?", "UOWNER").endswith("A table.\n\n✓ Take a photo")
    assert channels.slack.photos == [("DUOWNER", *shown_to(channels.bot.model.last))]
    for words in ("/forget", "/forget yes"):
        channels.dm(words, "UOWNER")
    assert channels.bot.pictures("slack:DUOWNER") == []


def test_a_slack_app_that_may_not_upload_is_told_of_the_scope(channels):
    channels.bot.set(CAMERA_ACCESS="everyone")
    channels.slack.scopes.clear()
    channels.bot.model.script(SNAP, says("A table."))
    assert "files:write" in channels.dm("What do you see?")


def fetched(url, **changed):
    parts = urlsplit(url)
    query = dict(parse_qsl(parts.query)) | changed
    return handler(http_event("GET", parts.path, headers={}, query=query), None)


def test_line_fetches_it_from_a_signed_address_until_the_message_is_unsent(channels):
    channels.make_owner()
    channels.bot.set(PUBLIC_URL="https://bot.example")
    channels.bot.model.script(SNAP, says("A table."))
    asked = line.event("What do you see?", channels.user)
    channels.deliver(line.signed(asked))
    [(how, url)] = channels.line.photos
    assert how == "reply" and url.startswith("https://bot.example/")
    answer = fetched(url)
    assert answer["headers"]["Content-Type"] == "image/jpeg" and answer["isBase64Encoded"]
    assert [base64.b64decode(answer["body"])] == shown_to(channels.bot.model.last)
    for wrong in ({"key": ""}, {"key": "é"}, {"until": "9999999999"}, {"session": "other"}):
        assert fetched(url, **wrong)["statusCode"] == 404

    channels.deliver(line.signed(line.unsend(asked)))
    assert fetched(url)["statusCode"] == 404


def test_line_is_told_when_there_is_no_public_address(channels):
    channels.make_owner()
    channels.bot.model.script(SNAP, says("A table."))
    assert "PUBLIC_URL" in channels.say("What do you see?")
    assert channels.line.texts[-2].startswith("A table.") and channels.line.photos == []


@pytest.mark.parametrize("route", ["private", "group", "an owner in a group", "code", "task"])
def test_a_member_gets_no_photo_and_no_description(channels, route):
    bot, group = channels.bot, unique("C") if "group" in route else None
    bot.set(HEAD_ACCESS="everyone", PUBLIC_URL="https://bot.example")
    if route == "an owner in a group":
        channels.make_owner()
    snap = calls("run_code", code="take_photo()") if route == "code" else SNAP
    bot.model.script(snap, says("I cannot."), says("I cannot."))
    channels.say("/task Take a photo" if route == "task" else "What do you see?", group=group)
    assert channels.line.photos == [] and bot.pictures(f"line:{group or channels.user}") == []
    for request in bot.model.requests:
        assert not shown_to(request.json)
        assert "take_photo" not in json.dumps(request.json.get("tools"))


def test_with_access_for_everyone_a_group_gets_it(channels):
    channels.bot.set(CAMERA_ACCESS="everyone")
    channels.bot.model.script(SNAP, says("A table."))
    channels.mention("What do you see?", "C77")
    assert [channel for channel, _ in channels.slack.photos] == ["C77"]


def test_a_robot_that_is_offline_is_said_to_be_whatever_the_model_says(bot):
    bot.set(ROBOT_NAME=(name := unique("gone")))
    will = Report(id="presence", status=Status.OFFLINE, pan=0, tilt=0, clock=1, has=("eyes",))
    bot.aws.cloud.client("iot-data").publish(topic=report_topic(name), payload=will.encode())
    bot.model.script(SNAP, says("I see a cat."))
    result, streamed = bot.watch("今、誰かいる？")
    assert result["reply"] == "写真を撮れませんでした。ロボットがオフラインです。"
    assert not streamed and "photos" not in result.body


def test_a_photo_that_was_never_taken_is_not_claimed(bot):
    bot.model.script(says("I took a photo for you."), says("I took a photo for you."))
    assert "I did not take a photo." in bot.ask("Send me a photo")


def test_a_vision_model_describes_photos_and_attachments_for_a_chat_model(bot):
    with model.FakeModel() as eyes:
        bot.set(VISION_MODEL="seer", VISION_BASE_URL=f"{eyes.url}/v1", VISION_API_KEY=model.KEY)
        eyes.script(says("A plant."), says("A red square."))
        assert "It shows: A plant." in bot.use("take_photo", question="What grows?")["result"]
        assert eyes.last["model"] == "seer" and "What grows?" in json.dumps(eyes.last)

        attached = {"name": "a.png", "base64": base64.b64encode(slack.PNG).decode()}
        bot.ask("What is this?", attachments=[attached])
        bot.ask("And its colour?")
        assert "A red square." in json.dumps(bot.model.last) and len(eyes.requests) == 2
    assert not any(shown_to(each.json) for each in bot.model.requests)


def test_a_model_that_cannot_see_is_told_so_and_the_photo_is_still_sent(bot):
    bot.model.script(SNAP, lambda _: BLIND, says("I cannot see it."))
    assert len(bot.chat("What do you see?")["photos"]) == 1
    assert "You cannot see its pictures" in json.dumps(bot.model.last)


def test_a_task_is_told_in_words_what_the_photo_shows(channels):
    channels.bot.model.script(SNAP, says("A plant."), completes)
    channels.bot.ask("/task Find out what is on the table")
    channels.work()
    assert "It shows: A plant." in json.dumps(channels.bot.model.last)


@pytest.mark.parametrize("words", ["Look at me", "こっちを見て", "看着我"])
@pytest.mark.slow
def test_look_at_me_follows_the_visitor_with_no_model_until_a_move_takes_over(bot, words):
    def place(**where):
        ask_simulator(bot.aws.data, "visitor", json.dumps(where).encode())

    bot.ask("look straight ahead")
    place(pan=25, tilt=-10)
    try:
        assert bot.chat(words)["via"] == "reflex"
        eventually(lambda: abs(bot.pose[0] - 25) < 5 and abs(bot.pose[1] + 10) < 5)
        bot.ask("look straight ahead")
        time.sleep(0.3)
        assert bot.http("GET", "/robot")["pan"] == 0
    finally:
        place()


@pytest.mark.parametrize(
    "words",
    ["Send me a photo every day at noon", "明日の正午に写真を送って", "明天中午12點拍張照片給我"],
)
def test_an_owners_routine_sends_a_photo(channels, words):
    channels.make_owner()
    channels.bot.set(PUBLIC_URL="https://bot.example")
    channels.say(words)
    assert not channels.bot.model.requests
    channels.bot.model.script(SNAP, says("Here it is."))
    channels.fire(schedules(channels.bot, channels.user)[0])
    assert [how for how, _ in channels.line.photos] == ["push"]
