"""The soak at full size."""

from tests.soak.counting import SINS
from tests.soak.run import Soak


def test_2000_messages_in_50_conversations(channels, proxy, tmp_path):
    soak = Soak(channels, proxy, tmp_path, seed=1)
    sins, kinds = soak.run(messages=2_000, conversations=50)
    print(f"\nfaults: {dict(soak.faults)}\nsins: {dict(sins)}\nreplies: {dict(kinds)}")
    assert sins == dict.fromkeys(SINS, 0) and all(soak.faults.values())
    assert kinds["plain"] > 1_400 and kinds["moves"] > 200
