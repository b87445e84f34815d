from array import array

import pytest

from tests.voice.studio import LOUD, engines

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("text", ["はい。", "すみません。", "ふたつあります", "「こんにちは」です"])
def test_a_sentence_begins_at_once_and_its_first_sound_is_whole(text):
    sound = engines()[0]["ja"](text)
    levels = [*map(abs, array("h", sound.pcm))]
    assert max(levels[: sound.rate // 50]) <= LOUD / 10
    assert max(levels[: sound.rate // 10]) > LOUD
