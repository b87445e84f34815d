"""Decides what to do with each command, and carries it out at most once."""

from __future__ import annotations

import base64
import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from device.gestures import Keyframe
from device.journal import Journal
from device.motion import Head
from device.mover import Mover
from device.protocol import PRESENCE_ID, Command, Kind, Pose, ProtocolError, Report, Status
from device.tools import Tools
from device.voice.mouth import Mouth
from device.voice.timers import Timers

if TYPE_CHECKING:  # It needs OpenCV.
    from device.eyes.sight import Sight

MAX_CLOCK_LAG_SECONDS = 3
KEPT_CAPTURES = 100
PHOTO_SECONDS = 7  # After its command has expired. Later the bot is no longer there to take it.
RESEND_SECONDS = 30

log = logging.getLogger(__name__)


class Robot:
    def __init__(
        self,
        head: Head,
        journal: Journal,
        send: Callable[[Report], None],
        mouth: Mouth | None = None,
        *,
        has_ears: bool = False,
        sight: Sight | None = None,
        idles: bool = False,
        tools: Tools | None = None,
    ) -> None:
        self._mouth, self._sight, self._tools = mouth, sight, tools
        parts = {"head": head, "voice": mouth, "ears": has_ears, "eyes": sight}
        self._has = tuple(name for name, part in parts.items() if part)
        self._captures: deque[str] = deque(maxlen=KEPT_CAPTURES)  # No photo goes into the journal.
        self._saying: set[str] = set()
        self._timers = Timers(mouth) if mouth else None
        self._head = head
        self._journal = journal
        self._send = send
        self._mover = Mover(head, sight, idles, journal.record_pose)
        self._running: dict[str, threading.Event] = {}  # Each command's signal to stop.
        self._lock = threading.Lock()

    def presence(self, status: Status) -> Report:
        report, gestures = self._report(PRESENCE_ID, status), tuple(self._head.own_gestures)
        tools = self._tools.announcement if self._tools and status is Status.ONLINE else ""
        return replace(report, has=self._has, gestures=gestures, tools=tools)

    def announce(self) -> None:
        """Say that we are online, and repeat the reports that a broken link may have lost."""
        self._send(self.presence(Status.ONLINE))
        with self._lock:
            for report in self._journal.latest(10):
                is_over = report.id not in {*self._running, *self._saying}
                if time.time() - report.clock < RESEND_SECONDS and is_over:
                    self._send(report)

    def receive(self, payload: bytes, retained: bool) -> None:
        """Called on the transport's thread, which nothing may bring down."""
        try:
            if retained:
                raise ProtocolError("it was retained, so it is an old one")
            with self._lock:
                self._accept(Command.decode(payload))
        except ProtocolError as error:
            log.warning("Ignored a command: %s.", error)
            if error.command_id and not self._journal.find(error.command_id):
                self._send(self._report(error.command_id, Status.REJECTED, str(error)))
        except Exception:
            log.exception("A command could not be accepted.")

    def close(self) -> None:
        with self._lock:
            self._stop_moving()
        self._mover.close()
        if self._mouth and self._timers:
            self._timers.close()
            self._mouth.close()

    def _accept(self, command: Command) -> None:
        if command.kind is Kind.PING:
            self._send(self.presence(Status.ONLINE))
        elif command.id in self._running or command.id in self._captures:
            log.info("Command %s is already running.", command.id)
        elif command.id in self._saying:
            self._send(self._report(command.id, Status.ACCEPTED))
        elif known := self._journal.find(command.id):
            self._send(known)
        elif refusal := self._refusal(command):
            log.warning("Refused command %s: %s %s", command.id, refusal.status, refusal.detail)
            self._journal.record(refusal)
            self._send(refusal)
        elif self._sight and command.kind is Kind.CAPTURE:
            self._captures.append(command.id)
            self._mover.submit(partial(self._capture, self._sight, command))
        else:
            # On disk before the first pulse: this is the answer if the power goes mid-move.
            self._journal.record(self._report(command.id, Status.FAILED, "the robot restarted"))
            self._begin(command)

    def _begin(self, command: Command) -> None:
        if self._timers and command.kind is Kind.TIMER:
            self._timers.set(command.name, command.seconds or 0, command.speech)
            self._journal.record(report := self._report(command.id, Status.DONE))
            self._send(report)
        elif self._mouth and command.speech:
            self._saying.add(command.id)
            self._send(self._report(command.id, Status.ACCEPTED))
            self._mouth.say(command.speech, command.expires_at, partial(self._said, command.id))
        elif self._tools and command.kind is Kind.CALL:
            self._running[command.id] = threading.Event()
            self._tools.call(command, partial(self._called, command.id))
        elif self._mouth and command.kind is Kind.HUSH:
            self._mouth.hush()
            self._journal.record(report := self._report(command.id, Status.DONE))
            self._send(report)
        else:
            if command.kind is not Kind.FOLLOW:
                self._stop_moving()
            stop = self._running[command.id] = threading.Event()
            self._mover.submit(partial(self._carry_out, command, stop))

    def _said(self, command_id: str, status: Status, detail: str) -> None:
        report = self._report(command_id, status, detail)
        with self._lock:
            self._saying.discard(command_id)
            try:
                self._journal.record(report)
            finally:
                self._send(report)

    def _called(self, command_id: str, status: Status, text: str) -> None:
        report = self._report(command_id, status, "" if status is Status.DONE else text[:200])
        self._end(replace(report, result=text) if status is Status.DONE else report)

    def _end(self, report: Report, pose: Pose | None = None) -> None:
        log.info("Command %s: %s at %s.", report.id, report.status, report.pose)
        with self._lock:
            del self._running[report.id]
            try:
                self._journal.record(report, pose=pose)
            finally:
                self._send(report)

    def _refusal(self, command: Command) -> Report | None:
        now = time.time()
        if now > command.expires_at:
            return self._report(command.id, Status.EXPIRED)
        if now < command.sent_at - MAX_CLOCK_LAG_SECONDS:
            # With a slow clock, a stale command cannot be told from a fresh one.
            return self._report(command.id, Status.EARLY, "this Pi's clock is behind")
        if command.kind is Kind.GESTURE and command.name not in self._head.gestures:
            return self._report(command.id, Status.REJECTED, "unknown gesture")
        if command.kind in (Kind.SAY, Kind.HUSH, Kind.TIMER) and not self._mouth:
            return self._report(command.id, Status.REJECTED, "it has no voice")
        if command.kind in (Kind.CAPTURE, Kind.FOLLOW) and not self._sight:
            return self._report(command.id, Status.REJECTED, "it has no camera")
        if command.kind is Kind.CALL and not (self._tools and self._tools.has(command.name)):
            return self._report(command.id, Status.REJECTED, "it has no such function")
        return None

    def _stop_moving(self) -> None:
        for stop in self._running.values():
            stop.set()

    def _carry_out(self, command: Command, stop: threading.Event) -> None:
        if time.time() > command.expires_at:  # It has waited behind a slow camera.
            self._end(self._report(command.id, Status.EXPIRED))
        elif self._sight and command.kind is Kind.FOLLOW:
            self._end(self._follow(self._sight, command))
        else:
            report = self._move(command, stop)
            self._end(report, report.pose)

    def _move(self, command: Command, stop: threading.Event) -> Report:
        if self._sight and command.kind is not Kind.GESTURE:  # Or following would undo the move.
            self._sight.stop_following()
        path = self._path(command)
        try:
            is_done = self._head.go(path, stop)
        except Exception as error:  # Each driver's library has errors of its own.
            log.exception("The servos failed.")
            return self._report(command.id, Status.FAILED, f"servo error: {error}"[:200])
        if not is_done:
            return self._report(command.id, Status.INTERRUPTED)
        is_there = self._head.pose == Pose(path[-1].pan, path[-1].tilt)
        return self._report(command.id, Status.DONE, "" if is_there else "stopped at its limit")

    def _path(self, command: Command) -> list[Keyframe]:
        head, angles = self._head, Keyframe(command.pan, command.tilt)
        if command.kind is Kind.GESTURE:
            home = Keyframe(head.pose.pan, head.pose.tilt)
            return [*map(head.offset, head.gestures[command.name]), home]
        return [head.offset(angles) if command.kind is Kind.NUDGE else angles]

    def _follow(self, sight: Sight, command: Command) -> Report:
        try:
            sight.follow() if command.on else sight.stop_following()
        except Exception as error:
            return self._camera_failure(command, error)
        return self._report(command.id, Status.DONE)

    def _capture(self, sight: Sight, command: Command) -> None:
        self._head.settle()
        last_moment = command.expires_at + PHOTO_SECONDS
        try:
            photo = base64.b64encode(sight.photo()).decode() if time.time() < last_moment else ""
            report = replace(self._report(command.id, Status.DONE), photo=photo)
        except Exception as error:
            report = self._camera_failure(command, error)
        if report.status is Status.DONE and time.time() >= last_moment:
            report = self._report(command.id, Status.EXPIRED)
        log.info("Photo %s: %s at %s.", command.id, report.status, report.pose)
        self._send(report)

    def _camera_failure(self, command: Command, error: Exception) -> Report:
        log.exception("The camera failed.")
        detail = f"camera error: {str(error) or type(error).__name__}"
        return self._report(command.id, Status.FAILED, detail[:200])

    def _report(self, command_id: str, status: Status, detail: str = "") -> Report:
        pose = self._head.pose
        return Report(
            id=command_id,
            status=status,
            pan=pose.pan,
            tilt=pose.tilt,
            clock=round(time.time(), 3),
            detail=detail,
        )
