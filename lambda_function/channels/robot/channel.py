"""The room as a channel. An IoT rule brings its events, with the robot's name from the topic."""

import time
from dataclasses import replace
from typing import Any

from device.protocol import SENDING_SECONDS, Event, ProtocolError
from lambda_function.channels.robot.messenger import Voice, mark_as_cut_off
from lambda_function.core.channel import Channel, Messenger
from lambda_function.core.component import on_job, settings_of
from lambda_function.core.jobs import Envelope, Job
from lambda_function.core.message import Message, Role, Sender
from lambda_function.core.text import as_code, digest
from lambda_function.language.detection import as_language
from lambda_function.language.phrases import say
from lambda_function.robot.settings import ROBOT, RobotSettings
from lambda_function.services.queue import Queue
from lambda_function.services.telemetry import log_failure
from lambda_function.storage.collection import DAY_SECONDS

KINDS = ("heard", "interrupted", "broken")
SENSES = ("ears", "voice", "eyes")


class Room(Channel):
    name, title = ROBOT, "robot"
    has_accounts = False
    is_spoken = True

    _settings = settings_of(RobotSettings)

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
            message = Envelope(id=event.id, session_id=account, account=account, text=event.text)
            message = replace(message, language=as_language(event.language))
            address = {"to": str(robot), "answer": event.answer}
            Queue(self.bot.settings).send(Job(event.kind, ROBOT, message, address))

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
        return Voice(address["to"], self.storage, message, was_asked="answer" in address)

    @on_job("heard")
    def _heard(self, job: Job, message: Message) -> None:
        self.bot.delivery(replace(job, kind="message"), message).reply()

    @on_job("broken")
    def _broken(self, job: Job, _: Message) -> None:
        """Tell the owners, once a day for each sense, as the robot says it at every start."""
        robot, sense, why = (
            job.payload["to"],
            job.payload["answer"],
            as_code(job.message.text[:500]),
        )
        if sense in SENSES:
            name = f"broken_{digest(robot, sense)[:12]}_{int(time.time() // DAY_SECONDS)}"
            self.bot.tell_owners(
                name,
                lambda language: say(f"broken_{sense}", language, robot=as_code(robot), why=why),
            )

    @on_job("interrupted")
    def _interrupted(self, job: Job, _: Message) -> None:
        session_id = job.message.session_id
        mark_as_cut_off(self.storage, session_id, job.payload["answer"], job.message.text)
