"""The soak at full size. SOAK_MESSAGES chooses another, and SOAK_SEED other conversations."""

import os

import pytest

from tests.soak.counting import SINS
from tests.soak.run import Soak
from tests.soak.stacks import Lambdas, Laptop

MESSAGES = int(os.environ.get("SOAK_MESSAGES", 20_000))
SEED = int(os.environ.get("SOAK_SEED", 1))


@pytest.mark.parametrize(("stack", "share", "talkers"), [(Lambdas, 0.975, 24), (Laptop, 0.025, 10)])
def test_soak(stack, share, talkers, tmp_path):
    soak = Soak(stack, tmp_path, round(share * MESSAGES), length=30, talkers=talkers, seed=SEED)
    count, missing = soak.run()
    assert (count.totals, missing) == (dict.fromkeys(SINS, 0), [])
    assert count.seen["other answers"] < 0.1 * soak.sent  # To apologise for all would be no feat.
