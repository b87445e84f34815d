"""Moves the head smoothly, inside its limits."""

import math
import threading

from device.config import Config
from device.protocol import Pose
from device.servos import Servos

STEP_SECONDS = 0.02  # One servo frame.
PEAK_OVER_MEAN_SPEED = 1.5  # Of the easing curve in `_glide`.

# Offsets from the pose that the head starts in and returns to.
GESTURES = {
    "nod": [Pose(0, 20), Pose(0, -10), Pose(0, 20)],
    "shake": [Pose(-25, 0), Pose(25, 0), Pose(-25, 0)],
    "look_around": [Pose(-60, -10), Pose(60, -10)],
}


class Head:
    """`pose` is where the servos were last driven: hobby servos cannot measure."""

    def __init__(self, config: Config, servos: Servos, pose: Pose) -> None:
        self._config = config
        self._servos = servos
        self.pose = self.limit(pose)

    def limit(self, pose: Pose) -> Pose:
        return Pose(self._config.pan.limit(pose.pan), self._config.tilt.limit(pose.tilt))

    def offset(self, by: Pose) -> Pose:
        return Pose(round(self.pose.pan + by.pan, 1), round(self.pose.tilt + by.tilt, 1))

    def follow(self, path: list[Pose], stop: threading.Event) -> bool:
        """Pass through each pose. Return False if `stop` was set before the end."""
        finished = all(self._glide(self.limit(pose), stop) for pose in path)
        if finished:
            self._servos.rest()
        return finished

    def _glide(self, goal: Pose, stop: threading.Event) -> bool:
        start = self.pose
        pan, tilt = goal.pan - start.pan, goal.tilt - start.tilt
        seconds = PEAK_OVER_MEAN_SPEED * max(abs(pan), abs(tilt)) / self._config.degrees_per_second
        steps = math.ceil(seconds / STEP_SECONDS)
        for step in range(1, steps):
            if stop.is_set():
                return False
            share = (step / steps) ** 2 * (3 - 2 * step / steps)
            self._drive(
                Pose(round(start.pan + pan * share, 1), round(start.tilt + tilt * share, 1))
            )
            stop.wait(STEP_SECONDS)
        if stop.is_set():
            return False
        self._drive(goal)
        return True

    def _drive(self, pose: Pose) -> None:
        pan, tilt = self._config.pan, self._config.tilt
        self._servos.drive(pan.servo_degrees(pose.pan), tilt.servo_degrees(pose.tilt))
        self.pose = pose
