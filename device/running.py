"""Runs a robot, until a signal stops it."""

from __future__ import annotations

import logging
import signal
import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from device.config import Config
from device.errors import DeviceError, SoundDeviceError
from device.faults import Faults
from device.journal import Journal
from device.link import Link
from device.motion import Head
from device.robot import Robot
from device.servos import Servos
from device.tools import Tools
from device.voice.config import Senses
from device.voice.engines import Progress
from device.voice.mouth import Mouth
from device.voice.parts import Parts, has_sound_devices

if TYPE_CHECKING:  # They need OpenCV.
    from device.eyes.room import Room
    from device.eyes.sight import Sight

PROBE_SECONDS = 30


def log_to_the_terminal() -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("device").setLevel(logging.INFO)


def run_with_senses(
    config: Config, servos: Servos, progress: Progress, room: Room | None = None
) -> None:
    """Run it with the ears and the voice that its configuration names, if any."""
    link, senses, is_back = Link(config), config.senses, threading.Event()
    faults = Faults(link)

    def wait_for_sound(senses: Senses) -> None:
        while not has_sound_devices(senses):
            time.sleep(PROBE_SECONDS)
        is_back.set()
        link.stop()

    def failed(sense: str, error: Exception) -> None:
        faults.add(sense, error)
        if senses and isinstance(error, SoundDeviceError):
            waiting = threading.Timer(PROBE_SECONDS, wait_for_sound, [senses])
            waiting.daemon = True
            waiting.start()

    parts = senses and _parts(senses, config.name, link, progress, failed)
    if not parts:
        run(config, servos, link, None, faults, has_ears=False, room=room)
    else:
        with closing(parts):
            parts.listen(partial(failed, "ears" if parts.ears else "voice"))
            run(config, servos, link, parts.dialogue.mouth, faults, bool(parts.ears), room)
    if is_back.is_set():
        raise DeviceError("The sound device is back. The robot must start again to use it.")


def _parts(
    senses: Senses,
    name: str,
    link: Link,
    progress: Progress,
    failed: Callable[[str, Exception], None],
) -> Parts | None:
    """Return the ears and the voice, or else the voice alone, or else nothing."""
    choices = {"ears": senses} if senses.ears else {}
    for sense, wanted in (choices | {"voice": replace(senses, ears=None)}).items():
        try:
            return Parts(wanted, name, link.send_event, progress)
        except Exception as error:  # A library that does not load may raise anything.
            failed(sense, error)
    return None


def run(
    config: Config,
    servos: Servos,
    link: Link,
    mouth: Mouth | None,
    faults: Faults,
    has_ears: bool,
    room: Room | None,
) -> None:
    """`room` is what a simulated camera shows."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: link.stop())
    with closing(Journal(config.folder)) as journal:
        head = Head(config, servos, journal.head()[0])
        sight, tools = _sight(config, head, room, faults), Tools(config) if config.tools else None
        robot = Robot(
            head,
            journal,
            link.send,
            mouth,
            has_ears=has_ears,
            sight=sight,
            idles=config.idle,
            tools=tools,
        )
        with closing(robot):
            link.run(robot)


def _sight(config: Config, head: Head, room: Room | None, faults: Faults) -> Sight | None:
    if not config.eyes:
        return None
    try:
        from device.eyes.sight import Sight

        return Sight(config.eyes, lambda: head.pose, room)
    except ImportError as error:
        cure = (
            "On a Pi, run device/install.sh again. Elsewhere, install 'opencv-python-headless<5'."
        )
        faults.add("eyes", DeviceError(f"[eyes] needs {error.name or error}. {cure}"))
    except Exception as error:
        faults.add("eyes", error)
    return None
