"""A Slack channel's threads, each a session: which the bot is in, and who has written in which."""

from lambda_function.core.message import Message
from lambda_function.core.text import digest
from lambda_function.services.dynamodb import transact
from lambda_function.storage.tables import Storage


class Threads:
    def __init__(self, storage: Storage) -> None:
        self._of_session = storage.of_session

    def has_joined(self, message: Message) -> bool:
        return self._of_session(message.chat.session_id).get("joined") is not None

    def join(self, message: Message) -> None:
        thread, channel = map(self._of_session, (message.chat.session_id, message.chat.room))
        trail = _prefix(message) + message.chat.session_id
        if not channel.get(trail):
            transact([thread.put("joined", {}), channel.put(trail, {})])

    def of_author(self, message: Message) -> list[str]:
        """Return the threads of the message's channel in which its author has written."""
        trails = self._of_session(message.chat.room).keys(_prefix(message))
        return [key["sk"].removeprefix(_prefix(message)) for key in trails]


def _prefix(message: Message) -> str:
    return f"thread#{digest(message.person.id)}#"
