"""The main job with nothing set but the addresses of fake services, on the real embedded model."""

import subprocess
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.commands import Workbench
from tests.support import ROOT

pytestmark = pytest.mark.slow


def test_make_run_moves_the_head_tells_the_time_and_remembers(tmp_path, almanac):
    subprocess.run(["git", "clone", "-q", ROOT, tmp_path], check=True)
    clone = Workbench(tmp_path, almanac.settings, program="make")
    lines = [
        "右を向いて",
        "左下を向いて",
        "Could you check what is on the ceiling?",
        "What time is it?",
    ]
    started = datetime.now(ZoneInfo("Asia/Tokyo"))
    done = clone.run("run", stdin="\n".join([*lines, "My name is Aki"]))
    assert done.returncode == 0, done.stderr
    _, right, lower_left, ceiling, clock, *_ = done.stdout.split("you> ")
    assert "head: (-90, 0)" in right and "head: (90, 90)" in lower_left
    assert ", -90)" in ceiling
    minutes = int((datetime.now(started.tzinfo) - started).total_seconds() // 60) + 2
    times = [f"{started + timedelta(minutes=n):%H:%M}" for n in range(minutes)]
    assert any(time in clock.partition("bot> ")[2] for time in times), clock

    done = clone.run("run", stdin="What is my name?\n/new\nWhat is my name?\n")
    _, same, _, other, _ = done.stdout.split("you> ")
    assert "Aki" in same
    assert "bot> " in other and "Aki" not in other


def test_a_question_is_searched_and_answered_from_the_result(tmp_path, outside_settings):
    search = {name: value for name, value in outside_settings.items() if "OPENAI" not in name}
    body = Workbench(tmp_path, search).ask("Who is the prime minister of Japan now?")
    assert [step["tool"] for step in body["steps"]] == ["search"]
    assert "Zorimo Quenbata" in body["reply"]
