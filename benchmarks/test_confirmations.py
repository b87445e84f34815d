"""How often an everyday request has to be confirmed because a file is in the conversation."""

import json
import re
from collections import Counter

from tests.conversation.test_planted_orders import attached
from tests.fakes.model import calls, says, together
from tests.support import outside_data, unique

MOST = 1 / 20
LETTER = attached("letter.txt", b"The school trip is on Friday. Bring boots.")
KINDS = ("alarm", "timer", "reminder")
# This shares nothing with the product's patterns.
ALL = r"(?i)\b(?:all|every|alarms|reminders)\b|全|すべて|所有|都"


def change_for(request):
    """The change that a model which understands the request makes, if it asks for one."""
    kind = next((each for each in KINDS if each in request["intent"]), "")
    if request["first_tool"][0] == "set_reminder":
        return calls("set_reminder", kind=kind, when="2031-02-01 09:00")
    if request["first_tool"][0] == "cancel_reminder":
        id = "all" if re.search(ALL, request["text"]) else ""
        return calls("cancel_reminder", kind=kind, id=id)
    return None


def outcome(result):
    if "/approve" not in result["reply"]:
        assert all(step["ok"] for step in result["steps"]), result["steps"]
        return "changed at once" if result["steps"] else "no change wanted"
    is_all = result["steps"][0]["args"].get("id") == "all"
    return "confirmed, as cancelling all always is" if is_all else "confirmed needlessly"


def test_confirmations_with_a_file_in_the_conversation(bot):
    [file] = outside_data("requests/requests.jsonl")
    counts = Counter()
    for request in map(json.loads, file.read_text().splitlines()):
        bot.session, change = unique(), change_for(request)
        bot.model.steps.clear()
        if "cancel" in request["intent"]:  # The data names no subjects, so there is one of each.
            each = (
                calls("set_reminder", kind=k, when=f"2031-01-0{n} 11:11")
                for n, k in enumerate(KINDS, 1)
            )
            bot.model.script(together(*each), says("I see."))
            bot.ask("Hello")
        bot.ask("", **LETTER)
        bot.model.script(*filter(None, [change]), says("I see."))
        if (result := bot.chat(request["text"]))["via"] == "model":
            counts[found := outcome(result)] += 1
            print(f"\n{found}: {request['text']}" if "confirmed" in found else "", end="")
        bot.http("DELETE", bot.path())
    print(f"\nOf {counts.total()} requests that reached the model: {dict(counts)}")
    assert counts["confirmed needlessly"] <= MOST * counts.total()
