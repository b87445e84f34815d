"""A session's history as a model turn reads and writes it, on LangChain's DynamoDB history."""

import warnings
from collections.abc import Mapping, Sequence

from langchain_core.messages import (
    AIMessage,
    AnyMessage,
    BaseMessage,
    ToolMessage,
    messages_from_dict,
)

from lambda_function.conversation.reply_check import without_changes
from lambda_function.core.entries import EXCERPT, Entry, as_items
from lambda_function.core.errors import StorageError
from lambda_function.core.message import Erasure
from lambda_function.core.text import cut_middle, json_bytes
from lambda_function.models.messages import safe_tool_name, with_pictures
from lambda_function.services.dynamodb import Write
from lambda_function.services.telemetry import best_effort
from lambda_function.storage.idempotency import once
from lambda_function.storage.media import Pictures
from lambda_function.storage.removal import erase_in_session
from lambda_function.storage.sessions import Appended, Session, Window

with warnings.catch_warnings():
    warnings.simplefilter("ignore", DeprecationWarning)  # The package is retired, and pinned.
    from langchain_community.chat_message_histories.dynamodb import DynamoDBChatMessageHistory


Jpegs = Mapping[str, bytes]  # The pictures of earlier turns, by name.
MESSAGE_BYTES = 8  # For what stands around a message's text.
PICTURE_TURNS = 5  # A picture is shown for so many turns, and paid for each time.


class SessionHistory(DynamoDBChatMessageHistory):
    """The stock class reads the whole item, extends it and writes it back, which loses turns."""

    def __init__(self, session: Session, window: Window | None = None) -> None:
        # The stock constructor is not called: it would build a boto3 resource for every turn.
        self.session, self.session_id = session, session.id
        self.window = window or session.window()
        self.entries, self.summary = session.live(self.window.entries), self.window.summary.text
        self._pictures: Jpegs = {}

    @property
    def messages(self) -> list[BaseMessage]:
        """The recent turns, as a model is shown them. Older ones are in the session's archive."""
        return [*self.recent(self.session.settings.window_bytes)]

    @messages.setter
    def messages(self, messages: list[BaseMessage]) -> None:
        raise NotImplementedError("A history is only added to; use add_messages.")

    def recent(self, max_bytes: int, *, with_steps: bool = True) -> list[AnyMessage]:
        said = [e for e in self.entries if e.type != "tool" and not e.data.get("tool_calls")]
        return recent_messages(self.entries if with_steps else said, max_bytes, self._pictures)

    def load_pictures(self, room: int) -> None:
        """Fetch the last few turns' newest pictures, which "what is this?" may be about."""
        asked = [entry for entry in self.entries if entry.type == "human"][-PICTURE_TURNS:]
        names = [name for entry in asked for name in entry.pictures][::-1]
        pictures = Pictures(self.session.storage, self.session.id)
        with best_effort("earlier pictures left out", StorageError):
            self._pictures = {name: jpeg for name in names[:room] if (jpeg := pictures.get(name))}

    def add_turn(self, turn: list[Entry], together_with: Sequence[Write]) -> Appended:
        return self.add_with(messages_from_dict(as_items(turn)), together_with)

    def add_messages(self, messages: Sequence[BaseMessage]) -> None:
        self.add_with(messages, once(self.session.storage, self.session.id))

    def add_with(self, messages: Sequence[BaseMessage], writes: Sequence[Write]) -> Appended:
        """Add messages in one transaction with other writes, of which one fails if repeated."""
        return self.session.append([as_entry(each) for each in messages], self.window, writes)

    def clear(self) -> None:
        erase_in_session(self.session.storage, Erasure(self.session.id))


def as_entry(message: BaseMessage) -> Entry:
    """Return a message as it is stored. Defaults are left out, as each write pays for them."""
    data = message.model_dump(exclude_defaults=True)
    data.get("additional_kwargs", {}).pop(EXCERPT, None)  # Only we may say what is an excerpt.
    return Entry(message.type, data)


def signed(text: str, speaker: object) -> str:
    return f"[{speaker}] {text}" if speaker else text


def recent_messages(window: list[Entry], max_bytes: int, pictures: Jpegs) -> list[AnyMessage]:
    """Return the newest whole turns that fit, in a form that providers accept."""
    starts = [index for index, entry in enumerate(window) if entry.type == "human"]
    shown: list[AnyMessage] = []
    room = max_bytes
    for start, end in reversed(list(zip(starts, [*starts[1:], len(window)], strict=False))):
        messages = _turn(window[start:end], max_bytes, pictures)
        room -= sum(map(_bytes, messages))
        if room < 0 and shown:
            break
        shown[:0] = messages
    return shown


def _bytes(message: AnyMessage) -> int:
    calls = message.tool_calls if isinstance(message, AIMessage) else None
    text = message.content if isinstance(message.content, str) else message.text
    return len(text.encode(errors="replace")) + (json_bytes(calls) if calls else 0) + MESSAGE_BYTES


def _turn(entries: list[Entry], max_bytes: int, pictures: Jpegs) -> list[AnyMessage]:
    """Return one turn's messages. A call or a result that is alone goes, as providers refuse it."""
    results = {e.data.get("tool_call_id"): e for e in entries if e.type == "tool"}
    messages: list[AnyMessage] = []
    has_steps = bool(results)
    for entry in entries:
        text = cut_middle(entry.text, max_bytes // 2)
        role = entry.data.get("role") if entry.type == "chat" else entry.type
        if role in ("human", "user"):
            jpegs = [pictures[name] for name in entry.pictures if name in pictures]
            messages.append(with_pictures(signed(text, entry.metadata.speaker), jpegs))
        elif role in ("ai", "assistant"):
            calls, answers = [], []
            for call in entry.data.get("tool_calls") or []:
                if call.get("id") and (result := results.pop(call["id"], None)):
                    name = safe_tool_name(call["name"])
                    calls.append({"name": name, "args": call["args"], "id": call["id"]})
                    output = cut_middle(result.text, max_bytes // 8)
                    answers.append(ToolMessage(output, tool_call_id=call["id"]))
            text = without_changes(text) if has_steps else text
            if text or calls:
                messages += [AIMessage(text, tool_calls=calls), *answers]
    return messages
