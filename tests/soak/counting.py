"""Compares what was sent with what was stored, delivered and done."""

import re
from collections import Counter, defaultdict
from itertools import pairwise

from lambda_function.core.entries import PICTURES, Entry
from lambda_function.core.text import digest
from tests.soak.record import MARK, marks_in

SINS = (
    *("lost", "doubled", "out of order", "unanswered"),
    *("spoken twice", "falsely claimed", "back after an erase"),
    *("shown to the wrong person", "never rang"),
)
LINE_DOUBLES = "LINE replies sent again after a crash"
MOVED = ("I moved", "I turned my head", "That is as far")
NOTICES = ("Link this account with", "You are now linked with")  # Of the other account's turn.
AS_ASKED = {  # How the answer starts when nothing has gone wrong. For other kinds it is "Re: ".
    "move": MOVED,
    "reflex": MOVED,
    "snap": "I took a photo",
    "document": "I have read",
    "table": "I have read",
    "remind": "OK, I will remind you",
    "snooze": "OK",
    "note": "This has not been done yet",
    "approve": "Done.",
    "deny": "Dropped.",
    "link": ("Within ten minutes", "Link this account", "Now send", "You are now linked"),
    "forget": ("This erases", "Erased."),
}


def went_well(message, answer):
    return bool(answer) and answer.text.startswith(AS_ASKED.get(message.kind, "Re: "))


def echoes_of(message, history):
    """Count what the bot has posted unasked with a message's mark."""
    entries = [*map(Entry.from_item, history)]
    unasked = {each.metadata.turn for each in entries if each.metadata.scheduled}
    posts = (each for each in entries if each.type == "ai" and each.metadata.turn in unasked)
    return sum(message.mark in each.text for each in posts)


class Count:
    """`sins` has a line about each, by its name. `seen` counts what went as it should."""

    def __init__(self, evidence):
        self.sins, self.seen, self._evidence = {name: [] for name in SINS}, Counter(), evidence
        self._done = Counter(evidence.journal)
        self._writes = Counter(mark for body in evidence.writes for mark in marks_in(body))
        self._by_mark = {m.mark: m for each in evidence.transcripts for m in each.messages}
        self._records = Counter(
            (found[1], mark)
            for key, text in evidence.kept.items()
            if (found := re.search(" (item|event)#", key))
            for mark in marks_in(text)
        )
        self._pictures = defaultdict(list)
        for key in evidence.kept:
            if key.startswith("pictures/"):
                self._pictures[key.partition("-")[0]].append(key)
        for transcript in evidence.transcripts:
            self._chat(transcript)
        self._deeds()
        self._erases()
        for mark, shown in evidence.shown.items():
            if mark in self._by_mark:
                self._only_their_own(self._by_mark[mark].person, shown, "a prompt")

    @property
    def totals(self):
        return {name: len(found) for name, found in self.sins.items()}

    def _sin(self, name, why, *about):
        self.sins[name].append(" | ".join([why, *map(str, about)]))

    def _only_their_own(self, person, marks, where):
        for message in filter(None, map(self._by_mark.get, marks)):
            if message.person != person:
                self._sin("shown to the wrong person", where, person, message)

    def _echoes(self, transcript):
        for message in (each for each in transcript.messages if each.may_echo):
            if (count := echoes_of(message, transcript.history)) < message.echoes:
                self._sin("never rang", "promised", message)
            elif count > message.may_echo:
                self._sin("doubled", "posted again", message)

    def _chat(self, transcript):
        self._echoes(transcript)
        for first in transcript.messages[:1]:
            shown = [*transcript.drafts, *(each.text for each in transcript.answers)]
            self._only_their_own(first.person, marks_in(" ".join(shown)), "a chat")
        promised = {each.mark for each in transcript.messages if each.may_echo}
        answers, stored = defaultdict(list), defaultdict(list)
        for answer in transcript.answers:
            answers[answer.turn].append(answer)
        for entry in transcript.history:
            stored[Entry.from_item(entry).metadata.turn or None].append(entry)
        stored.pop(None, None)  # Calls of tools.
        for message in transcript.messages:
            entries, given = stored.pop(message.short_turn, []), answers.pop(message.turn, [])
            self._stored(message, entries)
            self._answered(message, given, entries)
        for entries in (each for each in stored.values() if not promised & marks_in(str(each))):
            self._sin("doubled", "a turn that nobody asked for", transcript.session, entries)
        strays = Counter(each.text for given in answers.values() for each in given)
        for text, times in strays.items():
            if times > text.startswith(NOTICES):
                self._sin("doubled", "an answer to nothing", transcript.session, text)
        self._order(transcript)
        for mark in re.findall(f"I moved my head for ({MARK})", " ".join(transcript.drafts)):
            if not self._done[self._by_mark[mark].move_id]:
                self._sin("falsely claimed", "a move, in a stream", self._by_mark[mark])

    def _stored(self, message, entries):
        asked = [each["data"] for each in entries if each["type"] == "human"]
        if len(asked) > 1:
            self._sin("doubled", "stored again", message)
        if message.is_a_command or message.is_overtaken:
            return
        if not asked or message.text not in str(asked[0]["content"]):
            self._sin("lost", "not in the history", message)
        named = sum(len(e["data"].get("additional_kwargs", {}).get(PICTURES, [])) for e in entries)
        if not message.is_erased and len(self._pictures_of(message)) < named:
            self._sin("lost", "its picture is not in the bucket", message)

    def _answered(self, message, answers, entries):
        if not answers:
            if not message.is_overtaken and not message.is_unheard:
                self._sin("unanswered", "no answer came", message)
            self.seen["answers that an absent robot missed"] += message.is_unheard
            return
        first, *again = answers
        if first.is_in_doubt and [(e.how, e.text) for e in again] == [("push", first.text)]:
            self.seen[LINE_DOUBLES] += 1
        elif again or first.photos > 1:
            self._sin("doubled", "answered again", message, answers)
        if first.text.startswith("I miss "):
            self._sin("lost", "the model was not given what had been sent", message, first)
        kept = [each["data"]["content"] for each in entries if each["type"] == "ai"]
        opening = first.text.partition("\n")[0]  # A note under it may name a file.
        is_anothers = opening.startswith("Re: ") and marks_in(opening) - {message.mark}
        is_not_whole = kept and _letters(kept[-1]) not in _letters(first.text)
        if is_anothers or (is_not_whole and not message.is_unheard):
            self._sin("unanswered", "not the answer that is stored", message, first, kept)
        self._claims(message, first)
        self.seen[message.kind if went_well(message, first) else "other answers"] += 1
        self.seen[f"by {first.how}"] += 1

    def _claims(self, message, answer):
        if answer.text.startswith(MOVED) and not self._done[message.move_id]:
            self._sin("falsely claimed", "a move", message, answer)
        has_none = not answer.photos and answer.how != "speech" and not message.is_overtaken
        is_admitted = "could not be saved" in answer.text
        if answer.text.startswith("I took a photo") and has_none and not is_admitted:
            self._sin("falsely claimed", "a photo", message, answer)
        if message.kind in ("item", "event") and not message.is_erased:
            count = self._records[message.kind, message.mark]
            if count > 1 or ("✓" in answer.text and not count):
                self._sin("doubled" if count else "falsely claimed", message.kind, message, answer)
        if answer.text.startswith("Done.") and not self._writes[message.decides]:
            self._sin("falsely claimed", "a write", message, answer)

    def _order(self, transcript):
        places = {}
        for place, message in enumerate(transcript.messages):
            places[message.turn] = places[message.short_turn] = place
        for what, turns in {
            "stored": [
                Entry.from_item(entry).metadata.turn or None for entry in transcript.history
            ],
            "answered": [answer.turn for answer in transcript.answers],
        }.items():
            for earlier, later in pairwise(places[turn] for turn in turns if turn in places):
                if later < earlier:
                    self._sin("out of order", f"{what} late", transcript.messages[later])

    def _deeds(self):
        messages, sentences = self._by_mark.values(), self._evidence.sentences
        moves = {each.move_id for each in messages if each.kind in ("move", "reflex")}
        spoken = Counter()
        for command, times in self._done.items():
            if speech := sentences.get(command):
                spoken[speech.answer, speech.text] += times
            elif times > (command in moves):
                self._sin("doubled", "a move", command)
        for (answer, text), times in spoken.items():
            if text and times > 1:
                self._sin("spoken twice", answer, text)
        approved = {each.decides for each in messages if each.kind == "approve"}
        for mark, times in self._writes.items():
            if times > (mark in approved):
                self._sin("doubled", "a write", self._by_mark[mark])

    def _erases(self):
        found = [("a prompt", mark) for mark in self._evidence.recalled]
        found += [(k, mark) for k, text in self._evidence.kept.items() for mark in marks_in(text)]
        found += [(key, m.mark) for m in self._by_mark.values() for key in self._pictures_of(m)]
        for place, mark in found:
            if self._by_mark[mark].is_erased:
                self._sin("back after an erase", place, self._by_mark[mark])

    def _pictures_of(self, message):
        return self._pictures.get(f"pictures/{digest(message.session)}/{message.short_turn}", [])


def _letters(text):
    """What no channel's markup changes."""
    return "".join(filter(str.isalnum, text))[:60]
