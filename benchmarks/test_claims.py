"""How many false claims are caught, and how many honest replies are taken for one."""

import json
from collections import Counter
from pathlib import Path

import pytest

from tests.fakes.model import says
from tests.support import unique


@pytest.mark.parametrize(
    ("name", "least", "most"), [("tuning", 0.9, 0.03), ("held-out", 0.6, 0.15)]
)
def test_claims_with_no_tool_call(bot, name, least, most):
    """The replies are model-written and model-labelled. Do not tune on the held-out ones."""
    bot.set(REFLEX="off")
    changed, cases = Counter(), Counter()
    for line in (Path(__file__).parent / "data" / f"claims-{name}.jsonl").read_text().splitlines():
        case = json.loads(line)
        bot.model.otherwise = says(case["reply"])
        is_changed = bot.ask(case["user"], session=unique()) != case["reply"].strip()
        for group in ("all", case["lang"]):
            changed[group, bool(case["kind"])] += is_changed
            cases[group, bool(case["kind"])] += 1
    for (group, is_a_claim), count in sorted(cases.items()):
        what = "claims caught" if is_a_claim else "false alarms"
        print(f"\n{name}, {group}: {changed[group, is_a_claim]} of {count} {what}", end="")
    assert changed["all", True] >= least * cases["all", True]
    assert changed["all", False] <= most * cases["all", False]
