"""Has the robot say a text, a sentence at a time."""

from collections import Counter

from device.protocol import Kind, Report, Speech, Status, Then
from lambda_function.core.errors import ToolError
from lambda_function.core.text import digest
from lambda_function.language import spoken
from lambda_function.language.detection import Language, detect
from lambda_function.language.phrases import say
from lambda_function.robot.client import Robot, RobotError

FRESH_SECONDS = 30  # In which its first sentence must begin.
WAITING_SECONDS = 180  # The same for a reminder, which may come during a long answer.
SECONDS_A_BYTE = 0.3  # For each later one, the time to prepare and say those before it is added.
ACCEPTING_SECONDS = 4
FINISHING_SECONDS = 15


class Utterance:
    """A sentence's id comes from its words, so that no attempt repeats it."""

    def __init__(
        self, robot: Robot, answer: str, language: Language, *, can_wait: bool = False
    ) -> None:
        self.robot, self._answer, self._language = robot, answer, language
        self._fresh_seconds: float = WAITING_SECONDS if can_wait else FRESH_SECONDS
        self._sent: set[str] = set()

    def begin(self, draft: str) -> None:
        """Send the sentences of an unfinished text that are complete."""
        self._send(spoken.sentences(draft)[:-1], Then.MORE)

    def finish(self, text: str, then: Then) -> str:
        """Send the rest, and return the last sentence's id."""
        return self._send(spoken.sentences(text) or [say("nothing_to_read", self._language)], then)

    def outcome(self, command_id: str, *, until_spoken: bool = False) -> Report | None:
        report = self.robot.wait(command_id, ACCEPTING_SECONDS, lambda _: True)
        if report and report.status is Status.ACCEPTED and until_spoken:
            seconds = min(FINISHING_SECONDS, self.robot.deadline.seconds_left / 2)
            over = self.robot.wait(command_id, seconds, lambda r: r.status is not Status.ACCEPTED)
            return over or report
        return report

    def _send(self, texts: list[str], ending: Then) -> str:
        command_id, seconds, language = "", self._fresh_seconds, self._language
        seen: Counter[str] = Counter()
        for number, text in enumerate(texts, 1):
            seen[letters := "".join(filter(str.isalnum, text))] += 1
            command_id = digest(self._answer, letters, str(seen[letters]))
            language, then = detect(text, language), ending if number == len(texts) else Then.MORE
            if command_id in self._sent and then is not Then.MORE:  # It went without its ending.
                command_id, text = digest(self._answer), ""
            if command_id not in self._sent:
                speech = Speech(text, language, self._answer, then)
                self.robot.send(command_id, Kind.SAY, seconds, speech=speech)
                self._sent.add(command_id)
            seconds += SECONDS_A_BYTE * len(text.encode())
        return command_id


def announce(robot: Robot, answer: str, text: str, language: Language) -> str:
    """Say a text for the `speak` tool, and return what the model may report."""
    if not spoken.sentences(text):
        raise ToolError("Nothing was said: the text has no words that can be read aloud.")
    utterance = Utterance(robot, answer, language)
    try:
        robot.need_online()
        report = utterance.outcome(utterance.finish(text, Then.REST), until_spoken=True)
    except RobotError as error:
        if error.code == "robot_offline":
            raise ToolError("The robot is offline, so nothing was said.") from error
        report = None
    if not report:
        raise ToolError("The robot did not answer, so it is not known whether this was said.")
    if report.status is Status.DONE:
        return "It has been said aloud."
    if report.status is Status.ACCEPTED:
        return "The robot has taken it, and has not finished saying it yet."
    raise ToolError(f"It was not said, or not to the end ({report.detail or report.status}).")
