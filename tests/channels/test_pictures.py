"""Attachments through the API, and the life of a stored picture."""

import base64
import io

import pytest
from PIL import Image

from lambda_function.core import files
from lambda_function.core.errors import BadRequestError
from lambda_function.core.message import MAX_QUOTED_CHARACTERS, Quote, fitted
from tests.fakes.model import fails
from tests.fakes.pictures import colours, picture, shown
from tests.support import days_later, upkeep


def attached(name, data):
    return {"name": name, "base64": base64.b64encode(data).decode()}


RED = [attached("a.jpg", picture())]


def test_a_picture_is_seen_for_five_more_turns_and_erased_with_its_session(bot):
    bot.ask(None, attachments=RED)
    seen = [(bot.ask("What is this?"), colours(bot.model.last))[1] for _ in range(6)]
    assert seen == [["red"]] * 5 + [[]] and len(bot.pictures()) == 1
    bot.http("DELETE", bot.path())
    assert bot.pictures() == []


def test_a_large_photo_is_shrunk_and_turned_upright_and_loses_its_place(bot):
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "A maker"
    exif.get_ifd(0x8825)[1] = "N"
    bot.ask("Look", attachments=[attached("IMG.JPG", picture(size=(8_000, 6_000), exif=exif))])
    [image] = shown(bot.model.last)
    assert image.size == (1_176, 1_568) and not image.getexif()


@pytest.mark.parametrize("kind", ["PNG", "GIF", "WEBP", "HEIF"])
def test_each_format_opens(kind):
    red, _, blue = Image.open(io.BytesIO(files.picture(picture("blue", kind)).jpeg)).getpixel(
        (0, 0)
    )
    assert red < 20 and blue > 235


def test_what_is_clear_becomes_white_and_a_bomb_is_refused():
    Image.new("RGBA", (8, 8)).save(clear := io.BytesIO(), "PNG")
    assert Image.open(io.BytesIO(files.picture(clear.getvalue()).jpeg)).getpixel((0, 0))[0] > 250
    Image.new("1", (9_000, 9_000)).save(bomb := io.BytesIO(), "PNG")
    with pytest.raises(BadRequestError, match="64 megapixels"):
        files.picture(bomb.getvalue())


def test_only_the_long_quotes_are_cut():
    short, long = fitted([Quote("a", "short"), Quote("b", "長" * 100_000)])
    assert short.text == "short" and "excerpt" in long.text
    assert MAX_QUOTED_CHARACTERS - 100 < len(long.text) < MAX_QUOTED_CHARACTERS + 100


def test_a_text_file_of_two_megabytes_is_quoted_and_runs_nothing(bot):
    text = "look left\n" * 200_000
    result = bot.chat("See", attachments=[attached("orders.txt", text.encode("utf-8-sig"))])
    assert result["via"] == "model" and "> look left" in bot.model.last_prompt
    bot.ask("And?")
    assert "orders.txt" in bot.model.last_prompt
    assert bot.chat("Hi", padding=text).code == (413, "too_large")


@pytest.mark.parametrize(
    ("attachments", "status", "words"),
    [
        ("a.jpg", 400, "must be a list"),
        ([{"name": "a.jpg"}], 400, "must be a list"),
        ([{"name": "a.jpg", "base64": "!"}], 400, "a.jpg is not valid Base64"),
        ([attached("a.jpg", picture()[:200])], 400, "a.jpg is not a JPEG"),
        ([attached("a.pdf", b"%PDF-1.7")], 400, "`a.pdf`: it is damaged"),
        ([attached("a.zip", b"PK")], 400, "a.zip is neither"),
        (RED * 21, 413, "the limit is 20"),
    ],
)
def test_a_bad_attachment_is_refused_by_name(bot, attachments, status, words):
    result = bot.chat("Look", attachments=attachments)
    assert result.status == status and words in result.message and not bot.model.requests


def test_a_key_is_for_one_set_of_attachments(bot):
    assert [bot.chat("Look", key="k", attachments=RED).status for _ in range(2)] == [200, 200]
    other = [attached("a.jpg", picture("blue"))]
    assert bot.chat("Look", key="k", attachments=other).status == 422 and len(bot.pictures()) == 1


def test_an_earlier_picture_does_not_stop_a_model_that_cannot_see(bot):
    blind = fails(400, "This model does not support image input")
    bot.model.script(blind)
    assert bot.chat("Look", attachments=RED).status != 200 and bot.pictures() == []
    bot.ask("Look", attachments=RED)
    bot.model.script(blind)
    assert bot.ask("Hello") == "Re: Hello"


def test_a_picture_whose_turn_an_erase_overtakes_is_not_kept(bot):
    bot.model.script(
        lambda _: (bot.http("DELETE", bot.path()), {"role": "assistant", "content": "Hm."})[1]
    )
    assert bot.chat("Look", attachments=RED).status == 410 and bot.pictures() == []


@pytest.mark.slow
def test_a_picture_goes_when_its_days_are_over(channels, bot, monkeypatch):
    bot.set(RETENTION_DAYS=30)
    bot.ask("Look", attachments=RED)
    for days, left in ((29, 1), (31, 0)):
        days_later(monkeypatch, days)
        upkeep(channels)
        assert len(bot.pictures()) == left


@pytest.mark.slow
def test_the_local_stack_keeps_pictures_in_its_data_folder(bench, fake_model):
    with bench.serve() as (_, client):
        client.call("POST", "/chat", json={"session_id": "s", "attachments": RED})
    with bench.serve() as (_, client):
        client.chat("s", "What is this?")
        assert colours(fake_model.last) == ["red"] and len([*bench.data.rglob("*.jpg")]) == 1
        client.erase("s")
    assert not [*bench.data.rglob("*.jpg")]
