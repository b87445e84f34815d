"""The robots that a turn may use, and the one that a tool's call is for."""

from dataclasses import dataclass

from lambda_function.core.errors import NotStartedError
from lambda_function.core.robots import RobotSettings
from lambda_function.core.turn import Arguments, Turn
from lambda_function.services.robot import Robot


@dataclass(frozen=True)
class RobotChoice:
    """`access` is the setting that says who may. With a `part`, only robots that have it count."""

    settings: RobotSettings
    turn: Turn
    access: str
    part: str = ""
    only: str = ""  # If set, no other robot may be used.

    @property
    def is_open(self) -> bool:
        """Whether the person may use any robot at all."""
        return self.access == "everyone" or self.turn.person.is_owner or bool(self._permitted)

    def may_use(self, name: str) -> bool:
        return name in self._permitted

    def all(self) -> list[Robot]:
        robots = (Robot(self.settings, name, self.turn.deadline) for name in self._permitted)
        return [each for each in robots if not self.part or each.has(self.part)]

    def is_there(self) -> bool:
        return bool(self.all())

    def choices(self) -> dict[str, list[str]]:
        """Return the values of a tool's `robot`. With only one robot, it is hidden."""
        return {"robot": [each.name for each in self.all()] if self.settings.names[1:] else []}

    def preset_args(self, turn: Turn) -> Arguments:
        """Return the robot for a small model, which would pick any."""
        if not self.settings.names[1:]:
            return {}
        return {"robot": self.settings.mentioned_in(turn.message) or None}

    def pick(self, name: str | None) -> Robot:
        """Return the named robot, or the one that the message means. No other stands in for it."""
        name, usable = name or self.settings.meant_by(self.turn.message), self.all()
        if found := next((each for each in usable if each.name == name), None):
            return found
        why = f"has no {self.part}" if self.may_use(name) else "is not this person's to use"
        others = ", ".join(each.name for each in usable) or "none"
        raise NotStartedError(f"The robot {name} {why}. These can be named instead: {others}.")

    def to_stop(self) -> list[Arguments]:
        """Return the arguments for each robot that a "stop" is for: with no name, all that run."""
        message, meant = self.turn.message, self.settings.meant_by(self.turn.message)
        is_for_one = message.chat.is_spoken or self.settings.called_by(message)
        return [
            {"robot": each.name} if self.settings.names[1:] else {}
            for each in self.all()
            if each.name == meant or (not is_for_one and each.is_online)
        ]

    def named(self, robot: Robot, result: str) -> str:
        """Return a tool's result, with the robot's name if there are several."""
        return f"{robot.name}: {result}" if self.settings.names[1:] else result

    @property
    def _permitted(self) -> list[str]:
        names = self.settings.open_to(self.turn.person, self.access)
        return [name for name in names if self.only in ("", name)]
