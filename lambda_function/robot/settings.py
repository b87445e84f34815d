"""The robots' settings, and which robot a message means."""

import re
import unicodedata
from dataclasses import dataclass

from device import NAME_PATTERN
from lambda_function.core import parsers
from lambda_function.core.message import Message, Person
from lambda_function.core.settings import setting
from lambda_function.language.detection import LANGUAGES
from lambda_function.language.text_files import table

ROBOT = "robot"  # The channel of a robot's room. Whoever speaks there is the person `robot:NAME`.


def _name(raw: str) -> str:
    if not NAME_PATTERN.fullmatch(raw):
        raise ValueError("must be 1 to 64 letters, digits, - or _")
    return raw


def _names(raw: str) -> tuple[str, ...]:
    names = parsers.items(raw)
    if not all(map(NAME_PATTERN.fullmatch, names)):
        raise ValueError("must list names of 1 to 64 letters, digits, - or _, with commas between")
    return tuple(names)


@dataclass(frozen=True)
class RobotSettings:
    robot_name: str = setting(parse=_name)
    robot_names: tuple[str, ...] = setting((), _names)
    head_access: str = setting("owners", parsers.choice("owners", "everyone"))
    iot_endpoint: str = setting(parse=parsers.host_or_url)
    robot_table: str = setting()

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(filter(None, [*self.robot_names, self.robot_name])))

    @property
    def default(self) -> str:
        return self.robot_name or next(reversed(self.robot_names), "")

    def open_to(self, person: Person, access: str) -> list[str]:
        """Return the robots that someone may use. Whoever is in a robot's room may use that one."""
        if person.is_owner or access == "everyone":
            return self.names
        return [name for name in self.names if person.account == f"{ROBOT}:{name}"]

    def meant_by(self, message: Message) -> str:
        """Return the robot that a message calls by name, or else is said to, or the default."""
        here = (name for name in self.names if message.person.account == f"{ROBOT}:{name}")
        return self.called_by(message) or message.robot or next(here, self.default)

    def called_by(self, message: Message) -> str:
        if not self.names[1:]:
            return ""
        hello = "|".join(table("patterns", each)["greeting"] for each in LANGUAGES)
        return self._found(rf"^\W*(?:(?:{hello})\W*)?{{}}|[,、]\s*{{}}\W*$", message)

    def mentioned_in(self, message: Message) -> str:
        return self._found("{}", message)

    def _found(self, pattern: str, message: Message) -> str:
        text = unicodedata.normalize("NFKC", message.text)
        # One whose case is as written comes first, in case two differ only in that.
        for name in sorted(self.names, key=lambda name: name not in text):
            if re.search(pattern.replace("{}", rf"(?a:(?<![\w-]){name}(?![\w-]))"), text, re.I):
                return name
        return ""
