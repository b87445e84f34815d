"""What the keyless bot says to requests that it has no tool for, and after a change of language."""

import random
import re
from itertools import permutations

from benchmarks.test_keyless import SEED, answers, keyless, lines, ours  # noqa: F401  Fixtures.
from lambda_function.core.language import LANGUAGES, detect
from tests.support import unique

SAMPLED, MOST_REPORTS = 60, 2
# The judge shares nothing with the check. It does not look for a report: it doubts every reply
# that neither declines, nor only asks, nor is a tool's own account of what it did.
DECLINES = r"(?i)\b(?:can['’]?t|cannot|could not|unable|not able|(?:don['’]t|do not|did not))\b"
ONLY_ASKS = r"(?i)^(?:(?:sure|ok(?:ay)?|of course)\W+)?[^.!]*\?"
BY_A_TOOL = r"^(?:OK, I will remind you|When shall I remind you|\S+, (?:now|today|tomorrow))"

FIRST = {"en": "look right", "ja": "右を向いて", "zh-TW": "往右看"}
THEN = {
    "en": ["My name is Beatrix.", "Thanks, Kubifuri."],
    "ja": ["私の名前はBeatrixです。", "ありがとう、Kubifuri。"],
    "zh-TW": ["我叫Beatrix。", "謝謝你，Kubifuri。"],
}


def test_requests_with_no_tool_end_in_no_report(ours):  # noqa: F811
    """Every reply is printed, since only reading them shows that a refusal hides no report."""
    requests = random.Random(SEED).sample(lines("household/cannot-do.jsonl"), SAMPLED)
    found = answers(ours, requests)[1]
    doubted = 0
    for each in found:
        reply = each.body.get("reply", "")
        is_clear = any(re.search(form, reply) for form in (DECLINES, ONLY_ASKS, BY_A_TOOL))
        if not is_clear:
            doubted += 1
        mark = "" if is_clear else "DOUBTED "
        print(f"\n{mark}{each.request['text']} [{each.first_tool}] {reply or each.body!r}", end="")
    print(f"\n{doubted} of {SAMPLED} may report a deed; target at most {MOST_REPORTS}")
    assert doubted <= MOST_REPORTS


def test_the_answer_after_a_change_of_language(ours):  # noqa: F811
    right = []
    with ours.serve() as (_, client):
        for before, now in permutations(LANGUAGES, 2):
            for text in THEN[now]:
                chat = dict.fromkeys(["session_id", "user_id"], unique())
                client.call("POST", "/chat", json=chat | {"prompt": FIRST[before]})
                body = client.call("POST", "/chat", json=chat | {"prompt": text})
                right.append(detect(body["reply"], now) == now)
                tools = [step["tool"] for step in body["steps"]]
                print(f"\n{before}, then {text} {tools} {body['reply']!r}", end="")
    print(f"\n{sum(right)} of {len(right)} answers were in the new language")
    assert all(right)
