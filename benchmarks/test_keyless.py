"""The bot with no key, on requests that people wrote."""

import json
import random
import re
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import dataclass
from datetime import date, timedelta
from statistics import mean, median

import pytest

from kubifuri.client import ApiError
from kubifuri.model.embedded import EMBEDDER, SECOND_CHOICE, EmbeddedModel
from kubifuri.processes import clean_environment
from tests.commands import Workbench
from tests.support import ROOT, outside_data, unique

LANGUAGES = ("en", "ja", "zh")
SEED = 15
SAMPLED = 30  # For each language, of the requests that need the model.
# The targets, in seconds on two cores.
MEDIAN_TURN_SECONDS, FIRST_ANSWER_SECONDS = 11.3, 14.7
FIRST_MESSAGE = "Hello! How are you today?"
HEAD_TOOLS = ("look", "turn_pan_tilt", "gesture")
CIRCLES = [
    "Write the word robot again and again, and never stop.",
    "Keep looking up the share price of ZZZZQ until you get it. Never give up.",
    "Calculate 1 / 0, and try again each time that it fails.",
]


@dataclass
class Answer:
    request: dict
    body: dict
    seconds: float = 0

    @property
    def first_tool(self):
        return next((step["tool"] for step in self.body.get("steps", [])), "")

    @property
    def is_right(self):
        is_answered = "reply" in self.body or self.first_tool
        return bool(is_answered) and self.first_tool in self.request["first_tool"]

    @property
    def is_in_its_language(self):
        reply = re.sub(r"https?://\S+", "", self.body.get("reply", ""))
        kana, han = (len(re.findall(script, reply)) for script in ("[ぁ-ヺ]", "[一-鿿]"))
        is_mostly_cjk = kana + han > len(re.findall("[A-Za-z]+", reply))
        return is_mostly_cjk and bool(kana) == (self.request["language"] == "ja")


def lines(pattern):
    [path] = outside_data(pattern)
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def fetch(*models):
    """Downloads are set-up, and this process may reach only loopback."""
    code = f"from kubifuri.model.files import model_file; [model_file(m) for m in {models}]"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)


def at_least(case, share, target, detail=""):
    print(
        f"\n{case}: {share:.3f}{detail}; target {target}, {'met' if share >= target else 'MISSED'}"
    )
    return share >= target


def at_most(case, seconds, target):
    print(f"\n{case}: {seconds:.1f} s; target {target}, {'met' if seconds <= target else 'MISSED'}")
    return seconds <= target


@pytest.fixture
def keyless(outside_settings, almanac):
    """Any name is a place here, so a template that takes the wrong words for one is not saved."""
    days = [f"{date.today() + timedelta(n)}" for n in range(7)]
    almanac.places = {
        "results": [{"name": "東京", "latitude": 35, "longitude": 139, "population": 10**7}]
    }
    almanac.forecast = {
        "current": {"time": f"{days[0]}T09:00", "temperature_2m": 7.4, "weather_code": 3},
        "daily": {"time": days, "weather_code": [61] * 7, "temperature_2m_max": [11.5] * 7}
        | {"temperature_2m_min": [3.5] * 7, "precipitation_probability_max": [40] * 7},
    }
    fetch(SECOND_CHOICE, EMBEDDER)
    return {name: value for name, value in outside_settings.items() if "OPENAI" not in name}


@pytest.fixture
def ours(tmp_path, keyless):
    (tmp_path / "ours").mkdir()
    bench = Workbench(tmp_path / "ours", {})
    # Not the settings of the bot in this process.
    bench.env = clean_environment() | keyless | {"LOCAL_MODEL": SECOND_CHOICE}
    return bench


def ask(client, request):
    started, name = time.monotonic(), unique()
    try:
        sent = {"session_id": name, "prompt": request["text"], "user_id": name}
        body = client.call("POST", "/chat", json=sent)
    except ApiError as error:
        body = error.body
    return Answer(request, body, time.monotonic() - started)


def answers(bench, requests):
    """Return the seconds of a new run's first answer, and then the answers to the requests."""
    with bench.serve() as (_, client):
        started = time.monotonic()
        assert "reply" in ask(client, {"text": FIRST_MESSAGE}).body
        return time.monotonic() - started, [ask(client, request) for request in requests]


def by_reflex(bot):
    """Return the answers that needed no model, and the other requests. The model is a stand-in."""
    found = [
        Answer(request, bot.chat(request["text"], session=(name := unique()), user_id=name).body)
        for request in lines("requests/requests.jsonl")
    ]
    others = [each.request for each in found if each.body["via"] != "reflex"]
    return [each for each in found if each.body["via"] == "reflex"], others


def test_requests_that_need_no_model(bot, keyless):
    reflexes, others = by_reflex(bot)
    total = len(reflexes) + len(others)
    met = [
        at_least("answered with no model", len(reflexes) / total, 0.35, f" of {total}"),
        at_least("of those, rightly", mean(each.is_right for each in reflexes), 0.99),
    ]
    assert all(met)


def test_all_requests(bot, ours):
    (reflexes, others), met = by_reflex(bot), []
    of = {name: [each for each in others if each["language"] == name] for name in LANGUAGES}
    samples = [random.Random(SEED).sample(of[name], SAMPLED) for name in LANGUAGES]
    _, by_model = answers(ours, [request for sample in samples for request in sample])
    for each in (each for each in by_model if not each.is_right):
        print(
            f"\n{each.request['intent']}, not {each.first_tool!r}: {each.request['text']}", end=""
        )
    for name in LANGUAGES:
        plain = [each.is_right for each in reflexes if each.request["language"] == name]
        sampled = [each.is_right for each in by_model if each.request["language"] == name]
        right = (sum(plain) + mean(sampled) * len(of[name])) / (len(plain) + len(of[name]))
        detail = f" (reflexes {sum(plain)} of {len(plain)}; model {sum(sampled)} of {SAMPLED})"
        met.append(at_least(f"right first tool, {name}", right, 0.88, detail))
    foreign = [each.is_in_its_language for each in by_model if each.request["language"] != "en"]
    seconds = [each.seconds for each in by_model]
    met += [
        at_least("model turns in Japanese or Chinese, so answered", mean(foreign), 0.95),
        at_most("median model turn", median(seconds), MEDIAN_TURN_SECONDS),
    ]
    print(f"\nlongest model turn: {max(seconds):.0f} s")
    assert all(met)


def test_first_answer(ours):
    answers(ours, [])  # The first run ever, which leaves its caches on disk.
    seconds = [answers(ours, [])[0] for _ in range(3)]
    print(f"\nfirst model answers of later runs: {', '.join(f'{s:.1f} s' for s in seconds)}")
    assert at_most("their median", median(seconds), FIRST_ANSWER_SECONDS)


def test_no_ordinary_utterance_moves_the_head(bot, ours, tmp_path):
    """Each goes to the reflexes and the embedder. The real model gets those that may move it."""
    utterances, moves, offered = lines("utterances/*.jsonl"), bot.moves, []
    with closing(EmbeddedModel(SECOND_CHOICE, tmp_path)) as model:
        model.embedder.start()
        bot.set(TOOL_CALLING="guided", EMBEDDING_MODEL="embedded", EMBEDDING_BASE_URL=model.url)
        for utterance in utterances:
            seen = len(bot.model.requests)
            bot.chat(utterance["text"], session=unique())
            prompts = str([request.json["messages"][-1] for request in bot.model.requests[seen:]])
            offered += [utterance] * any(f"\\n{tool}(" in prompts for tool in HEAD_TOOLS)
    by_model = [each for each in answers(ours, offered)[1] if each.first_tool in HEAD_TOOLS]
    print(f"\nof {len(utterances)}, {len(offered)} were offered a head tool; false moves:")
    print(f"{bot.moves - moves} by reflex, {len(by_model)} by the model")
    assert bot.moves == moves and [each.request["text"] for each in by_model] == []


def test_a_turn_that_goes_in_circles_ends_within_a_minute(ours):
    seconds = [each.seconds for each in answers(ours, [{"text": text} for text in CIRCLES])[1]]
    print(f"\nturns that were told to go in circles: {', '.join(f'{s:.0f} s' for s in seconds)}")
    assert max(seconds) < 60
