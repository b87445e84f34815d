"""The head's tools and its reflexes. A tool's signature is its schema, its docstring its prompt."""

import contextlib
import re
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Annotated

from annotated_types import Interval, Len

from device.protocol import MAX_DEGREES, Kind, Pose, Report
from lambda_function.core.bot import Bot
from lambda_function.core.change import Action, Change, Effect, ToolResult
from lambda_function.core.clock import REQUEST_SECONDS, Deadline
from lambda_function.core.component import Check, Route, SwitchedOffError
from lambda_function.core.errors import BadRequestError, BotError, ToolError
from lambda_function.core.feature import Feature, Reflex
from lambda_function.core.gateway import Request, Response, respond
from lambda_function.core.text import as_code
from lambda_function.core.turn import Arguments, Hints, Slots, Tool, Turn
from lambda_function.features.head import moves
from lambda_function.features.head.moves import (
    SIGNS,
    Direction,
    MoveError,
    Movement,
    Moves,
    makes_sense,
    move,
    towards,
)
from lambda_function.robot import speech
from lambda_function.robot.client import Robot, RobotChoice, RobotError
from lambda_function.robot.settings import RobotSettings

Angle = Annotated[float, Interval(ge=-MAX_DEGREES, le=MAX_DEGREES)]
Distance = Annotated[float, Interval(ge=0, le=2 * MAX_DEGREES)]
Sentences = Annotated[str, Len(1, 500)]

MAX_CLOCK_ERROR_SECONDS = 3
ASKED_AT_ONCE = 16


class Head(Feature):
    def __init__(self, bot: Bot) -> None:
        super().__init__(bot)
        self._settings = bot.settings.of(RobotSettings)
        self._redact = bot.settings.redact
        self._routes = HeadRoutes(self._settings, bot)
        self._is_on = bool(self._settings.names)

    def tools(self, turn: Turn) -> list[Tool]:
        heads, voices = self._robots(turn), self._robots(turn, "voice")
        head_tool = partial(
            Tool,
            enabled=self._is_on,
            owners_only=not heads.is_open,
            changes=True,
            is_harmless=True,
            proves=("move",),
            explains_failure=True,
            choices=heads.choices,
            hints=Hints(preset_args=heads.preset_args),
        )
        return [
            head_tool(
                self.look,
                hints=Hints(
                    preset_args=heads.preset_args,
                    examples=moves.EXAMPLES,
                    check_args=moves.for_looking,
                ),
            ),
            # With no number in the message, a small model guesses at angles, and at their signs.
            head_tool(
                self.turn_pan_tilt,
                hints=Hints(
                    preset_args=lambda t: moves.angles(t) | heads.preset_args(t),
                    is_sensible=lambda t: bool(re.search(r"\d", t.message.text)),
                ),
            ),
            head_tool(
                self.gesture,
                choices=lambda: heads.choices() | {"name": _gestures(heads.all())},
                hints=Hints(
                    preset_args=heads.preset_args,
                    cues=lambda: _gestures(heads.all())[len(moves.BUILT_IN_GESTURES) :],
                ),
            ),
            head_tool(
                self.hold_still, for_model=False, for_code=False, is_choosable=False, proves=()
            ),
            Tool(
                self.speak,
                # In its own room it is heard anyway.
                enabled=self._is_on and (not turn.message.chat.is_spoken or len(heads.all()) > 1),
                is_there=voices.is_there,
                owners_only=not voices.is_open,
                changes=True,
                asked_by="asks_speech",
                action=_speaking,
                proves=("speak", "tell"),
                choices=voices.choices,
                hints=Hints(preset_args=voices.preset_args),
            ),
        ]

    def look(
        self,
        turn: Turn,
        direction: Direction,
        degrees: Distance | None = None,
        robot: str | None = None,
    ) -> Change:
        """Turn your head fully in a direction, or with degrees only that far (a little is 20)."""
        return self._move(turn, robot, towards(direction, degrees))

    def turn_pan_tilt(
        self, turn: Turn, pan: Angle, tilt: Angle, robot: str | None = None
    ) -> Change:
        """Point your head at exact angles. Pan: -90 is right, 90 left. Tilt: -90 is up, 90 down."""
        return self._move(turn, robot, Movement(Kind.MOVE, Pose(pan, tilt)))

    def gesture(self, turn: Turn, name: str, robot: str | None = None) -> Change:
        """Make a gesture with your head, such as a nod, and return to where you were."""
        return self._move(turn, robot, Movement(Kind.GESTURE, gesture=name))

    def hold_still(self, turn: Turn, robot: str | None = None) -> Change:
        """Interrupt the movement that is under way."""
        if (chosen := self._robots(turn).pick(robot)).has("voice"):
            with contextlib.suppress(RobotError):  # The movement's outcome will tell of it.
                chosen.send(uuid.uuid4().hex, Kind.HUSH)
        return self._move(turn, robot, Movement(Kind.NUDGE))

    def speak(self, turn: Turn, text: Sentences, robot: str | None = None) -> Change:
        """Say something aloud in the room where your body is, to the people there."""
        text, voices = self._redact(text), self._robots(turn, "voice")
        chosen, usual = voices.pick(robot), self._settings.meant_by(turn.message)
        said = [step.args for step in turn.steps if step.ok and step.tool == "speak"]
        if (text, chosen.name) in [(args["text"], args.get("robot") or usual) for args in said]:
            raise ToolError("This has been said already.")

        def make(effect: Effect) -> str:
            return voices.named(chosen, speech.announce(chosen, effect.id, text, turn.language))

        return Change("speak", voices.named(chosen, text), make)

    def reflexes(self) -> dict[str, Reflex]:
        return {"look": self._look, "gesture": self._gesture}

    def stop(self, turn: Turn) -> str:
        failures = [
            moves.failure(turn)
            for args in self._robots(turn).to_stop()
            if not turn.tools.execute("hold_still", args, "person").ok
        ]
        return " ".join(failures)

    def names(self) -> list[str]:
        return self._settings.names

    def instructions(self, turn: Turn) -> list[str]:
        if not self._is_on:
            return [moves.NO_HEAD]
        heads = self._robots(turn)
        names = ", ".join(each.name for each in heads.all())
        applies = {
            moves.SEVERAL.format(names=names): len(heads.all()) > 1,
            moves.NOT_YOURS: not heads.is_open,
            moves.HEARD: turn.message.chat.is_spoken,
        }
        return [sentence for sentence in applies if applies[sentence]]

    def correct(self, turn: Turn, reply: str) -> str:
        return moves.corrected(
            turn, {t.name for t in self.tools(turn) if t.explains_failure}, reply
        )

    def routes(self) -> list[Route]:
        return [
            Route("GET", "/robot", self._routes.read),
            Route("POST", "/robot", self._routes.move),
            Route("GET", "/robots", self._routes.index),
        ]

    def checks(self) -> dict[str, Check]:
        return {"robot": self._routes.check}

    def switches(self) -> list[tuple[str, str, bool]]:
        return [("robot", "ROBOT_NAME", self._is_on)]

    def _robots(self, turn: Turn, part: str = "") -> RobotChoice:
        return RobotChoice(self._settings, turn, self._settings.head_access, part)

    def _may_move(self, turn: Turn) -> bool:
        return self._robots(turn).may_use(self._settings.meant_by(turn.message))

    def _look(self, turn: Turn, slots: Slots) -> str | None:
        args: Arguments = {name: slots[name] for name in ("direction", "degrees") if name in slots}
        return self._obey(turn, "look", args) if makes_sense(slots) else None

    def _gesture(self, turn: Turn, slots: Slots) -> str | None:
        return self._obey(turn, "gesture", {"name": slots.get("gesture")})

    def _obey(self, turn: Turn, tool: str, args: Arguments) -> str | None:
        if not self._is_on:
            return None
        if not self._may_move(turn):
            return turn.say("head_forbidden")
        return turn.tools.execute(tool, args, "person").user_text or moves.failure(turn)

    def _move(self, turn: Turn, name: str | None, movement: Movement) -> Change:
        heads, made = self._robots(turn), turn.state(Moves)
        robot = heads.pick(name)
        movement = replace(movement, robot=robot.name)
        if made.would_repeat(movement):
            raise ToolError("You already asked for this movement, so it was not made again.")
        made.append((movement, MoveError("robot_unreachable")))  # Until more is known.

        def make(effect: Effect) -> ToolResult:
            try:
                report = move(robot, effect, movement)
            except MoveError as error:
                error.whose = heads.named(robot, "")
                made[-1] = (movement, error)
                raise
            made[-1] = (movement, report)
            return ToolResult(
                heads.named(robot, moves.model_text(movement, report)),
                heads.named(robot, moves.user_text(turn, movement, report)),
            )

        return Change("move", heads.named(robot, repr(movement)), make, resumes=True)


def _gestures(robots: list[Robot]) -> list[str]:
    own = (name for each in robots if (seen := each.last_presence()) for name in seen.gestures)
    return list(dict.fromkeys([*moves.BUILT_IN_GESTURES, *own]))


def _speaking(turn: Turn, text: str, robot: str | None) -> Action:
    words = turn.say("action_speak", text=as_code(text))
    return Action(f"{words} ({robot})" if robot else words)


FEATURE = Head


class HeadRoutes:
    """Each asks the robot, so that both its pose and its being online are of this moment."""

    def __init__(self, settings: RobotSettings, bot: Bot) -> None:
        self._settings, self._bot = settings, bot

    def index(self, _: Request) -> Response:
        robots = []
        for robot, now in self._ask_all(self._bot.deadline(REQUEST_SECONDS)):
            has = (last.has or ("head",)) if (last := now or robot.last_presence()) else ()
            robots.append({"name": robot.name, "online": bool(now), "has": has})
        return respond({"robots": robots, "default": self._settings.default})

    def read(self, request: Request) -> Response:
        robot = self._robot(request.query.get("robot"))
        return _state(robot, _ask(robot) if robot.name else None)

    def move(self, request: Request) -> Response:
        fields = request.json_object()
        direction, degrees = fields.get("direction"), fields.get("degrees")
        if not (known := [name for name in SIGNS if name == direction]):
            raise BadRequestError(f"direction must be one of: {', '.join(SIGNS)}.")
        if degrees is not None and not (
            type(degrees) in (int, float) and 0 < degrees <= 2 * MAX_DEGREES
        ):
            raise BadRequestError(f"degrees must be a number above 0, up to {2 * MAX_DEGREES}.")
        if not (robot := self._robot(fields.get("robot"))).name:
            raise BotError("No robot is connected. Set ROBOT_NAME.", code="not_found", status=404)
        effect = Effect(uuid.uuid4().hex, is_new=True)
        return _state(robot, move(robot, effect, towards(known[0], degrees)))

    def check(self, deadline: Deadline) -> str:
        if not self._settings.names:
            raise SwitchedOffError("Run `kubifuri robot add NAME`.")
        try:
            answers = self._ask_all(deadline)
        except RobotError as error:
            raise BotError(
                "IoT Core or RobotTable could not be used. Check IOT_ENDPOINT."
            ) from error
        if silent := [robot.name for robot, presence in answers if not presence]:
            raise BotError(
                f"{', '.join(silent)} does not answer. On the Pi, run `journalctl -u 'kubifuri@*'`,"
                " and check that the name in robot.toml is ROBOT_NAME or in ROBOT_NAMES."
            )
        online = {robot.name: presence for robot, presence in answers if presence}
        if any(abs(each.clock - time.time()) > MAX_CLOCK_ERROR_SECONDS for each in online.values()):
            raise MoveError("robot_clock")
        return " ".join(f"{name} is online, at {each.pose}." for name, each in online.items())

    def _robot(self, name: object) -> Robot:
        if name is not None and name not in (names := self._settings.names):
            message = f"robot must be one of: {', '.join(names) or '(there is none)'}."
            raise BotError(message, code="not_found", status=404)
        deadline = self._bot.deadline(REQUEST_SECONDS)
        return Robot(self._settings, str(name or self._settings.default), deadline)

    def _ask_all(self, deadline: Deadline) -> list[tuple[Robot, Report | None]]:
        robots = [Robot(self._settings, name, deadline) for name in self._settings.names]
        with ThreadPoolExecutor(ASKED_AT_ONCE) as pool:
            return list(zip(robots, pool.map(_ask, robots), strict=True))


def _ask(robot: Robot) -> Report | None:
    try:
        return robot.ping()
    except RobotError as error:
        if error.code != "robot_offline":
            raise
        return None


def _state(robot: Robot, report: Report | None) -> Response:
    pan, tilt = (report.pan, report.tilt) if report else (None, None)
    return respond({"name": robot.name, "online": bool(report), "pan": pan, "tilt": tilt})
