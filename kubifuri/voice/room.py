"""The simulated room as the console shows it, with the visitor who can be put into it."""

import base64
import json
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from device.errors import DeviceError
from device.eyes.room import Room
from device.eyes.sight import as_jpeg
from device.protocol import MAX_DEGREES, Pose

DEGREES, WIDTH, HEIGHT = 240, 640, 320  # Of the whole room's picture.


class RoomView:
    def __init__(self, field_of_view: float) -> None:
        self.room, self._field_of_view = Room(), field_of_view

    def actions(self) -> list[Callable[[bytes], dict[str, Any]]]:
        return [self.panorama, self.visitor]

    def panorama(self, _: bytes) -> dict[str, Any]:
        """Give the empty room, and its size and the camera's in degrees."""
        jpeg = as_jpeg(Room().view(Pose(), DEGREES, WIDTH, HEIGHT))
        return {
            "base64": base64.b64encode(jpeg).decode(),
            "width": DEGREES,
            "height": DEGREES * HEIGHT / WIDTH,
            "view": self._field_of_view,
            "visitor": self.room.visitor and asdict(self.room.visitor),
        }

    def visitor(self, body: bytes) -> dict[str, Any]:
        try:
            place = json.loads(body)
        except (ValueError, RecursionError):
            place = None
        is_place = isinstance(place, dict) and place.keys() == {"pan", "tilt"}
        if place != {} and not (is_place and all(map(_is_an_angle, place.values()))):
            raise DeviceError('Send {"pan": 25, "tilt": 0}, each from -90 to 90, or {}.')
        self.room.visitor = Pose(**place) if place else None
        return {"visitor": place or None}


def _is_an_angle(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= MAX_DEGREES
