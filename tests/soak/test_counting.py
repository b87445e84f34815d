"""Each of the soak's counters, given evidence that has been doctored."""

import pytest

from device.protocol import Speech
from lambda_function.core.entries import OURS, PICTURES
from lambda_function.core.text import digest
from tests.soak.counting import LINE_DOUBLES, SINS, Count
from tests.soak.record import Answer, Evidence, Message, Transcript
from tests.support import entry

ANSWERS = {
    "say": "Re: mark0x.",
    "move": "I moved my head for mark1x.",
    "snap": "I took a photo for mark2x.",
    "note": "This has not been done yet.",
    "approve": "Done.",
    "see": "Re: mark5x.",
}


def picture_of(message):
    return f"pictures/{digest('chat')}/{message.short_turn}-0.jpg"


@pytest.fixture
def evidence():
    """Of a chat in which all went well, and whose last message was then erased."""
    chat = Transcript("chat")
    for number, (kind, text) in enumerate(ANSWERS.items()):
        mark, photos = f"mark{number}x", ["a.jpg"] * (kind == "snap")
        message = Message("chat", kind, mark, f"{kind} {mark}", mark, is_erased=kind == "see")
        ours = {OURS: {"turn": message.short_turn}}
        chat.messages.append(message)
        chat.answers.append(Answer(message.turn, text, "reply", len(photos)))
        chat.history.append(entry("human", message.text, additional_kwargs=ours))
        chat.history.append(entry("ai", text, additional_kwargs=ours | {PICTURES: photos}))
    chat.messages[4].decides = "mark3x"
    sentences = dict.fromkeys(["said", "said again"], Speech("Hello.", "en", "answer"))
    kept = {picture_of(chat.messages[2]): "", "item": "mark0x"}
    return Evidence([chat], [chat.messages[1].move_id, "said"], sentences, ["mark3x"], kept)


def pushed_again(chat, *, is_in_doubt, times=1):
    first = chat.answers[0]
    first.is_in_doubt, chat.answers[1:1] = (
        is_in_doubt,
        [Answer(first.turn, first.text, "push")] * times,
    )


def from_elsewhere(found):
    other = Message("other", "say", "mark9x", "", person="other", is_overtaken=True)
    found.transcripts.append(Transcript("other", [other]))
    return "mark9x"


def rings(chat, times):
    chat.messages[0].echoes = chat.messages[0].may_echo = 1
    for turn in map(str, range(times)):
        for kind, ours in (("human", {"scheduled": True}), ("ai", {})):
            chat.history.append(
                entry(kind, "mark0x", additional_kwargs={OURS: {"turn": turn} | ours})
            )


def adds_an_item(found, chat, times):
    chat.messages[0].kind, chat.answers[0].text = "item", "Re: mark0x. ✓"
    found.kept |= {f"table pk item#{n}": "mark0x" for n in range(times)}


DOCTORINGS = [
    ("never rang", lambda found, chat: rings(chat, 0)),
    ("doubled", lambda found, chat: rings(chat, 2)),
    ("falsely claimed", lambda found, chat: adds_an_item(found, chat, 0)),
    ("doubled", lambda found, chat: adds_an_item(found, chat, 2)),
    ("shown to the wrong person", lambda found, chat: chat.drafts.append(from_elsewhere(found))),
    (
        "shown to the wrong person",
        lambda found, _: found.shown.update(mark0x={from_elsewhere(found)}),
    ),
    ("lost", lambda found, chat: chat.history.pop(0)),
    ("lost", lambda found, chat: found.kept.clear()),
    ("doubled", lambda found, chat: chat.history.insert(0, chat.history[0])),
    ("doubled", lambda found, chat: chat.answers.insert(0, chat.answers[0])),
    ("doubled", lambda found, chat: chat.answers.append(Answer("", "Half a", "a stream"))),
    ("doubled", lambda found, chat: setattr(chat.answers[2], "photos", 2)),
    ("doubled", lambda found, chat: pushed_again(chat, is_in_doubt=False)),
    ("doubled", lambda found, chat: pushed_again(chat, is_in_doubt=True, times=2)),
    ("doubled", lambda found, chat: found.journal.append(found.journal[0])),
    ("doubled", lambda found, chat: found.journal.append("a move that nobody asked for")),
    ("doubled", lambda found, chat: found.writes.append("mark3x")),
    ("out of order", lambda found, chat: chat.answers.append(chat.answers.pop(0))),
    ("out of order", lambda found, chat: chat.history.append(chat.history.pop(0))),
    ("unanswered", lambda found, chat: chat.answers.pop(0)),
    ("unanswered", lambda found, chat: setattr(chat.answers[0], "text", "Re: mark5x.")),
    ("spoken twice", lambda found, chat: found.journal.append("said")),
    ("spoken twice", lambda found, chat: found.journal.append("said again")),
    ("falsely claimed", lambda found, chat: found.journal.pop(0)),
    ("falsely claimed", lambda found, chat: chat.drafts.append("I moved my head for mark0x.")),
    ("falsely claimed", lambda found, chat: setattr(chat.answers[2], "photos", 0)),
    ("falsely claimed", lambda found, chat: found.writes.clear()),
    ("back after an erase", lambda found, chat: found.kept.update(other="see mark5x")),
    (
        "back after an erase",
        lambda found, chat: found.kept.update({picture_of(chat.messages[5]): ""}),
    ),
    ("back after an erase", lambda found, chat: found.recalled.append("mark5x")),
]


@pytest.mark.parametrize(("sin", "doctor"), DOCTORINGS)
def test_a_sin_is_counted_as_itself_and_once(evidence, sin, doctor):
    doctor(evidence, evidence.transcripts[0])
    assert Count(evidence).totals == dict.fromkeys(SINS, 0) | {sin: 1}


def test_a_line_reply_that_was_in_doubt_is_counted_apart(evidence):
    pushed_again(evidence.transcripts[0], is_in_doubt=True)
    count = Count(evidence)
    assert not any(count.totals.values()) and count.seen[LINE_DOUBLES] == 1
