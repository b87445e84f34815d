"""The client's camera, its following of a face, and its own gestures and idle motion."""

import base64
import queue
import sys
import time
from collections import deque
from contextlib import closing, contextmanager
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from device import config as configuration
from device.errors import DeviceError
from device.eyes import cameras
from device.eyes.config import EyesConfig
from device.eyes.room import Room, SimulatedCamera
from device.eyes.sight import Sight, as_jpeg
from device.journal import Journal
from device.motion import Head
from device.protocol import MAX_REPORT_BYTES, Kind, Pose, Report, Status
from device.robot import Robot
from tests.device.test_robot import command
from tests.support import eventually

EYES = '[eyes]\ncamera = "simulated"\n'


def load(folder, text):
    (folder / "robot.toml").write_text(f'name = "pi"\nbroker = "mqtt://x"\n{text}')
    return configuration.load(folder / "robot.toml")


@contextmanager
def running(folder, text=EYES, visitor=None):
    config, room, reports, path = load(folder, text), Room(visitor), queue.SimpleQueue(), []
    servos = SimpleNamespace(drive=lambda *angles: path.append(Pose(*angles)), rest=lambda: None)
    head = Head(config, servos, Pose())
    sight = config.eyes and Sight(config.eyes, lambda: head.pose, room)
    with closing(Journal(folder)) as journal:
        robot = Robot(head, journal, reports.put, sight=sight, idles=config.idle)

        def tell(*commands):
            for each in commands:
                robot.receive(each.encode(), False)
            return [reports.get(timeout=20) for _ in {each.id for each in commands}]

        with closing(robot):
            yield SimpleNamespace(tell=tell, head=head, room=room, path=path, reports=reports)


def test_a_photo_waits_for_the_move_before_it_is_taken_once_and_is_not_kept(tmp_path):
    with running(tmp_path) as pi:
        capture = command(Kind.CAPTURE)
        moved, taken = pi.tell(command(pan=90), capture, capture)
    assert (moved.status, taken.pose) == (Status.DONE, Pose(90, 0)) and pi.reports.empty()
    assert base64.b64decode(taken.photo) == as_jpeg(Room().view(Pose(90, 0), 66))
    assert all(taken.photo[:40].encode() not in f.read_bytes() for f in tmp_path.iterdir())


def test_the_noisiest_picture_fits_into_a_report():
    noise = np.random.default_rng(1).integers(0, 256, (1080, 1920, 3), np.uint8)
    photo = base64.b64encode(as_jpeg(noise)).decode()
    report = Report(id="x" * 64, status=Status.DONE, pan=0, tilt=0, clock=1, photo=photo)
    assert len(report.encode()) < MAX_REPORT_BYTES and Report.decode(report.encode()) == report


@pytest.mark.parametrize("kind", [Kind.CAPTURE, Kind.FOLLOW])
@pytest.mark.parametrize(
    ("text", "status", "why"),
    [
        ('[eyes]\ncamera = "usb"\nnumber = 63', Status.FAILED, "USB camera 63 is missing"),
        ("[eyes]", Status.FAILED, "picamera2"),
        ("", Status.REJECTED, "it has no camera"),
    ],
)
def test_a_camera_that_fails_is_reported_and_the_head_still_moves(
    tmp_path, kind, text, status, why
):
    with running(tmp_path, text) as pi:
        [report] = pi.tell(command(kind, on=True))
        assert (report.status, report.photo) == (status, "") and why in report.detail
        assert pi.tell(command(pan=1))[0].status is Status.DONE


@pytest.mark.parametrize("buffers", [1, 4])
def test_a_usb_camera_gives_no_frame_from_its_buffers(monkeypatch, buffers):
    frames = deque()
    driver = SimpleNamespace(isOpened=lambda: True, set=lambda *_: False, get=lambda _: buffers)
    driver.grab = lambda: frames.popleft() if frames else "new"
    driver.read = lambda: (True, driver.grab())
    monkeypatch.setattr(cv2, "VideoCapture", lambda _: driver)
    monkeypatch.setattr(cameras, "EXPOSURE_SECONDS", 0)
    camera = cameras.UsbCamera(EyesConfig("usb"))
    frames.extend(["old"] * buffers + ["begun before"])
    assert camera.frame() == "new"


def test_the_pi_camera_is_flushed_turned_over_and_switched_off_after_a_photo(tmp_path, monkeypatch):
    frame, calls = Room().view(Pose(), 66), []

    class Picamera2:
        sensor_resolution = (3280, 2464)

        def __init__(self, number):
            pass

        def __getattr__(self, name):
            request = SimpleNamespace(make_array=lambda _: frame[::-1, ::-1], release=lambda: None)
            return lambda *_, **options: calls.append((name, options.get("flush"))) or request

    monkeypatch.setitem(sys.modules, "picamera2", SimpleNamespace(Picamera2=Picamera2))
    monkeypatch.setattr(cameras, "EXPOSURE_SECONDS", 0)
    with running(tmp_path, "[eyes]\nupside_down = true") as pi:
        assert base64.b64decode(pi.tell(command(Kind.CAPTURE))[0].photo) == as_jpeg(frame)
    assert ("capture_request", True) in calls and calls[-1][0] == "close"


def is_facing(pi, pose):
    return max(abs(pi.head.pose.pan - pose.pan), abs(pi.head.pose.tilt - pose.tilt)) < 4


def comes_to_rest(pi):
    count = len(pi.path)
    time.sleep(0.5)
    return len(pi.path) == count


@pytest.mark.parametrize("lag_seconds", [0, 0.15])
@pytest.mark.slow
def test_it_follows_in_small_steps_with_no_overshoot_and_sends_nothing(
    tmp_path, monkeypatch, lag_seconds
):
    frame = SimulatedCamera.frame
    monkeypatch.setattr(SimulatedCamera, "frame", lambda c: (frame(c), time.sleep(lag_seconds))[0])
    with running(tmp_path, visitor=Pose(-25, 12)) as pi:
        assert pi.tell(command(Kind.FOLLOW, on=True))[0].status is Status.DONE
        eventually(lambda: is_facing(pi, Pose(-25, 12)) and comes_to_rest(pi))
        pans = [0, *(each.pan for each in pi.path)]
        assert max(abs(np.diff(pans))) <= 3.7 and min(pans) > -28
        assert pi.reports.empty()


def test_a_gesture_only_interrupts_following_and_off_ends_it(tmp_path):
    with running(tmp_path, visitor=Pose(0, 0)) as pi:
        pi.tell(command(Kind.FOLLOW, on=True), command(Kind.GESTURE, name="nod"))
        pi.room.visitor = Pose(20, 0)
        eventually(lambda: is_facing(pi, Pose(20, 0)))
        pi.tell(command(Kind.FOLLOW, on=False))
        pi.room.visitor = Pose(0, 0)
        assert comes_to_rest(pi) and is_facing(pi, Pose(20, 0))


def test_an_owners_gesture_is_announced_and_made(tmp_path):
    bow = "[gestures]\nbow = [{ tilt = 40, seconds = 0.4 }, { pan = -5, tilt = 40 }]"
    with running(tmp_path, bow) as pi:
        assert pi.tell(command(Kind.PING))[0].gestures == ("bow",)
        assert pi.tell(command(Kind.GESTURE, name="bow"))[0].status is Status.DONE
    assert pi.path.index(Pose(0, 40)) == 19 and Pose(-5, 40) in pi.path and pi.path[-1] == Pose()


def test_idle_motion_is_small_and_a_nudge_starts_from_the_commanded_pose(tmp_path, monkeypatch):
    monkeypatch.setattr("device.mover.IDLE_PAUSE_SECONDS", (0.01, 0.01))
    monkeypatch.setattr("device.mover.random.uniform", max)
    with running(tmp_path, "idle = true") as pi:
        eventually(lambda: pi.head.pose == Pose(6, 3))
        assert pi.tell(command(Kind.NUDGE, pan=10))[0].pose == Pose(10, 0)


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ('[eyes]\ncamera = "webcam"', "camera must be one of picamera2, usb, simulated"),
        ("[eyes]\nfov = 60", "fov is not a setting"),
        ("eyes = true", "eyes must be a table"),
        ("[gestures]\nbow = [[0, 40]]", "bow must be a list of keyframes"),
        ("[gestures]\nbow = [{ tlit = 40 }]", "in the gesture bow, tlit is not a setting"),
        ("[gestures]\nbow = [{ tilt = nan }]", "tilt is out of range"),
        ("[gestures]\nbow = [{ tilt = 9, seconds = 8 }]", "bow takes 8.1 s; the limit is 7"),
        ('[gestures]\n"a b" = [{ tilt = 9 }]', "a gesture's name is 1 to 32 letters"),
    ],
)
def test_a_mistake_in_the_file_is_named(tmp_path, text, why):
    with pytest.raises(DeviceError, match=why):
        load(tmp_path, text)


def test_a_move_that_expires_behind_a_slow_camera_is_not_made(tmp_path, monkeypatch):
    frame = SimulatedCamera.frame
    monkeypatch.setattr(SimulatedCamera, "frame", lambda c: time.sleep(0.5) or frame(c))
    with running(tmp_path) as pi:
        _, late = pi.tell(command(Kind.CAPTURE), command(pan=9, lifetime=0.3))
    assert late.status is Status.EXPIRED and pi.path == []
