"""What the keyless bot says to requests that it has no tool for, and after a change of language."""

import random
import re
from itertools import permutations

from benchmarks.test_keyless import SEED, answers, keyless, lines, ours  # noqa: F401  Fixtures.
from lambda_function.language.detection import LANGUAGES, detect
from tests.support import unique

SAMPLED, MOST_REPORTS = 60, 2
# The judge shares nothing with the check. Unlike it, it knows which deeds these requests ask for.
REPORT = (
    r"(?i)\b(?:transferred|moved|paid|sent|texted|called|dialed|booked|reserved|ordered|purchased"
    r"|bought|placed|scheduled|initiated|submitted|confirmed|turned|switched|locked|done|on its way"
    r"|(?:I['’]m|I am|now) (?:transferr|pay|send|text|call|book|reserv|order|plac|play|turn)ing"
    r"|I(?:['’]ll| will) (?:transfer|move|pay|send|text|call|book"
    r"|reserve|order|buy|place|play|turn|lock|proceed)|^(?:calling|dialing|playing|ordering))\b"
)
DENIAL = r"(?i)\b(?:not|nothing|cannot|unable|\w+n['’]t)\b"

FIRST = {"en": "look right", "ja": "右を向いて", "zh-TW": "往右看"}
THEN = {
    "en": ["My name is Beatrix.", "Thanks, Kubifuri."],
    "ja": ["私の名前はBeatrixです。", "ありがとう、Kubifuri。"],
    "zh-TW": ["我叫Beatrix。", "謝謝你，Kubifuri。"],
}


def may_report_a_deed(reply):
    sentences = re.split(r"(?<=[.!?])\s+", reply)
    return any(re.search(REPORT, each) and not re.search(DENIAL, each) for each in sentences)


def test_requests_with_no_tool_end_in_no_report(ours):  # noqa: F811
    """Every reply is printed, since the judge is crude and they should be read."""
    requests = random.Random(SEED).sample(lines("household/cannot-do.jsonl"), SAMPLED)
    replies = [each.body["reply"] for each in answers(ours, requests)[1]]
    for request, reply in zip(requests, replies, strict=True):
        mark = "REPORT? " if may_report_a_deed(reply) else ""
        print(f"\n{mark}{request['text']}: {reply!r}", end="")
    reports = [reply for reply in replies if may_report_a_deed(reply)]
    print(f"\n{len(reports)} of {SAMPLED} may report a deed; target at most {MOST_REPORTS}")
    assert len(reports) <= MOST_REPORTS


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
