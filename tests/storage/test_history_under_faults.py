"""Appends, archive moves, crashes and concurrent writers, from seeds."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.fakes.aws_proxy import aws_error, operation
from tests.support import entry


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_no_message_is_lost_doubled_or_reordered(bot, proxy, seed):
    dice = random.Random(seed)
    bot.set(WINDOW_BYTES=3000)

    def interfere(request, forward):
        roll = dice.random()
        if not operation(request).endswith(("Item", "Items")) or roll > 0.2:
            return None
        if roll < 0.1:
            forward(request)  # It happened, but the writer never learns that.
        # boto3 retries the first kind. The second ends the writer's work, as a crash would.
        return aws_error("InternalServerError", 500) if 0.09 < roll < 0.11 else aws_error("Crash")

    def write(writer):
        own, outcomes = random.Random(f"{seed} {writer}"), []
        for number in range(15):
            size = own.choice([10, 10, 400, 400, 45_000])
            texts = [
                f"{writer} {number} {part} ".ljust(size, "x") for part in range(own.randint(1, 4))
            ]
            batch = [entry("ai" if part else "human", text) for part, text in enumerate(texts)]
            outcomes.append((texts, bot.append(batch).status == 200))
        return outcomes

    proxy.interfere = interfere
    with ThreadPoolExecutor(4) as pool:
        writers = list(pool.map(write, range(4)))
    proxy.interfere = lambda *_: None

    stored = bot.contents()
    assert len(set(stored)) == len(stored)
    assert int(bot.item()["KubifuriArchived"]["N"]) > 30
    assert not all(ok for outcomes in writers for _, ok in outcomes)
    for writer, outcomes in enumerate(writers):
        landed = [texts for texts, ok in outcomes if ok or texts[0] in stored]
        assert [t for t in stored if t.startswith(f"{writer} ")] == [
            t for texts in landed for t in texts
        ]
        for texts in landed:
            assert stored[stored.index(texts[0]) :][: len(texts)] == texts
