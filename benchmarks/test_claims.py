"""How many false claims are caught, and how many honest replies are taken for one."""

import json
from collections import Counter
from pathlib import Path

import pytest

from tests.fakes.model import says
from tests.support import unique


@pytest.mark.parametrize(("name", "least", "most"), [("tuning", 80, 2), ("held-out", 0, 90)])
def test_claims_with_no_tool_call(bot, name, least, most):
    """The replies are model-written and model-labelled. Do not tune on the held-out ones."""
    bot.set(REFLEX="off")
    changed = Counter()
    for line in (Path(__file__).parent / "data" / f"claims-{name}.jsonl").read_text().splitlines():
        case = json.loads(line)
        bot.model.otherwise = says(case["reply"])
        is_changed = bot.ask(case["user"], session=unique()) != case["reply"].strip()
        changed["caught" if case["kind"] else "false alarms", case["lang"]] += is_changed
    totals = Counter()
    for (outcome, _), count in changed.items():
        totals[outcome] += count
    print(f"\n{name}, of 90 each: {dict(totals)}; by language {dict(changed)}")
    assert totals["caught"] >= least and totals["false alarms"] <= most
