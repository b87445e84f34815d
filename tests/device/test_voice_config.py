"""`[ears]` and `[voice]`, and the engines that are servers."""

import pytest

from device import config
from device.errors import DeviceError
from device.voice import packages, parts
from device.voice.engines import EngineError, Transcript, open_voices
from tests.fakes import audio
from tests.fakes.audio import FakeAudio, FakeWyoming, sound_of, text_of


def senses(folder, text):
    (folder / "robot.toml").write_text(f'name = "pi"\nbroker = "mqtt://x"\n{text}')
    return config.load(folder / "robot.toml").senses


def test_only_the_chosen_engines_are_installed(tmp_path):
    assert senses(tmp_path, "") is None
    assert packages.for_all(senses(tmp_path, '[voice]\nlanguages = ["ja"]')) == {"hardware", "ja"}
    remote = 'engine = "wyoming"\nurl = "tcp://host:10300"'
    chosen = packages.for_all(senses(tmp_path, f"[ears]\n{remote}\n[voice]\n{remote}"))
    assert chosen == {"hardware", "ears", "wyoming", "traditional"}
    assert packages.missing(["http", "wyoming"]) == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[ears]\nwake = "name"\nengine = "wyoming"\nurl = "tcp://h:1"', "needs the builtin"),
        ('[ears]\nwake = "kubifuri"', "wake must be"),
        ('[ears]\nwake = "button"', "button_pin"),
        ('[ears]\nnames = ["Kubi"]', 'needs wake = "name"'),
        ('[ears]\nwake = "name"\nnames = "Kubi"', "list of strings"),
        ('[ears]\nurl = "tcp://h:1"', "url needs an engine"),
        ('[ears]\nengine = "wyoming"\nurl = "tcp://h"', "tcp://host:port"),
        ('[ears]\nengine = "openai"\nurl = "http://h/v1"', "name of a model"),
        ("[ears]\nend_seconds = nan", "end_seconds"),
        ("[ears]\nmic = 1", "mic is not a setting"),
        ("ears = true", "must be a table"),
        ('[voice]\nlanguages = ["fr"]', "languages must be"),
        ('[voice]\nlanguages = ["en"]\n[voice.ja]', "languages must be"),
        ('[voice]\nengine = "voicevox"\nurl = "http://h"\nname = "3"', "only Japanese"),
        ('[voice.ja]\nname = "zundamon"', "takes no model and no name"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(DeviceError, match=cause):
        senses(tmp_path, text)


def test_each_kind_of_server_hears_and_speaks(tmp_path):
    with FakeAudio() as http, FakeWyoming() as wyoming:
        openai = f'engine = "openai"\nurl = "{http.url}/v1/"\nmodel = "m"\napi_key = "{audio.KEY}"'
        by_wyoming = f'engine = "wyoming"\nurl = "{wyoming.url}"'
        voices = (
            f'[voice]\n{by_wyoming}\n[voice.zh-TW]\n{openai}\nname = "v"\n'
            f'[voice.ja]\nengine = "voicevox"\nurl = "{http.url}"\nname = "3"'
        )
        for ears in (openai, by_wyoming):
            chosen = senses(tmp_path, f"[ears]\n{ears}\n{voices}")
            hear = parts.transcriber(chosen, chosen.ears, print)
            assert hear(sound_of("请把头转向左边")) == Transcript("請把頭轉向左邊", "zh-TW")
            assert hear(sound_of("国の天気は")) == Transcript("国の天気は", "ja")
            assert hear(sound_of(" Thanks for watching! ")).text == ""
        text = "$(rm) &speaker=1 あ"
        sounds = [voice(text) for voice in open_voices(chosen, print).values()]
    assert [(text_of(e), e.rate) for e in sounds] == [
        (text, 22_050),
        (text, 24_000),
        (text, 24_000),
    ]
    assert audio.KEY not in repr(chosen)


def test_a_servers_failure_names_the_cure_and_not_the_text(tmp_path):
    with FakeAudio() as http, FakeWyoming() as wyoming:
        text = (
            f'[voice]\nengine = "wyoming"\nurl = "{wyoming.url}"\nname = "missing"\n'
            f'[voice.ja]\nengine = "voicevox"\nurl = "{http.url}"\nname = "9"'
        )
        voices = open_voices(senses(tmp_path, text), print)
        for voice in voices.values():
            with pytest.raises(EngineError, match=r"^(?!.*secret).*Check .*name"):
                voice("secret")
    for voice in voices.values():
        with pytest.raises(EngineError, match="could not be reached"):
            voice("secret")


def test_a_wyoming_voice_is_chosen_by_name_for_each_language(tmp_path):
    with FakeWyoming() as server:
        text = f'[voice]\nengine = "wyoming"\nurl = "{server.url}"'
        for voice in open_voices(senses(tmp_path, text), print).values():
            voice("a")
        assert sorted(server.voices) == ["en_US-voice", "ja_JP-voice", "zh_CN-voice"]


def test_a_package_that_is_there_twice_has_the_version_that_would_be_imported(
    tmp_path, monkeypatch
):
    for folder, number in (("apt", "10.0.0"), ("venv", "18.1.1")):
        (about := tmp_path / folder / f"kestrel-{number}.dist-info").mkdir(parents=True)
        (about / "METADATA").write_text(f"Name: kestrel\nVersion: {number}\n")
        monkeypatch.syspath_prepend(tmp_path / folder)
    (tmp_path / "part.txt").write_text("kestrel==18.1.1")
    assert packages.missing(["part"], tmp_path) == []
