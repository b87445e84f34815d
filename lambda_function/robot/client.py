"""Chooses a robot, sends it a command through IoT Core, and waits for its own account of it."""

import math
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from device.protocol import (
    PRESENCE_ID,
    Command,
    Kind,
    ProtocolError,
    Report,
    Status,
    command_topic,
    report_topic,
)
from lambda_function.core.change import Effect
from lambda_function.core.clock import Deadline
from lambda_function.core.errors import NotStartedError, StorageError, ToolError
from lambda_function.core.turn import Arguments, Turn
from lambda_function.robot.settings import RobotSettings
from lambda_function.services import clients
from lambda_function.services.dynamodb import Table

EXPIRY_SECONDS = 4
LATE_SECONDS = 0.5  # A command expires with its turn, or the head could move after a 504.
PING_WAIT_SECONDS = 1.5
CLOCK_TOLERANCE_SECONDS = 1
PRESENCE_KEPT_SECONDS = 30
REASONS = {
    "robot_offline": "The robot is offline.",
    "robot_silent": "The robot did not answer.",
    "robot_unreachable": "The robot could not be reached through AWS.",
    "robot_late": "The command reached the robot too late.",
    "robot_clock": "The robot's clock is wrong, so it refused.",
    "robot_interrupted": "The robot was interrupted.",
    "robot_failed": "The robot failed ({detail}).",
}

_presences: dict[tuple[str, str], tuple[float, Report | None]] = {}  # With the time of reading.


class RobotError(ToolError):
    """The robot did not report `done`."""

    def __init__(self, code: str, **facts: object) -> None:
        super().__init__(REASONS[code].format(**facts), code=code)
        self.facts = facts


class NotSentError(RobotError, NotStartedError):
    pass


@dataclass(frozen=True)
class Robot:
    settings: RobotSettings
    name: str
    deadline: Deadline

    def need_online(self) -> None:
        """A dead connection's last will can come after the next one's hello, so ask to be sure."""
        if not (presence := self._report(PRESENCE_ID)) or presence.status is not Status.ONLINE:
            self.ping()

    def last_presence(self) -> Report | None:
        """Return what it said of itself when it was last heard of."""
        key = self.settings.robot_table, self.name
        read_at, presence = _presences.get(key, (-math.inf, None))
        if time.monotonic() < read_at + PRESENCE_KEPT_SECONDS:
            return presence
        try:
            return self._report(PRESENCE_ID)
        except RobotError:
            return None

    @property
    def is_online(self) -> bool:
        """Whether it was when it was last heard of."""
        return bool((presence := self.last_presence()) and presence.status is Status.ONLINE)

    def has(self, part: str) -> bool:
        return bool((presence := self.last_presence()) and part in presence.has)

    def ping(self) -> Report:
        """Return a fresh report of presence."""
        earlier = self._report(PRESENCE_ID)
        self.send(uuid.uuid4().hex, Kind.PING)
        presence = self.wait(
            PRESENCE_ID, PING_WAIT_SECONDS, lambda r: r != earlier and r.status is Status.ONLINE
        )
        if not presence:
            raise RobotError("robot_offline" if self.deadline.seconds_left else "robot_silent")
        return presence

    def send(self, command_id: str, kind: Kind, within_seconds: float = 0, **fields: Any) -> None:
        """Publish a command. Unless told otherwise, it must begin at once or never."""
        if not (left := self.deadline.seconds_left):
            raise RobotError("robot_late")
        now, seconds = time.time(), within_seconds or min(EXPIRY_SECONDS, left + LATE_SECONDS)
        command = Command(id=command_id, kind=kind, sent_at=now, expires_at=now + seconds, **fields)
        client = clients.aws("iot-data", self.settings.iot_endpoint)
        topic = command_topic(self.name)
        try:
            self.deadline.capped(EXPIRY_SECONDS).run(
                lambda: client.publish(topic=topic, qos=1, payload=command.encode())
            )
        except (BotoCoreError, ClientError, TimeoutError) as error:
            raise RobotError("robot_unreachable") from error

    def carry_out(self, effect: Effect, kind: Kind, seconds: float, **fields: Any) -> Report:
        """Send a change's command, unless an earlier attempt has, and return the `done` report."""
        if effect.is_new:
            try:
                self.need_online()
            except RobotError as error:
                raise NotSentError(error.code) from error
            self.send(effect.id, kind, **fields)
        return self.outcome(effect.id, seconds, effect.seconds_ago)

    def outcome(self, command_id: str, seconds: float, seconds_ago: float = 0) -> Report:
        """Wait for the robot's `done` report. Anything else, silence included, is a `RobotError`.

        For a command begun `seconds_ago`, only the rest of the wait is left. If it started again
        with each retry, a turn that is shorter than the wait could never end.
        """
        waited = max(0, seconds_ago - PING_WAIT_SECONDS)  # A ping may have come first.
        report = self.wait(command_id, seconds - waited, lambda _: True)
        if not report:
            raise RobotError("robot_silent")
        match report.status:
            case Status.DONE:
                return report
            case Status.INTERRUPTED:
                raise RobotError("robot_interrupted", pan=report.pan, tilt=report.tilt)
            case Status.EXPIRED if report.clock < time.time() + CLOCK_TOLERANCE_SECONDS:
                raise RobotError("robot_late")
            case Status.EXPIRED | Status.EARLY:
                raise RobotError("robot_clock")
        raise RobotError("robot_failed", detail=report.detail or report.status)

    def wait(self, report_id: str, seconds: float, fits: Callable[[Report], bool]) -> Report | None:
        deadline, pause = self.deadline.capped(seconds), 0.01
        while True:
            time.sleep(min(pause, deadline.seconds_left))
            report = self._report(report_id)
            if report and fits(report):
                return report
            if not deadline.seconds_left:
                return None
            pause = min(pause * 1.3, 0.2)

    def delete_reports(self, id_start: str) -> None:
        table = Table(self.settings.robot_table)
        for item in list(table.query(report_topic(self.name), id_start)):
            table.delete({"pk": item["pk"], "sk": item["sk"]}).apply()

    def _report(self, report_id: str) -> Report | None:
        key = {"pk": report_topic(self.name), "sk": report_id}
        try:
            item = Table(self.settings.robot_table).get(key)
            report = Report.from_fields({**item, "id": report_id}) if item else None
        except ProtocolError:
            report = None
        except StorageError as error:
            raise RobotError("robot_unreachable") from error
        if report_id == PRESENCE_ID:
            _presences[self.settings.robot_table, self.name] = time.monotonic(), report
        return report


@dataclass(frozen=True)
class RobotChoice:
    """`access` is the setting that says who may. With a `part`, only robots that have it count."""

    settings: RobotSettings
    turn: Turn
    access: str
    part: str = ""
    only: str = ""  # If set, no other robot may be used.

    @property
    def is_open(self) -> bool:
        """Whether the person may use any robot at all."""
        return self.access == "everyone" or self.turn.person.is_owner or bool(self._permitted)

    def may_use(self, name: str) -> bool:
        return name in self._permitted

    def all(self) -> list[Robot]:
        robots = (Robot(self.settings, name, self.turn.deadline) for name in self._permitted)
        return [each for each in robots if not self.part or each.has(self.part)]

    def is_there(self) -> bool:
        return bool(self.all())

    def choices(self) -> dict[str, list[str]]:
        """Return the values of a tool's `robot`. With only one robot, it is hidden."""
        return {"robot": [each.name for each in self.all()] if self.settings.names[1:] else []}

    def preset_args(self, turn: Turn) -> Arguments:
        """Return the robot for a small model, which would pick any."""
        if not self.settings.names[1:]:
            return {}
        return {"robot": self.settings.mentioned_in(turn.message) or None}

    def pick(self, name: str | None) -> Robot:
        """Return the named robot, or the one that the message means. No other stands in for it."""
        name, usable = name or self.settings.meant_by(self.turn.message), self.all()
        if found := next((each for each in usable if each.name == name), None):
            return found
        why = f"has no {self.part}" if self.may_use(name) else "is not this person's to use"
        others = ", ".join(each.name for each in usable) or "none"
        raise NotStartedError(f"The robot {name} {why}. These can be named instead: {others}.")

    def to_stop(self) -> list[Arguments]:
        """Return the arguments for each robot that a "stop" is for: with no name, all that run."""
        message, meant = self.turn.message, self.settings.meant_by(self.turn.message)
        is_for_one = message.chat.is_spoken or self.settings.called_by(message)
        return [
            {"robot": each.name} if self.settings.names[1:] else {}
            for each in self.all()
            if each.name == meant or (not is_for_one and each.is_online)
        ]

    def named(self, robot: Robot, result: str) -> str:
        """Return a tool's result, with the robot's name if there are several."""
        return f"{robot.name}: {result}" if self.settings.names[1:] else result

    @property
    def _permitted(self) -> list[str]:
        names = self.settings.open_to(self.turn.person, self.access)
        return [name for name in names if self.only in ("", name)]
