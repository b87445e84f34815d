import pytest

from tests.soak.counting import SINS
from tests.soak.run import Soak


@pytest.mark.slow
def test_no_turn_is_lost_doubled_reordered_unanswered_or_falsely_done(channels, proxy, tmp_path):
    soak = Soak(channels, proxy, tmp_path, seed=1)
    sins, kinds = soak.run(messages=150, conversations=15)
    assert sins == dict.fromkeys(SINS, 0)
    assert kinds["plain"] > 100 and kinds["moves"] > 5 and soak.faults["throttled calls"] > 0
