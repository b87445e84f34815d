"""Reads robot.toml, and the calibration that lies beside it."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from device import NAME_PATTERN
from device.errors import DeviceError
from device.eyes.config import EyesConfig
from device.gestures import Gestures, check_lengths, read_gestures
from device.protocol import MAX_DEGREES
from device.tables import build, read, table
from device.voice.config import Senses, take_senses

DEFAULT_PORTS = {"mqtts": 8883, "mqtt": 1883, "ws": 80}
CALIBRATION_FILE = "calibration.json"
MIN_DEGREES_PER_SECOND = 60  # Any slower, and the bot gives up waiting before a move ends.


@dataclass(frozen=True)
class Axis:
    """How one servo is mounted. `low` and `high` are soft limits, in the bot's degrees."""

    invert: bool = False
    trim: float = 0.0
    low: float = -90.0
    high: float = 90.0
    min_pulse_us: int = 575
    max_pulse_us: int = 2325

    def __post_init__(self) -> None:
        if not -MAX_DEGREES <= self.low <= 0 <= self.high <= MAX_DEGREES:
            raise DeviceError("low must be from -90 to 0, and high from 0 to 90")
        if not abs(self.trim) <= 45:
            raise DeviceError("trim must be from -45 to 45")
        if not 400 <= self.min_pulse_us < self.max_pulse_us <= 2600:
            raise DeviceError("pulses must be from 400 to 2600 µs, the shortest first")

    def limit(self, degrees: float) -> float:
        """Keep an angle inside the soft limits, and inside the travel that the trim leaves."""
        low = max(self.low, -MAX_DEGREES - self.trim)
        high = min(self.high, MAX_DEGREES - self.trim)
        return min(max(degrees, low), high)

    def servo_degrees(self, degrees: float) -> float:
        trimmed = min(max(degrees + self.trim, -MAX_DEGREES), MAX_DEGREES)
        return -trimmed if self.invert else trimmed


@dataclass(frozen=True)
class Config:
    """All of robot.toml. File names in it are relative to `folder`."""

    folder: Path
    name: str = ""
    broker: str = ""
    transport: str = "paho"
    certificate: str = ""
    private_key: str = ""
    ca: str = ""
    username: str = ""
    password: str = field(default="", repr=False)
    websocket_host: str = ""
    driver: str = "simulated"
    degrees_per_second: float = 180.0
    i2c_bus: int = 1
    i2c_address: int = 0  # 0 is the board's usual one.
    pan_channel: int = 0
    tilt_channel: int = 1
    pan_pin: int = 12
    tilt_pin: int = 13
    pan: Axis = Axis()
    tilt: Axis = Axis()
    idle: bool = False
    tools: str = ""
    shared_tools: tuple[str, ...] = ()
    read_only_tools: tuple[str, ...] = ()
    gestures: Gestures = field(default_factory=dict)
    eyes: EyesConfig | None = None
    senses: Senses | None = None

    def __post_init__(self) -> None:
        if not NAME_PATTERN.fullmatch(self.name):
            raise DeviceError("name must be 1 to 64 letters, digits, - or _")
        try:
            valid = self.scheme in DEFAULT_PORTS and self.host and self.port
        except ValueError:
            valid = False
        if not valid:
            raise DeviceError("broker must look like mqtts://host:8883, mqtt://host or ws://host")
        if not self.degrees_per_second >= MIN_DEGREES_PER_SECOND:
            raise DeviceError(f"degrees_per_second must be at least {MIN_DEGREES_PER_SECOND}")
        check_lengths(self.gestures, self.degrees_per_second)
        for name in ("shared_tools", "read_only_tools"):
            if getattr(self, name) and not self.tools:
                raise DeviceError(f"{name} needs tools, the name of a Python file")
        if bool(self.certificate) != bool(self.private_key):
            raise DeviceError("certificate and private_key go together")

    @property
    def scheme(self) -> str:
        return urlsplit(self.broker).scheme

    @property
    def host(self) -> str:
        return urlsplit(self.broker).hostname or ""

    @property
    def port(self) -> int:
        return urlsplit(self.broker).port or DEFAULT_PORTS[self.scheme]

    def file(self, name: str) -> str | None:
        """The full path of a file that the configuration names, if it names one."""
        if not name:
            return None
        path = self.folder / Path(name).expanduser()
        if not path.is_file():
            raise DeviceError(f"{path} is missing; copy the robot's whole folder to the Pi.")
        return str(path)


def load(path: Path) -> Config:
    if not path.exists():
        raise DeviceError(f"{path} is missing. `kubifuri robot add NAME` makes one.")
    values = read(path)
    calibration = path.parent / CALIBRATION_FILE
    if calibration.exists():
        values |= read(calibration)
    try:
        axes = {name: build(Axis, table(values, name)) for name in ("pan", "tilt")}
        senses = take_senses(values, path.parent)
        eyes = build(EyesConfig, table(values, "eyes")) if "eyes" in values else None
        parts = {"gestures": read_gestures(table(values, "gestures")), "eyes": eyes, **axes}
        return build(Config, values, folder=path.parent, senses=senses, **parts)
    except DeviceError as error:
        raise DeviceError(f"{path}: {error}.") from None


def save_calibration(config: Config) -> Path:
    path = config.folder / CALIBRATION_FILE
    draft = path.with_suffix(".tmp")
    draft.write_text(json.dumps({"pan": asdict(config.pan), "tilt": asdict(config.tilt)}, indent=2))
    return draft.replace(path)
