"""Decides when something fails, and keeps count."""

import random
import threading
import time
from collections import Counter

from tests.fakes.server import HANG_UP

FIRST_BY = 3  # Each fault strikes by its third chance, so that a short run has them all.


class Faults:
    def __init__(self, seed):
        self.dice, self.counts, self.log = random.Random(seed), Counter(), []
        self._chances, self._outages, self._lock = Counter(), Counter(), threading.Lock()

    def strikes(self, fault, chance, about=""):
        with self._lock:
            self._chances[fault] += 1
            is_due = not self.counts[fault] and self._chances[fault] >= FIRST_BY
            if is_struck := is_due or self.dice.random() < chance:
                self.add(fault, about)
        return is_struck

    def add(self, fault, about=""):
        self.counts[fault] += 1
        self.log.append(f"{time.strftime('%X')} {fault}: {about}")

    def on_a_call(self, service, call, forward, *, busy, broken, tries, chance):
        """Answer for a service. An outage fails the same `call` for all of a client's `tries`."""
        if not self._outages[call] and self.strikes(f"{service} outages", chance / 2, call):
            self._outages[call] = tries
        if self._outages[call]:
            self._outages[call] -= 1
            return broken
        if self.strikes(f"{service} 5xx", chance, call):
            return broken
        if self.strikes(f"{service} rate limits", chance, call):
            return busy
        reply = forward()
        return HANG_UP if self.strikes(f"{service} lost responses", chance, call) else reply
