"""The simulated room, its visitor, and the robot's photos."""

import pytest
from playwright.sync_api import expect

from tests.fakes.model import calls, says
from tests.support import eventually

pytestmark = pytest.mark.slow


def test_the_head_follows_a_dragged_visitor_and_a_photo_shows_them(console):
    page = console.open()
    console.say("Look at me")
    page.click("#invite")
    eventually(lambda: abs(console.client.head()["pan"] - 20) < 5)
    page.locator("#scene").scroll_into_view_if_needed()
    scene, visitor = (page.locator(name).bounding_box() for name in ("#scene", "#visitor"))
    x, y = visitor["x"] + visitor["width"] / 2, visitor["y"] + visitor["height"] / 2
    page.mouse.move(x, y)
    page.mouse.down()
    for pan in (0, -20, -40):
        page.mouse.move(x - scene["width"] * (20 - pan) / 240, y, steps=5)
        eventually(lambda pan=pan: abs(console.client.head()["pan"] - pan) < 5)
    page.mouse.up()
    eventually(lambda: abs(int(page.inner_text("#pan")[:-1]) + 40) < 5)

    console.model.script(calls("take_photo"), says("I see someone in a blue jumper."))
    expect(console.say("What do you see?").locator("canvas")).to_have_attribute("width", "640")
    console.photograph("room")
    page.reload()
    expect(page.locator(".said.bot canvas")).to_have_attribute("width", "640")
    page.click("#invite")
    expect(page.locator("#visitor")).to_be_hidden()
