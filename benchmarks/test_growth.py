"""What ten times the data costs, in bytes and calls to AWS, and in the emulator's start."""

import os
import time
from contextlib import closing
from datetime import date, timedelta

import psutil
import pytest

from kubifuri.stack.cloud import Cloud
from lambda_function.app import App
from lambda_function.storage import search_index
from lambda_function.storage.sessions import ACTIVITY
from tests.features.test_documents import add, search
from tests.storage.test_growth import give_facts
from tests.support import entry, unique, upkeep

TEXT = "The old harbour had ships that carried salt, tea and timber to the islands. " * 400
PICTURES_A_YEAR, PICTURE_BYTES = 500, 200_000


@pytest.fixture
def cost(proxy):
    def measure(work):
        sizes = []

        def count(request, forward):
            sizes.append(len((reply := forward(request)).body))
            return reply

        proxy.interfere = count
        work()
        proxy.interfere = lambda *_: None
        return sum(sizes), len(sizes)

    return measure


def compare(case, usual, tenfold, target=2):
    print(f"\n{case}: {tenfold / usual:.2f} ({tenfold:,.2f} / {usual:,.2f}); target {target}")
    assert tenfold <= target * usual


def a_turn(bot, cost):
    return cost(lambda: bot.ask("Tell me about the harbour"))[0]


def test_documents(bot, channels, cost):
    read = []
    for numbers in (range(50), range(50, 500)):
        for n in numbers:
            add(bot, f"{n}.txt", f"number{n} {TEXT}".encode(), shared=True)
        bot.session = unique()
        read.append(a_turn(bot, cost))
    for which in ("with no pack", "with its pack"):
        search_index._kept.clear()
        size, calls = cost(lambda: search(bot, "number321"))
        print(f"\nan instance's first search of 500, {which}: {calls} calls, {size:,} bytes")
        channels.work()
    assert "[321.txt" in bot.model.last_tool_result and calls <= 20
    compare("bytes read by a turn, 500 / 50 documents", *read)


def test_facts(bot, cost):
    read = []
    for count in (100, 1_000):
        bot.session = unique()
        give_facts(bot.session, count)
        read.append([a_turn(bot, cost) for _ in range(3)])
    print(f"\nbytes read by an instance's first three turns: {read}")
    compare("bytes read by a later turn, 1,000 / 100 facts", *(each[-1] for each in read))


def test_lists_events_and_reminders(bot, cost):
    read = []
    for count in (4, 40):
        session = unique()
        for n in range(count):
            bot.session, day = session, date.today() + timedelta(days=n + 2)
            assert bot.use("edit_list", name="todo", add=[f"job {n} {m}" for m in range(20)])["ok"]
            assert bot.use("add_event", title=f"event {n}", when=f"{day} 10:00", remind=0)["ok"]
        history = len(str(bot.item()))
        read.append(a_turn(bot, cost) - history)
        bot.http("DELETE", bot.path())
    compare("bytes read by a turn besides its history, 10 times the items and events", *read)


def test_the_consoles_list(bot, channels, cost):
    read = []
    for count in (300, 2_700):
        for _ in range(count):
            bot.append([entry("human", TEXT[:300]), entry("ai", TEXT[:900])] * 3, unique())
        upkeep(channels)
        ACTIVITY.of(App().storage).clear()  # They were not all written in the last three days.
        read.append(cost(lambda: bot.http("GET", "/console/newest"))[0])
    compare("bytes read for the console's list, 3,000 / 300 conversations", *read, 1.1)


def test_the_emulators_start_with_years_of_pictures(tmp_path):
    def start(years):
        (folder := tmp_path / str(years) / "media/pictures/a").mkdir(parents=True)
        for n in range(years * PICTURES_A_YEAR):
            (folder / f"{n}.jpg").write_bytes(picture)
        started = time.monotonic()
        with closing(Cloud(tmp_path / str(years))) as cloud:
            cloud.deploy()
            found = cloud.client("s3").get_object(
                Bucket=cloud.resources["MediaBucket"], Key="pictures/a/7.jpg"
            )
            assert found["Body"].read() == picture
            memory = psutil.Process(cloud.child.process.pid).memory_info().rss
            return time.monotonic() - started, memory / 2**20

    picture = os.urandom(PICTURE_BYTES)
    seconds, memory = zip(start(1), start(10), strict=True)
    compare("the emulator's MiB, ten years / one", *memory)
    compare("its seconds to start", *seconds)
