"""How much of the evidence `recall` finds, and how its time grows."""

import json
import random
import statistics
import time
import tracemalloc
from datetime import UTC, datetime

import numpy
import pytest

from lambda_function.app import App
from lambda_function.features.memory.index import Index
from lambda_function.features.memory.recall import recall
from lambda_function.storage import search_index
from tests.fakes.model import calls, says
from tests.support import entry, outside_data, unique

FUNCTION_MB = 1_769


def conversations(labelled):
    """LoCoMo's dialogues as stored entries, with each question and the texts of its evidence."""
    [path] = outside_data("locomo/locomo*.json")
    for sample in json.loads(path.read_text()):
        talk, entries, texts = sample["conversation"], [], {}
        for name, turns in talk.items():
            for turn in turns if isinstance(turns, list) else []:
                when = datetime.strptime(talk[f"{name}_date_time"], "%I:%M %p on %d %B, %Y")
                notes = {"kubifuri": {"time": when.replace(tzinfo=UTC).isoformat()}}
                extras = {"name": turn["speaker"], "additional_kwargs": notes} if labelled else {}
                kind = "human" if turn["speaker"] == talk["speaker_a"] else "ai"
                entries.append(entry(kind, turn["text"], **extras))
                texts[turn["dia_id"]] = turn["text"]
        questions = [
            (qa["question"], [texts[name] for name in qa["evidence"] if name in texts])
            for qa in sample["qa"]
            if qa["category"] < 5
        ]
        yield entries, [question for question in questions if question[1]]


def store(bot, entries, session):
    for start in range(0, len(entries), 100):
        assert bot.append(entries[start : start + 100], session).status == 200


def index(channels, bot, session):
    bot.ask("Hello", session=session)
    channels.work()


def search(bot, question, session):
    bot.model.script(calls("recall", query=question), says("Found."))
    [step] = bot.chat("?", session=session)["steps"]
    assert step["ok"]
    return step


@pytest.mark.parametrize("labelled", [False, True], ids=["text only", "with names and dates"])
def test_share_of_evidence_found(channels, bot, real_embedder, labelled):
    shares = {"off": [], "embedded": []}
    for entries, questions in conversations(labelled):
        store(bot, entries, session := unique())
        bot.set(EMBEDDING_MODEL="embedded")
        index(channels, bot, session)
        for model, found in shares.items():
            bot.set(EMBEDDING_MODEL=model)
            app = App()
            message = app.api_message(session)
            for question, evidence in questions:
                turn = app.new_turn(message, app.deadline(30))
                text = recall(turn, question, 8000)
                assert len(text) <= 8000
                found.append(statistics.mean(each.strip() in text for each in evidence))
    words, both = map(statistics.mean, shares.values())
    print(
        f"\nrecall: {both:.3f} of the evidence; {words:.3f} by words alone; {len(found)} questions"
    )
    assert both >= 0.87


def test_time_by_length(channels, bot, embedder):
    samples = list(conversations(labelled=False))
    entries = [e for sample, _ in samples for e in sample]
    questions = random.Random(1).sample([q for _, qs in samples for q, _ in qs], 15)
    sessions = {size: unique() for size in (1_000, 10_000, 100_000)}
    for size, session in sessions.items():
        store(bot, (entries * 100)[:size], session)
        index(channels, bot, session)
        assert all(each.has_signs.all() for each in Index(App().storage, session).segments)
        embedder.requests.clear()

    def seconds(question, session):
        """Return the function's CPU time, and the time that passes."""
        app = App()
        turn = app.new_turn(app.api_message(session), app.deadline(30))
        cpu, wall = time.process_time(), time.monotonic()
        assert recall(turn, question, 8000)
        return time.process_time() - cpu, time.monotonic() - wall

    def ratios(what, questions, before):
        """The target is for CPU time. Unlike DynamoDB, the emulator reads a whole partition."""
        runs = {size: [] for size in sessions}
        for question in questions:
            for size, session in sessions.items():
                before()
                runs[size].append(seconds(question, session))
        medians = {size: numpy.median(each, axis=0) for size, each in runs.items()}
        for size, pair in medians.items():
            (cpu, wall), (of_cpu, of_wall) = 1000 * pair, pair / medians[1_000]
            print(f"\n{what} at {size:,}: {cpu:.0f} ms of CPU, {of_cpu:.1f} ×", end="")
            print(f"; {wall:.0f} ms with the emulator, {of_wall:.1f} ×")
        return medians[100_000][0] / medians[1_000][0]

    warm = ratios("recall", questions, lambda: None)
    ratios("an instance's first recall", questions[:3], search_index._kept.clear)
    search_index._kept.clear()
    tracemalloc.start()
    search(bot, questions[0], sessions[100_000])
    megabytes = tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    print(
        f"\nmemory at 100,000: {megabytes:.0f} MB, {megabytes / FUNCTION_MB:.2f} of the function's"
    )
    assert warm <= 3 and megabytes < FUNCTION_MB / 4
