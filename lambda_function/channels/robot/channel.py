"""The room as a channel. An IoT rule brings its events, with the robot's name from the topic."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from device.protocol import SENDING_SECONDS, Event, ProtocolError
from lambda_function.channels.robot.messenger import mark_as_cut_off
from lambda_function.core.bot import Bot
from lambda_function.core.channel import Channel, Messenger
from lambda_function.core.jobs import Envelope, Job
from lambda_function.core.message import Attempt, Message, Role, Sender
from lambda_function.language.detection import NAMES, Language
from lambda_function.robot.settings import ROBOT, RobotSettings
from lambda_function.services.queue import Queue
from lambda_function.services.telemetry import log_failure

KINDS = ("heard", "interrupted")


class Room(Channel):
    name, title = ROBOT, "robot"
    has_accounts = False
    is_spoken = True

    def __init__(self, bot: Bot) -> None:
        super().__init__(bot)
        self._settings = bot.settings.of(RobotSettings)

    @property
    def is_on(self) -> bool:
        return bool(self._settings.names)

    def receive(self, robot: object, fields: dict[str, Any]) -> None:
        """Queue an event. A stack with the default `Robots` is given the whole account's."""
        try:
            event = Event.from_fields(fields)
        except ProtocolError as error:
            log_failure("event skipped", error, reason=str(error))
            return
        is_late = fields.get("received_ms", 0) / 1000 > event.sent_at + SENDING_SECONDS
        is_void = event.kind == "heard" and (is_late or not event.text.strip())
        if robot in self._settings.names and event.kind in KINDS and not is_void:
            account = f"{ROBOT}:{robot}"
            language: Language = next((each for each in NAMES if each == event.language), "en")
            message = Envelope(
                id=event.id, session_id=account, account=account, text=event.text, language=language
            )
            address = {"to": str(robot), "answer": event.answer}
            Queue(self.bot.settings).send(
                Job(channel=ROBOT, kind=event.kind, message=message, payload=address)
            )

    def jobs(self) -> dict[str, Callable[[Job, Attempt], None]]:
        return {"heard": self._heard, "interrupted": self._interrupted}

    def role(self, sender: Sender) -> Role:
        """An owner has enrolled it, so it need not be let in."""
        is_listed = self.owns(sender.account) and sender.account in self.bot.settings.owner_ids
        return "owner" if is_listed else "member"

    def address(self, session_id: str) -> dict[str, str]:
        return {"to": session_id.split(":")[1]}

    def shared_accounts(self) -> list[Sender]:
        names = sorted(self._settings.names, key=lambda name: name != self._settings.default)
        accounts = [f"{ROBOT}:{name}" for name in names]
        return [Sender(session_id=a, account=a) for a in accounts]

    def messenger(self, message: Message, address: dict[str, str]) -> Messenger:
        from lambda_function.channels.robot.messenger import Voice

        return Voice(address["to"], self.storage, message, was_asked="answer" in address)

    def _heard(self, job: Job, attempt: Attempt) -> None:
        job = replace(job, kind="message")
        self.bot.reply(job, self.message_of(job, attempt))

    def _interrupted(self, job: Job, _: Attempt) -> None:
        session_id = job.message.session_id
        mark_as_cut_off(self.storage, session_id, job.payload["answer"], job.message.text)


CHANNEL = Room
