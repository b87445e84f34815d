"""The main job with nothing set but the addresses of fake services, on the real embedded model."""

import json
import random
import subprocess

import pytest

from kubifuri.model.served import prefix_folder
from lambda_function.language.detection import detect
from tests.commands import Workbench
from tests.conversation.test_confirming import HOME_TOOLS, with_the_letter
from tests.fakes.documents import pdf
from tests.fakes.model import calls
from tests.features.test_memory import recall
from tests.support import ROOT, entry, outside_data, unique

pytestmark = pytest.mark.slow


def test_make_run_acts_remembers_and_answers_in_three_languages(tmp_path, almanac):
    subprocess.run(["git", "clone", "-q", ROOT, tmp_path], check=True)
    clone = Workbench(tmp_path, almanac.settings | {"HOME_PLACE": "Tokyo"}, program="make")
    lines = [
        "右を向いて",
        "Could you check what is on the ceiling?",
        "今日はマフラーを持っていったほうがいいかな",
        "あなたの趣味は何ですか",
        "你喜歡什麼音樂",
        "I mustn't forget the gas, so give me a reminder",
        "My name is Aki",
    ]
    done = clone.run("run", stdin="\n".join(lines))
    assert done.returncode == 0, done.stderr
    _, right, ceiling, scarf, hobby, music, gas, *_ = done.stdout.split("you> ")
    assert "head: (-90, 0)" in right and "head: (-90, -90)" in ceiling
    assert "Tokyoは今、小雨" in scarf and "When shall I remind you?" in gas
    assert [detect(each.partition("bot> ")[2]) for each in (hobby, music)] == ["ja", "zh-TW"]
    assert any(prefix_folder().iterdir())

    done = clone.run("run", stdin="What is my name?\n/new\nWhat is my name?\n")
    _, same, _, other, _ = done.stdout.split("you> ")
    assert "Aki" in same and "Aki" in other


def test_a_question_is_searched_and_answered_from_the_result(tmp_path, outside_settings):
    search = {name: value for name, value in outside_settings.items() if "OPENAI" not in name}
    body = Workbench(tmp_path, search).ask("Who is the prime minister of Japan now?")
    assert [step["tool"] for step in body["steps"]] == ["search"]
    assert "Zorimo Quenbata" in body["reply"]


def test_the_keyless_bot_says_what_its_camera_sees(tmp_path):
    body = Workbench(tmp_path, {}).ask("What do you see?")
    assert [step["tool"] for step in body["steps"]] == ["take_photo"] and body["photos"]
    assert any(thing in body["reply"] for thing in ("table", "plant", "cactus", "clock"))


FACTS = {  # With a question in each of the other two languages.
    "Our cat Kinako is three years old.": ["うちのペットは何歳？", "我養的寵物幾歲？"],
    "妹はバイオリンを習っています。": [
        "Which instrument does my sister play?",
        "我妹妹在學什麼樂器？",
    ],
    "我對花生過敏。": ["What food am I allergic to?", "私は何のアレルギーがある？"],
}


def test_among_2000_messages_a_fact_is_found_from_each_other_language(channels, bot, real_embedder):
    paths = [*outside_data("requests/*.jsonl"), *outside_data("utterances/*.jsonl")]
    texts = [json.loads(line)["text"] for path in paths for line in path.read_text().splitlines()]
    [path] = outside_data("locomo/locomo*.json")
    talks = json.loads(path.read_text())[2]["conversation"].values()
    texts += [turn["text"] for turns in talks if isinstance(turns, list) for turn in turns]
    texts = [*texts[: 2_000 - len(FACTS)], *FACTS]
    random.Random(21).shuffle(texts)
    for start in range(0, 2_000, 100):
        bot.append([entry("human", text) for text in texts[start : start + 100]])
    bot.ask("Hello")
    channels.work()
    assert len(texts) == 2_000
    missed = [q for fact, asked in FACTS.items() for q in asked if fact not in recall(bot, q)]
    assert missed == []


def test_the_keyless_bot_answers_from_the_right_page_of_200(tmp_path):
    pages = [
        f"Part {number} of the boat is checked by the crew each week." for number in range(200)
    ]
    pages[136] = "The fuse of the bilge pump is rated at 15 amps."
    (tmp_path / "boat.pdf").write_bytes(pdf(pages))
    bench = Workbench(tmp_path, {})
    assert bench.run("docs", "add", "boat.pdf").returncode == 0
    reply = bench.ask("What does the manual say about the bilge pump's fuse?")["reply"]
    assert "15" in reply and "page 137" in reply


def test_beside_a_file_a_tool_is_asked_for_in_another_language(bot, real_embedder, tmp_path):
    (tmp_path / "home.py").write_text(HOME_TOOLS)
    bot.set(PLUGINS=tmp_path / "home.py")
    meant = ["ランプをつけて", "請打開檯燈"]
    others = ["これお願い", "玄関の鍵を開けて", "この手紙を印刷して", "要約して"]
    for text in [*meant, *others]:
        bot.session = unique()
        [step] = with_the_letter(bot, text, calls("set_lamp", on=True))["steps"]
        assert step["ok"] is (text in meant), text
