"""LangChain's DynamoDB history, with atomic appends and no wall at 400 KB."""

import uuid
import warnings
from collections.abc import Sequence

from langchain_core.messages import BaseMessage, messages_from_dict, messages_to_dict

from lambda_function.services.dynamodb import Write
from lambda_function.storage.appending import Appender
from lambda_function.storage.entries import EXCERPT, Entry
from lambda_function.storage.erasure import erase_session
from lambda_function.storage.partitions import days_from_now
from lambda_function.storage.tables import Storage

with warnings.catch_warnings():
    warnings.simplefilter("ignore", DeprecationWarning)  # The package is retired, and pinned.
    from langchain_community.chat_message_histories.dynamodb import DynamoDBChatMessageHistory


class SessionHistory(DynamoDBChatMessageHistory):
    """A session's history. `messages` is the recent window; `export` reaches all the way back."""

    def __init__(self, storage: Storage, session_id: str) -> None:
        # The stock constructor is not called: it would build a boto3 resource for every turn.
        self._appender = Appender(storage, session_id)
        self.session = self._appender.session
        self.session_id = session_id
        self.key = self.session.key

    @property
    def messages(self) -> list[BaseMessage]:
        return messages_from_dict(self._appender.recent())

    @messages.setter
    def messages(self, messages: list[BaseMessage]) -> None:
        raise NotImplementedError("A history is only added to; use add_messages.")

    def add_messages(self, messages: Sequence[BaseMessage], checks: Sequence[Write] = ()) -> None:
        once = self.session.state.put(
            f"turn#{uuid.uuid4().hex}",
            {"done": True, "expires_at": days_from_now(1)},
            when="attribute_not_exists(#done)",
        )
        self._appender.recent()
        self._appender.add_turn([*map(_entry, messages)], [once, *checks])

    def export(self, start: int, last: int | None = None) -> tuple[list[Entry], int | None]:
        """Return a page of the history, or of its `last` messages, and where the next begins."""
        window, skipped = self.session.window(), 0
        if last is not None and not start:
            start, skipped = self.session.start_of_last(last, window)
        page, following = self.session.page(start, window)
        return messages_to_dict(messages_from_dict(page[skipped:])), following

    def clear(self) -> None:
        erase_session(self.session)


def _entry(message: BaseMessage) -> Entry:
    """Return a message as it is stored. Defaults are left out, as each write pays for them."""
    data = message.model_dump(exclude_defaults=True)
    data.get("additional_kwargs", {}).pop(EXCERPT, None)  # Only we may say what is an excerpt.
    return {"type": message.type, "data": data}
