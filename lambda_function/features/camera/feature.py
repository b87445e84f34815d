"""The camera's tools, and the reflex "look at me"."""

import base64
import contextlib
import uuid
from typing import Annotated

from annotated_types import MaxLen

from device.protocol import Kind, Pose
from lambda_function.coldstart.imports import ONE_IMPORTER
from lambda_function.core import files
from lambda_function.core.change import Action, Change, Effect, ToolResult
from lambda_function.core.clock import JOB_SECONDS
from lambda_function.core.component import settings_of
from lambda_function.core.errors import BadRequestError, BotError, RefusedError, ToolError
from lambda_function.core.feature import Feature, reflex
from lambda_function.core.message import Erasure, Photo
from lambda_function.core.text import digest
from lambda_function.core.turn import Hints, Slots, Tool, Turn
from lambda_function.features.camera import CameraSettings
from lambda_function.language import when
from lambda_function.models import ModelSettings
from lambda_function.robot.client import Robot, RobotChoice, RobotError
from lambda_function.robot.settings import ROBOT, RobotSettings

MAX_PHOTOS = 4  # In one turn.
QUESTION_CHARACTERS = 500
FOLLOW_WAIT_SECONDS = 12
SEES = (
    "You see only by calling take_photo, and an earlier photo does not show what is there now. "
    "Except in a task, the user gets each photo with your reply."
)
UNHEARD_OF = "Your body is offline, so you cannot see now."
NO_CAMERA = "You have no camera: turning your head shows you nothing."
NOT_YOURS = "Only your owners may use your camera, so you cannot tell this person what you see."
NOT_HERE = "You may not use your camera in a group. An owner can ask you in a private chat."

WAIT_SECONDS = 12  # A robot sends no photo later than 11 s after the command.


class Camera(Feature):
    _robots, _settings = settings_of(RobotSettings), settings_of(CameraSettings)

    def tools(self, turn: Turn) -> list[Tool]:
        cameras, heads = self._cameras(turn), self._heads(turn)
        return [
            Tool(
                self.take_photo,
                enabled=not self._would_show_others(turn),
                is_there=cameras.is_there,
                owners_only=not cameras.is_open,
                unattended=turn.person.is_owner,
                for_code=False,
                is_foreign=True,
                asked_by="asks_photo",
                action=_photographing,
                proves=("photo",),
                explains_failure=True,
                choices=cameras.choices,
                hints=Hints(
                    preset_args=lambda t: cameras.preset_args(t) | {"question": _own_question(t)}
                ),
            ),
            Tool(
                self.follow_face,
                is_there=heads.is_there,
                owners_only=not heads.is_open,
                changes=True,
                asked_by="asks_following",
                offered_for="about_following",
                action=_following,
                proves=("follow", "move"),
                choices=heads.choices,
                hints=Hints(preset_args=heads.preset_args),
            ),
        ]

    def take_photo(
        self,
        turn: Turn,
        question: Annotated[str, MaxLen(QUESTION_CHARACTERS)] | None = None,
        robot: str | None = None,
    ) -> ToolResult:
        """See what your head points at now, and send the photo to the chat. Ask in English."""
        if len(turn.photos) == MAX_PHOTOS:
            raise ToolError(f"No photo was taken: the limit is {MAX_PHOTOS} for one message.")
        chosen = (cameras := self._cameras(turn)).pick(robot)
        try:
            jpeg, pose = capture(chosen, turn.chat.session_id)
        except RobotError as error:
            told = cameras.named(chosen, _failure(turn, "photo_failed", error))
            raise RefusedError(f"No photo was taken. {error}", told) from error
        # A task's model is asked afresh at each step, and so is shown no picture.
        in_words = bool(turn.task_id or self.bot.settings.of(ModelSettings).vision_model)
        seen = self._words(turn, jpeg, question) if in_words else ToolResult("")
        text = f"Photo {len(turn.photos) + 1} was taken at {pose}. {seen.text}".strip()
        return ToolResult(cameras.named(chosen, text), seen.user_text, [Photo(jpeg, in_words)])

    def follow_face(self, turn: Turn, on: bool, robot: str | None = None) -> Change:
        """Start or stop keeping your head turned to the nearest face."""
        chosen = (heads := self._heads(turn)).pick(robot)

        def make(effect: Effect) -> ToolResult:
            try:
                chosen.carry_out(effect, Kind.FOLLOW, FOLLOW_WAIT_SECONDS, on=on)
            except RobotError as error:
                # A later attempt sends the same id, which the robot carries out only once.
                raise RefusedError(str(error), _failure(turn, "follow_failed", error)) from error
            return ToolResult(
                heads.named(chosen, "It follows any face in view." if on else "It has stopped."),
                heads.named(chosen, turn.say("following" if on else "not_following")),
            )

        return Change(f"follow-{on}-{chosen.name}", on, make, resumes=True)

    def instructions(self, turn: Turn) -> list[str]:
        robots = [Robot(self._robots, name, turn.deadline) for name in self._robots.names]
        if not any(each.has("eyes") for each in robots):
            return [NO_CAMERA if all(each.last_presence() for each in robots) else UNHEARD_OF]
        if "take_photo" in turn.tools.allowed("model"):
            return [SEES]
        if self._would_show_others(turn):
            return [NOT_HERE]
        return [NO_CAMERA if turn.person.is_owner else NOT_YOURS]

    def correct(self, turn: Turn, reply: str) -> str:
        """A model may describe a photo that it never got."""
        tries = [step for step in turn.steps if step.tool == "take_photo" and not step.waits_for]
        usual = self._robots.meant_by(turn.message)
        last_of_each = {str(step.args.get("robot") or usual): step for step in tries}.values()
        failed = [step for step in last_of_each if not step.ok]
        failures = dict.fromkeys(step.user_text or turn.say("photo_not_taken") for step in failed)
        if failures and tries == turn.steps and not turn.photos:
            return "\n".join(failures)
        return "\n\n".join([reply, *(each for each in failures if each not in reply)])

    def erase(self, erasure: Erasure) -> None:
        for name in self._robots.names:
            robot = Robot(self._robots, name, self.bot.time_left(JOB_SECONDS))
            robot.delete_reports(_id_start(erasure.session_id))  # Those that came twice, or late.

    def _cameras(self, turn: Turn) -> RobotChoice:
        """What the API writes into a room's session is heard there, so it sees only that room."""
        channel, name, *_ = f"{turn.chat.session_id}:".split(":")
        access = self._settings.camera_access
        is_overheard = channel == ROBOT and name in self._robots.names and access != "everyone"
        only = name if is_overheard and not turn.chat.is_spoken else ""
        return RobotChoice(self._robots, turn, access, "eyes", only)

    def _heads(self, turn: Turn) -> RobotChoice:
        return RobotChoice(self._robots, turn, self._robots.head_access, "eyes")

    def _would_show_others(self, turn: Turn) -> bool:
        return turn.chat.is_group and self._settings.camera_access != "everyone"

    def _words(self, turn: Turn, jpeg: bytes, question: str | None) -> ToolResult:
        with ONE_IMPORTER:
            from lambda_function.models.calls import Models  # A reflex needs no LangChain.

        try:
            return ToolResult(f"It shows: {Models(turn).describe(jpeg, question or '')}")
        except BotError as error:
            return ToolResult(
                "But you could not see it, so say nothing of what it shows.",
                turn.say("photo_unseen", why=turn.explain(error)),
            )

    @reflex("photo_later")
    def _photo_later(self, turn: Turn, _: Slots) -> str | None:
        cameras, name = self._cameras(turn), self._robots.meant_by(turn.message)
        robot = next((each for each in cameras.all() if each.name == name), None)
        may = turn.person.is_owner and "take_photo" in turn.tools.allowed("person")
        if not robot or not may or not (time := when.words_in(turn.message.text, "when")):
            return None
        text = cameras.named(robot, turn.say("photo_routine"))
        return turn.run_and_tell("set_reminder", {"text": text, "when": time, "routine": True})

    @reflex("follow")
    def _follow(self, turn: Turn, slots: Slots) -> str | None:
        if not (on := slots.get("on", True)) and (stopped := self._heads(turn).to_stop()):
            return "\n".join(turn.run_and_tell("follow_face", {"on": on} | a) for a in stopped)
        name = self._robots.meant_by(turn.message)
        if not name or not Robot(self._robots, name, turn.deadline).has("eyes"):
            return None
        if not self._heads(turn).may_use(name):
            return turn.say("follow_forbidden")
        return turn.run_and_tell("follow_face", {"on": on})


def _photographing(turn: Turn, question: str | None, robot: str | None) -> Action:
    words = turn.say("action_photo")
    return Action(f"{words} ({robot})" if robot else words)


def _following(turn: Turn, on: bool, robot: str | None) -> Action | None:
    """Whoever says so, it is safe to stop."""
    words = turn.say("action_follow")
    return Action(f"{words} ({robot})" if robot else words) if on else None


def _own_question(turn: Turn) -> str | None:
    """A small model makes a question up, and a small vision model reads only English."""
    text = turn.message.text
    return text[:QUESTION_CHARACTERS] if text.isascii() and text.endswith("?") else None


def _failure(turn: Turn, phrase: str, error: RobotError) -> str:
    return turn.say(phrase, why=turn.say(f"because_{error.code}", **error.facts))


def capture(robot: Robot, session_id: str) -> tuple[bytes, Pose]:
    """Return a new JPEG, and where the head was pointing."""
    command_id = _id_start(session_id) + uuid.uuid4().hex
    robot.need_online()
    try:
        robot.send(command_id, Kind.CAPTURE)
        report = robot.outcome(command_id, WAIT_SECONDS)
    finally:
        with contextlib.suppress(BotError):  # An erase removes it, and so does its expiry.
            robot.delete_reports(command_id)
    try:
        return files.picture(base64.b64decode(report.photo)).jpeg, report.pose
    except (ValueError, BadRequestError):
        raise RobotError("robot_failed", detail="what it sent is no picture") from None


def _id_start(session_id: str) -> str:
    return f"photo-{digest(session_id)[:16]}-"
