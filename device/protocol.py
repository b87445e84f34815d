"""The topics and messages between the bot and a robot. Standard library only."""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any, Self

from device import NAME_PATTERN

VERSION = 1
MAX_DEGREES = 90
MAX_PAYLOAD_BYTES = 4096
MAX_REPORT_BYTES = 128_000  # IoT Core takes no more.
MAX_PHOTO_BYTES = 90_000  # As Base64 it fits into a report.
PRESENCE_ID = "presence"
LANGUAGES = ("en", "ja", "zh-TW")
MAX_EVENT_CHARACTERS = 2_000
SENDING_SECONDS = 6  # After this a robot says that it has no network, so the bot drops the event.
WORD = re.compile(r"\w{1,32}")  # The name of a part or a gesture.
MAX_GESTURES = MAX_TOOLS = 20
MAX_TOOLS_BYTES = 16_000
MAX_TIMER_SECONDS = 7 * 86_400
ALWAYS_REPORTED = ("id", "pan", "tilt", "clock", "detail")


class ProtocolError(ValueError):
    """A payload that cannot be carried out. `command_id` is set if it can be answered."""

    def __init__(self, reason: str, command_id: str | None = None) -> None:
        super().__init__(reason)
        self.command_id = command_id


class Kind(StrEnum):
    MOVE = "move"  # To absolute angles.
    NUDGE = "nudge"  # By angles. Only the robot knows where it starts from.
    GESTURE = "gesture"
    PING = "ping"  # Answered with `online`.
    SAY = "say"  # One sentence, after those that are waiting.
    HUSH = "hush"
    CAPTURE = "capture"  # A photo, once the movements before it have ended.
    FOLLOW = "follow"  # Starts or stops following a face.
    CALL = "call"  # Runs one of the owner's functions.
    TIMER = "timer"  # Rings with a sentence after `seconds`. With none, it cancels the timer.


class Then(StrEnum):
    """What follows a sentence."""

    MORE = "more"
    LISTEN = "listen"  # It ends the answer to something that was heard.
    REST = "rest"


class Status(StrEnum):
    ACCEPTED = "accepted"  # Only of a sentence, which has another report when it is over.
    DONE = "done"
    INTERRUPTED = "interrupted"
    EXPIRED = "expired"
    EARLY = "early"  # By the robot's clock the command comes from the future.
    REJECTED = "rejected"
    FAILED = "failed"
    ONLINE = "online"
    OFFLINE = "offline"


def command_topic(robot: str) -> str:
    return f"kubifuri/{robot}/commands"


def report_topic(robot: str) -> str:
    return f"kubifuri/{robot}/reports"


def event_topic(robot: str) -> str:
    return f"kubifuri/{robot}/events"


@dataclass(frozen=True)
class Pose:
    """Degrees from straight ahead. Negative is the robot's right, and up."""

    pan: float = 0
    tilt: float = 0

    def __str__(self) -> str:
        return f"pan {self.pan:g}, tilt {self.tilt:g}"


@dataclass(frozen=True)
class Speech:
    text: str  # If it is empty, it only ends an answer.
    language: str
    answer: str  # Shared by the sentences that are cut off together.
    then: Then = Then.REST

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        if not isinstance(text := fields.get("text"), str):
            raise ValueError("text must be a string")
        answer, then = fields.get("answer") or fields["id"], fields.get("then", Then.REST)
        return cls(text, str(fields.get("language")), str(answer), Then(then))


@dataclass(frozen=True, kw_only=True)
class Command:
    """One order. Times are seconds since the epoch, by the sender's clock."""

    id: str
    kind: Kind
    sent_at: float
    expires_at: float
    pan: float = 0
    tilt: float = 0
    name: str = ""
    speech: Speech | None = None
    on: bool | None = None
    args: dict[str, Any] | None = None
    seconds: float | None = None

    def encode(self) -> bytes:
        fields = {name: value for name, value in asdict(self).items() if value is not None}
        speech = fields.pop("speech", {})
        return json.dumps({"v": VERSION, **fields, **speech}).encode()

    @classmethod
    def decode(cls, payload: bytes) -> Self:
        fields = _json_object(payload)
        command_id = fields.get("id")
        if not isinstance(command_id, str) or not NAME_PATTERN.fullmatch(command_id):
            raise ProtocolError("the id is missing or malformed")
        if command_id == PRESENCE_ID:
            raise ProtocolError("that id is reserved")
        try:
            if fields.get("v") != VERSION:
                raise ValueError(f"this robot speaks version {VERSION}; update its software")
            if fields.get("kind") not in list(Kind):
                raise ValueError("unknown kind of command; update the robot's software")
            kind = Kind(fields["kind"])
            if kind is Kind.FOLLOW and not isinstance(fields.get("on"), bool):
                raise ValueError("on must be true or false")
            if kind is Kind.CALL and not isinstance(fields.setdefault("args", {}), dict):
                raise ValueError("args must be an object")
            limit = {Kind.MOVE: MAX_DEGREES, Kind.NUDGE: 2 * MAX_DEGREES}.get(kind)
            rings = kind is Kind.TIMER and "text" in fields
            return cls(
                id=command_id,
                kind=kind,
                sent_at=_number(fields, "sent_at"),
                expires_at=_number(fields, "expires_at"),
                pan=_number(fields, "pan", limit) if limit else 0,
                tilt=_number(fields, "tilt", limit) if limit else 0,
                name=str(fields.get("name", "")),
                speech=Speech.from_fields(fields) if kind is Kind.SAY or rings else None,
                seconds=_number(fields, "seconds", MAX_TIMER_SECONDS) if rings else None,
                on=fields["on"] if kind is Kind.FOLLOW else None,
                args=fields["args"] if kind is Kind.CALL else None,
            )
        except ValueError as error:
            raise ProtocolError(str(error), command_id) from None


@dataclass(frozen=True, kw_only=True)
class Report:
    """What became of command `id`, the pose the head was driven to, and the robot's clock."""

    id: str
    status: Status
    pan: float
    tilt: float
    clock: float
    detail: str = ""
    has: tuple[str, ...] = ()  # Its parts, in a report of presence. With none it has a head.
    gestures: tuple[str, ...] = ()  # There too: those that its owner has defined.
    photo: str = ""  # A JPEG in Base64.
    tools: str = ""  # In a report of presence: its owner's functions, as JSON text.
    result: str = ""  # What one of them has returned.

    @property
    def pose(self) -> Pose:
        return Pose(self.pan, self.tilt)

    def encode(self) -> bytes:
        fields = {n: value for n, value in asdict(self).items() if value or n in ALWAYS_REPORTED}
        return json.dumps({"v": VERSION, **fields}).encode()

    @classmethod
    def decode(cls, payload: bytes) -> Self:
        return cls.from_fields(_json_object(payload, MAX_REPORT_BYTES))

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        try:
            return cls(
                id=str(fields["id"]),
                status=Status(fields["status"]),
                pan=_number(fields, "pan", MAX_DEGREES),
                tilt=_number(fields, "tilt", MAX_DEGREES),
                clock=_number(fields, "clock"),
                detail=str(fields.get("detail", ""))[:200],
                has=_names(fields.get("has")),
                gestures=_names(fields.get("gestures"))[:MAX_GESTURES],
                photo=str(fields.get("photo") or ""),
                tools=str(fields.get("tools") or ""),
                result=str(fields.get("result") or ""),
            )
        except (KeyError, ValueError, RecursionError):
            raise ProtocolError("not a report") from None


@dataclass(frozen=True, kw_only=True)
class Event:
    """What the robot `heard`, or how much of an `answer` it said before it was `interrupted`.

    If a sense is `broken`, `answer` names it and `text` says why.
    """

    id: str
    kind: str
    text: str
    sent_at: float
    language: str = ""
    answer: str = ""

    def encode(self) -> bytes:
        return json.dumps({"v": VERSION, **asdict(self)}).encode()

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        texts = {
            name: fields.get(name, "") for name in ("id", "kind", "text", "language", "answer")
        }
        if fields.get("v") != VERSION or not all(isinstance(e, str) for e in texts.values()):
            raise ProtocolError(f"not an event of version {VERSION}")
        if not NAME_PATTERN.fullmatch(texts["id"]):
            raise ProtocolError("the id is missing or malformed")
        if len(texts["text"]) > MAX_EVENT_CHARACTERS:
            raise ProtocolError(f"the text is longer than {MAX_EVENT_CHARACTERS} characters")
        try:
            return cls(**texts, sent_at=_number(fields, "sent_at"))
        except ValueError as error:
            raise ProtocolError(str(error)) from None


def _names(listed: object) -> tuple[str, ...]:
    """An IoT rule may have stored the list as its JSON text."""
    names = json.loads(listed) if isinstance(listed, str) and listed.startswith("[") else listed
    found = names if isinstance(names, list) else []
    return tuple(name for name in found if isinstance(name, str) and WORD.fullmatch(name))


def _json_object(payload: bytes, max_bytes: int = MAX_PAYLOAD_BYTES) -> dict[str, Any]:
    if len(payload) > max_bytes:
        raise ProtocolError(f"longer than {max_bytes} bytes")
    try:
        fields = json.loads(payload)
    except (ValueError, RecursionError):
        raise ProtocolError("not JSON") from None
    if not isinstance(fields, dict):
        raise ProtocolError("not a JSON object")
    return fields


def _number(fields: Mapping[str, Any], name: str, limit: float | None = None) -> float:
    value = fields.get(name)
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError(f"{name} must be a number")
    if not abs(value) <= (limit or 1e12):  # Written so that NaN fails too.
        raise ValueError(f"{name} is out of range")
    return value
