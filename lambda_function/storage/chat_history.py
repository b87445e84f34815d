"""LangChain's DynamoDB history, with atomic appends and no wall at 400 KB."""

import warnings
from collections.abc import Sequence

from langchain_core.messages import BaseMessage, messages_from_dict

from lambda_function.core.entries import EXCERPT, Entry, as_items
from lambda_function.core.message import Erasure
from lambda_function.services.dynamodb import Write
from lambda_function.storage.erasing import erase_in_session
from lambda_function.storage.sessions import Appended, Session, Window
from lambda_function.storage.turns import once

with warnings.catch_warnings():
    warnings.simplefilter("ignore", DeprecationWarning)  # The package is retired, and pinned.
    from langchain_community.chat_message_histories.dynamodb import DynamoDBChatMessageHistory


class SessionHistory(DynamoDBChatMessageHistory):
    """The stock class reads the whole item, extends it and writes it back, which loses turns."""

    def __init__(self, session: Session, window: Window) -> None:
        # The stock constructor is not called: it would build a boto3 resource for every turn.
        self.session, self.window = session, window
        self.session_id, self.key = session.id, session.key

    @property
    def messages(self) -> list[BaseMessage]:
        """The recent messages. The older ones are in the session's archive."""
        return as_messages(self.session.live(self.window.entries))

    @messages.setter
    def messages(self, messages: list[BaseMessage]) -> None:
        raise NotImplementedError("A history is only added to; use add_messages.")

    def add_messages(self, messages: Sequence[BaseMessage]) -> None:
        self.add_with(messages, once(self.session.storage, self.session.id))

    def add_with(self, messages: Sequence[BaseMessage], writes: Sequence[Write]) -> Appended:
        """Add messages in one transaction with other writes, of which one fails if repeated."""
        return self.session.append([as_entry(each) for each in messages], self.window, writes)

    def clear(self) -> None:
        erase_in_session(self.session.storage, Erasure(self.session.id))


def as_messages(entries: list[Entry]) -> list[BaseMessage]:
    return messages_from_dict(as_items(entries))


def as_entry(message: BaseMessage) -> Entry:
    """Return a message as it is stored. Defaults are left out, as each write pays for them."""
    data = message.model_dump(exclude_defaults=True)
    data.get("additional_kwargs", {}).pop(EXCERPT, None)  # Only we may say what is an excerpt.
    return Entry(message.type, data)
