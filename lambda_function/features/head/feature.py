"""The head's tools and its reflexes. A tool's signature is its schema, its docstring its prompt."""

import contextlib
import re
import uuid
from dataclasses import replace
from functools import partial
from typing import Annotated

from annotated_types import Interval, Len

from device.protocol import MAX_DEGREES, Kind, Pose
from lambda_function.core.change import Action, Change, Effect, ToolResult
from lambda_function.core.component import settings_of
from lambda_function.core.errors import ToolError
from lambda_function.core.feature import Feature, reflex
from lambda_function.core.text import as_code
from lambda_function.core.turn import Arguments, Hints, Slots, Tool, Turn
from lambda_function.features.head import moves
from lambda_function.features.head.moves import GESTURES, Direction, MoveError, Movement, Moves
from lambda_function.robot import speech
from lambda_function.robot.client import RobotChoice, RobotError
from lambda_function.robot.settings import RobotSettings

Angle = Annotated[float, Interval(ge=-MAX_DEGREES, le=MAX_DEGREES)]
Distance = Annotated[float, Interval(ge=0, le=2 * MAX_DEGREES)]
Sentences = Annotated[str, Len(1, 500)]
Name = str | None


class Head(Feature):
    _settings = settings_of(RobotSettings)

    @property
    def _is_on(self) -> bool:
        return bool(self._settings.names)

    def tools(self, turn: Turn) -> list[Tool]:
        heads, voices = self._robots(turn), self._robots(turn, "voice")
        named = Hints(preset_args=heads.preset_args)
        head_tool = partial(
            Tool,
            enabled=self._is_on,
            owners_only=not heads.is_open,
            changes=True,
            is_harmless=True,
            proves=("move",),
            explains_failure=True,
            choices=heads.choices,
            hints=named,
        )
        return [
            head_tool(self.look, hints=replace(named, check_args=moves.for_looking)),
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
                choices=lambda: heads.choices() | {"name": [*GESTURES, *_own_gestures(heads)]},
                hints=replace(named, cues=lambda: _own_gestures(heads)),
            ),
            head_tool(
                self.hold_still, for_model=False, for_code=False, is_choosable=False, proves=()
            ),
            Tool(
                self.speak,
                # In its own room it is heard anyway.
                enabled=self._is_on and (not turn.chat.is_spoken or len(heads.all()) > 1),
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
        self, turn: Turn, direction: Direction, degrees: Distance | None = None, robot: Name = None
    ) -> Change:
        """Turn your head fully in a direction, or with degrees only that far (a little is 20)."""
        return self._move(turn, robot, moves.towards(direction, degrees))

    def turn_pan_tilt(self, turn: Turn, pan: Angle, tilt: Angle, robot: Name = None) -> Change:
        """Point your head at exact angles. Pan: -90 is right, 90 left. Tilt: -90 is up, 90 down."""
        return self._move(turn, robot, Movement(Kind.MOVE, Pose(pan, tilt)))

    def gesture(self, turn: Turn, name: str, robot: Name = None) -> Change:
        """Make a gesture with your head, such as a nod, and return to where you were."""
        return self._move(turn, robot, Movement(Kind.GESTURE, gesture=name))

    def hold_still(self, turn: Turn, robot: Name = None) -> Change:
        """Interrupt the movement that is under way."""
        if (chosen := self._robots(turn).pick(robot)).has("voice"):
            with contextlib.suppress(RobotError):  # The movement's outcome will tell of it.
                chosen.send(uuid.uuid4().hex, Kind.HUSH)
        return self._move(turn, robot, Movement(Kind.NUDGE))

    def speak(self, turn: Turn, text: Sentences, robot: Name = None) -> Change:
        """Say something aloud in the room where your body is, to the people there."""
        text, voices = turn.settings.redact(text), self._robots(turn, "voice")
        chosen, usual = voices.pick(robot), self._settings.meant_by(turn.message)
        said = [step.args for step in turn.steps if step.ok and step.tool == "speak"]
        if (text, chosen.name) in [(args["text"], args.get("robot") or usual) for args in said]:
            raise ToolError("This has been said already.")

        def make(effect: Effect) -> str:
            return voices.named(chosen, speech.announce(chosen, effect.id, text, turn.language))

        return Change("speak", voices.named(chosen, text), make)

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
            moves.HEARD: turn.chat.is_spoken,
        }
        return [sentence for sentence in applies if applies[sentence]]

    def correct(self, turn: Turn, reply: str) -> str:
        names = {tool.name for tool in self.tools(turn) if tool.explains_failure}
        return moves.corrected(turn, names, reply)

    def switches(self) -> list[tuple[str, str, bool]]:
        return [("robot", "ROBOT_NAME", self._is_on)]

    def _robots(self, turn: Turn, part: str = "") -> RobotChoice:
        return RobotChoice(self._settings, turn, self._settings.head_access, part)

    @reflex("look")
    def _look(self, turn: Turn, slots: Slots) -> str | None:
        args: Arguments = {name: slots[name] for name in ("direction", "degrees") if name in slots}
        return self._obey(turn, "look", args) if moves.makes_sense(slots) else None

    @reflex("gesture")
    def _gesture(self, turn: Turn, slots: Slots) -> str | None:
        return self._obey(turn, "gesture", {"name": slots.get("gesture")})

    def _obey(self, turn: Turn, tool: str, args: Arguments) -> str | None:
        if not self._is_on:
            return None
        if not self._robots(turn).may_use(self._settings.meant_by(turn.message)):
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
                report = moves.move(robot, effect, movement)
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


def _own_gestures(heads: RobotChoice) -> list[str]:
    own = (name for each in heads.all() if (seen := each.last_presence()) for name in seen.gestures)
    return [name for name in dict.fromkeys(own) if name not in GESTURES]


def _speaking(turn: Turn, text: str, robot: str | None) -> Action:
    words = turn.say("action_speak", text=as_code(text))
    return Action(f"{words} ({robot})" if robot else words)
