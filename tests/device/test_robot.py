"""The robot's decisions, with no broker."""

import json
import queue
import time
from contextlib import closing, contextmanager

import pytest
from hypothesis import given
from hypothesis import strategies as st

from device.config import Config
from device.journal import Journal
from device.motion import Head
from device.protocol import Command, Kind, Pose, ProtocolError, Status
from device.robot import Robot
from device.servos import SimulatedServos
from tests.support import eventually, unique


def command(kind=Kind.MOVE, age=0, lifetime=60, **fields):
    now = time.time() - age
    return Command(id=unique("c"), kind=kind, sent_at=now, expires_at=now + lifetime, **fields)


@contextmanager
def running(folder, speed=9000):
    config = Config(folder, name="pi", broker="mqtt://x", degrees_per_second=speed)
    servos, reports = SimulatedServos(config), queue.SimpleQueue()
    with closing(Journal(folder)) as journal:
        head = Head(config, servos, journal.head()[0])
        with closing(Robot(head, journal, reports.put)) as robot:
            yield robot, servos, lambda: reports.get(timeout=20)


def test_a_new_command_takes_over_and_the_old_one_is_interrupted(tmp_path):
    with running(tmp_path, speed=60) as (robot, servos, report):
        first, second = command(pan=90), command(pan=-5)
        robot.receive(first.encode(), False)
        eventually(lambda: servos.angles)
        robot.receive(first.encode(), False)
        robot.receive(second.encode(), False)
        old, new = report(), report()
    assert (old.id, old.status) == (first.id, Status.INTERRUPTED) and old.pan < 90
    assert (new.id, new.status, new.pose) == (second.id, Status.DONE, Pose(-5, 0))


def test_a_repeat_after_a_restart_gets_the_old_report_and_no_movement(tmp_path):
    nudge = command(Kind.NUDGE, pan=10)
    with running(tmp_path) as (robot, _, report):
        robot.receive(nudge.encode(), False)
        first = report()
    with running(tmp_path) as (robot, servos, report):
        robot.receive(nudge.encode(), False)
        assert (report(), servos.angles) == (first, None)
        robot.receive(command(Kind.NUDGE, pan=10).encode(), False)
        assert report().pose == Pose(20, 0)


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"expires_at": 1}, Status.EXPIRED),
        ({"sent_at": 9e9, "expires_at": 9e9}, Status.EARLY),
        ({"v": 2}, Status.REJECTED),
        ({"kind": "dance"}, Status.REJECTED),
        ({"kind": "gesture", "name": "dance"}, Status.REJECTED),
        ({"pan": 91}, Status.REJECTED),
        ({"pan": float("nan")}, Status.REJECTED),
        ({"tilt": True}, Status.REJECTED),
    ],
)
def test_a_command_that_cannot_run_is_answered_with_why(tmp_path, fields, status):
    with running(tmp_path) as (robot, servos, report):
        robot.receive(json.dumps(json.loads(command().encode()) | fields).encode(), False)
        assert (report().status, servos.angles) == (status, None)


@pytest.mark.parametrize("name", ["nod", "shake", "look_around"])
def test_a_gesture_moves_and_comes_back(tmp_path, name):
    with running(tmp_path) as (robot, servos, report):
        robot.receive(command(pan=80, tilt=-85).encode(), False)
        report()
        seen = []
        servos.drive = lambda *angles: seen.append(angles)
        robot.receive(command(Kind.GESTURE, name=name).encode(), False)
        assert report().pose == Pose(80, -85)
    assert len(set(seen)) >= 3
    assert all(abs(angle) <= 90 for angles in seen for angle in angles)


def test_a_servo_fault_is_a_failure_and_the_next_command_works(tmp_path):
    with running(tmp_path) as (robot, servos, report):
        servos.drive = lambda *_: 1 / 0
        robot.receive(command(pan=5).encode(), False)
        assert report().status is Status.FAILED
        del servos.drive
        robot.receive(command(pan=5).encode(), False)
        assert report().status is Status.DONE


VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=5),
    st.lists,
    max_leaves=3,
)
NAMES = st.sampled_from(["v", "id", "kind", "sent_at", "expires_at", "pan", "tilt", "name"])
MANGLED = st.dictionaries(NAMES, VALUES).map(
    lambda fields: json.dumps(json.loads(command().encode()) | fields).encode()
)


@given(st.binary() | MANGLED | st.just(b"[" * 4000))
@pytest.mark.slow
def test_any_payload_is_a_safe_command_or_a_protocol_error(payload):
    try:
        decoded = Command.decode(payload)
    except ProtocolError:
        return
    assert abs(decoded.pan) <= 90 and abs(decoded.tilt) <= 90
    assert Command.decode(decoded.encode()) == decoded


def test_a_damaged_journal_is_set_aside(tmp_path):
    (tmp_path / "journal.sqlite").write_text("damaged" * 100)
    with running(tmp_path) as (robot, _, report):
        robot.receive(command(pan=5).encode(), False)
        assert report().status is Status.DONE
    assert (tmp_path / "journal.damaged").exists()
