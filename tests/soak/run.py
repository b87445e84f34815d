"""Runs the conversations on a stack, and gathers the evidence."""

import itertools
import random
import threading
import time
import traceback
from collections import Counter
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack

from tests.channels import settings_for
from tests.fakes import model
from tests.fakes.site import NOTES, FakeSite
from tests.soak import scenes
from tests.soak.chats import ApiChat, Room
from tests.soak.counting import Count, went_well
from tests.soak.faults import Faults
from tests.soak.model import FaultyModel
from tests.soak.record import Evidence
from tests.soak.services import FaultyLine, FaultySlack
from tests.support import TOKEN, eventually

PROGRESS_SECONDS = 60
MOST_BROKEN_OFF = 20
EXTRA_SECONDS = 300  # For a short run in which some kind has not yet gone well.
SETTINGS = {
    "API_TOKEN": TOKEN,
    "OPENAI_API_KEY": model.KEY,
    "TURN_SECONDS": "15",
    "WINDOW_BYTES": "8000",  # So that most conversations are archived, summarised and indexed.
    "HEAD_ACCESS": "everyone",
    "CAMERA_ACCESS": "everyone",
    "PUBLIC_URL": "https://bot.invalid",  # It is only written into the addresses of photos.
    **dict.fromkeys(
        (
            *("DAILY_TOKENS", "DAILY_TOKENS_PER_PERSON", "OWNER_DAILY_TOKENS"),
            *("GUEST_DAILY_TOKENS", "GUEST_DAILY_TOKENS_PER_PERSON"),
        ),
        "1000000000",
    ),
}
FAULTS = (
    *(
        f"{service} {fault}"
        for service in ("Slack", "LINE")
        for fault in ("5xx", "rate limits", "lost responses", "outages")
    ),
    *("model 429s", "model 500s", "model hangs", "cut replies"),
    *("repeated messages", "expired reply tokens"),
)
KINDS = (
    *("say", "reflex", "move", "snap", "see", "document", "find", "note", "approve", "deny"),
    *("link", "keep", "know", "forget", "unsent messages", "erases in mid-turn"),
    *("item", "event", "table", "sum", "remind", "snooze", "hook", "token"),
    *("Slack presses", "LINE postbacks"),
    *("by the API", "by a post", "by a stream", "by reply", "by push"),
)


class Soak:
    """Sends at least so many messages, and goes on until each of `kinds` has gone well."""

    def __init__(self, stack, folder, messages, *, length, talkers, kinds=KINDS, seed=1):
        self.folder, self.faults = folder, Faults(seed)
        self._messages, self._length, self._seed = messages, length, seed
        self._talkers, self._broken_off = talkers, []
        self.stack = stack(self, folder)
        self._wanted = [*kinds, *FAULTS, *stack.FAULTS]
        self.chats, self.by_id, self.seen = [], {}, Counter()
        self.sent, self.is_talking, self.wants_more = 0, True, True
        self.is_over, self._numbers, self._lock = (
            threading.Event(),
            itertools.count(),
            threading.Lock(),
        )

    def next_mark(self):
        with self._lock:
            self.sent += 1
            return f"mark{self.sent}x"

    def lacks(self, fault):
        return not self.faults.counts[fault]

    def run(self):
        """Return the count, and what was wanted and never happened. The details go into files."""
        started = time.monotonic()
        with ExitStack() as parts:
            settings = self._start_services(parts)
            self.stack.start(parts, settings)
            pool = parts.enter_context(ThreadPoolExecutor(100))
            parts.callback(self.is_over.set)
            duties = [pool.submit(duty) for duty in self.stack.duties()]
            self._talk(pool, duties)
            eventually(self.stack.is_idle, 600)
            with ThreadPoolExecutor(4) as readers:
                list(readers.map(lambda chat: chat.close(), self.chats))
            count = Count(self._evidence())
        count.seen += self.seen
        count.sins["unanswered"] += self._broken_off
        self._report(count, time.monotonic() - started)
        wanted = [*self._wanted, *["by speech"] * self.stack.has_a_room]
        return count, [each for each in wanted if not (count.seen + self.faults.counts)[each]]

    def _start_services(self, parts):
        self.slack = parts.enter_context(FaultySlack(self.faults))
        self.line = parts.enter_context(FaultyLine(self.faults))
        self.model = parts.enter_context(FaultyModel(self.faults))
        self._site = parts.enter_context(FakeSite())
        return {
            **SETTINGS,
            **settings_for(self.slack, self.line),
            "OPENAI_BASE_URL": f"{self.model.url}/v1",
            "PLUGINS": f"{self._site.publish(NOTES)}#share&confirm",
        }

    def _talk(self, pool, duties):
        self.chats.append(first := ApiChat(self))
        first.ask("document")  # An instance that has seen none takes 30 s to look again.
        talkers = [pool.submit(self._converse) for _ in range(self._talkers)]
        if self.stack.has_a_room:
            talkers.append(pool.submit(self._play, scenes.talk_aloud, random.Random(self._seed)))
        started = told = due = time.monotonic()
        while not all(each.done() for each in talkers):
            for ended in wait([*talkers, *duties], 0.2, FIRST_EXCEPTION).done:
                ended.result()
            if self.sent < self._messages:
                due = time.monotonic() + EXTRA_SECONDS
            elif self.wants_more:
                self.wants_more = bool(self._missing()) and time.monotonic() < due
            if time.monotonic() > told + PROGRESS_SECONDS:
                told = time.monotonic()
                print(f"{told - started:5.0f} s: {self.sent:,} messages", flush=True)
        self.is_talking = False

    def _converse(self):
        while self.wants_more:
            dice = random.Random(f"{self._seed} {(number := next(self._numbers))}")
            self._play(scenes.converse, number, dice, dice.randint(1, 2 * self._length))

    def _play(self, scene, *arguments):
        """A conversation that cannot go on is a sin, and no reason to lose the rest of the run."""
        try:
            scene(self, *arguments)
        except Exception:
            self._broken_off.append(traceback.format_exc())
            if self.is_over.is_set() or len(self._broken_off) > MOST_BROKEN_OFF:
                raise

    def _missing(self):
        seen = {*+self.seen, *+self.faults.counts}
        for chat in [each for each in self.chats if not isinstance(each, Room)]:
            answers = {answer.turn: answer for answer in reversed(chat.answers())}
            seen |= {m.kind for m in [*chat.messages] if went_well(m, answers.get(m.turn))}
            seen |= {f"by {answer.how}" for turn, answer in answers.items() if turn}
        return set(self._wanted) - seen

    def _evidence(self):
        return Evidence(
            [chat.transcript for chat in self.chats],
            self.stack.completed(),
            self.stack.sentences,
            [call.body.decode() for call in self._site.calls],
            self.stack.kept(),
            self.model.recalled,
            self.model.shown,
        )

    def _report(self, count, seconds):
        sins = [f"{name}: {line}" for name, lines in count.sins.items() for line in lines]
        others = [
            f"{message.kind}: {answer.text[:90]!r}"
            for chat in self.chats
            for message in chat.messages
            for answer in chat.transcript.answers
            if answer.turn == message.turn and not went_well(message, answer)
        ]
        for name, lines in {"sins": sins, "faults": self.faults.log, "others": others}.items():
            (self.folder / f"{name}.txt").write_text("".join(f"{line}\n" for line in lines))
        print(f"\n{self.sent:,} messages in {len(self.chats):,} chats, in {seconds:.0f} s")
        for title, figures in [("Faults", self.faults.counts), ("Seen", count.seen)]:
            print(f"{title}: {dict(sorted(figures.items()))}")
        print(f"Sins: {count.totals}", *sins[:30], f"Details and logs: {self.folder}", sep="\n")
