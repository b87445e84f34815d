"""How much of the evidence `recall` finds, and how its time grows."""

import json
import random
import statistics
from datetime import UTC, datetime

import pytest

from lambda_function.features.memory.passages import best, passages
from tests.fakes.model import calls, says
from tests.support import entry, outside_data, unique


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


@pytest.mark.parametrize("labelled", [False, True], ids=["text only", "with names and dates"])
def test_share_of_evidence_found(labelled):
    shares = []
    for entries, questions in conversations(labelled):
        said = passages(entries, "UTC")
        for question, evidence in questions:
            found = best(question, said, 8000)
            assert len(found) <= 8000
            shares.append(statistics.mean(text in found for text in evidence))
    print(f"\nrecall: {statistics.mean(shares):.3f} of the evidence, {len(shares)} questions")
    assert statistics.mean(shares) >= 0.82


def test_time_by_length(bot):
    samples = list(conversations(labelled=False))
    entries = [e for sample, _ in samples for e in sample]
    questions = random.Random(1).sample([q for _, qs in samples for q, _ in qs], 7)
    sessions = {size: unique() for size in (1_000, 3_000, 10_000)}
    for size, session in sessions.items():
        log = (entries * 10)[:size]
        for start in range(0, size, 50):
            bot.append(log[start : start + 50], session)
    times = {size: [] for size in sessions}
    for question in questions:
        for size, session in sessions.items():
            bot.model.script(calls("recall", query=question), says("Found."))
            [step] = bot.chat("What was it?", session=session)["steps"]
            assert step["ok"]
            times[size].append(step["ms"])
    base = statistics.median(times[1_000])
    for size, runs in times.items():
        median = statistics.median(runs)
        print(f"\nrecall at {size:,} messages: {median} ms, {median / base:.1f} × that at 1,000")
        assert median / base <= 1.3 * size / 1_000  # No worse than in proportion.
