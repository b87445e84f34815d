"""A change to the world: made at most once for a message, and if need be only after a yes."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from lambda_function.core.message import Asker, File, Photo, Sender
from lambda_function.core.reply import Button
from lambda_function.core.text import digest, fenced
from lambda_function.language.detection import Language
from lambda_function.language.phrases import say


@dataclass(frozen=True)
class ToolResult:
    """All that a tool has to say. One that has only words for the model may return a string."""

    text: str  # For the model.
    user_text: str = ""  # For the person, if it can stand as the whole answer.
    photos: Sequence[Photo] = ()  # They go to the chat with the reply.
    sources: Sequence[str] = ()  # Each is a document's id, a space, and a page if it has one.
    files: Sequence[File] = ()  # So do these, but the model is never shown them.


@dataclass(frozen=True)
class Effect:
    """The record of a change. If it is not new, an earlier attempt at the message began it."""

    key: str
    is_new: bool
    is_same: bool = True  # A model that is run again may ask for something else.
    outcome: ToolResult | None = None
    seconds_ago: float = 0  # When it was begun; 0 if the record does not say.

    @property
    def id(self) -> str:
        return digest(self.key)


@dataclass(frozen=True)
class Change:
    """What a tool returns in place of text when it is about to do something that cannot be undone.

    `make` does it and returns the result. It is not called again for the same message, unless it
    `resumes`: then it is given the earlier attempt's effect, and must only find out how that went.
    """

    kind: str  # Changes of one kind are counted together.
    request: Any  # Exactly what is to be done, as a JSON value.
    make: Callable[[Effect], str | ToolResult]
    shown: str = ""  # What an owner is asked to approve.
    resumes: bool = False


@dataclass(frozen=True)
class Action:
    """What a call would do, as the person is to see it before or after."""

    words: str  # In Markdown, with whatever a model wrote as code.
    stores: str = ""  # Its words that are kept. If they are the asker's, that bears the call out.
    removes: str = ""  # What it takes away. If that is no longer the same, a yes does not hold.
    always_asks: bool = False  # Beside foreign words, no message bears it out.
    details: str = ""  # Lines of text that are shown only to whoever must confirm it.


@dataclass(frozen=True)
class Call:
    """A call that waits for its asker to confirm it."""

    tool: str
    args: str  # As JSON.
    words: str
    removes: str = ""  # A digest of the action's.
    details: str = ""


@dataclass(frozen=True)
class Approval:
    """A change that waits for `/approve`. With `calls`, it is the asker's confirmation of those."""

    code: str
    tool: str
    args: str  # As JSON.
    request: str  # The change's, as JSON. It holds no key.
    shown: str = ""
    valid_until: float = 0
    author: str = ""  # With `message_id`, of the message that asked for it.
    message_id: str = ""
    task: str = ""  # The task that waits for it.
    decided_by: str = ""  # The id of the turn that approved or denied it.
    outcome: str = ""
    ok: bool = False
    asker: Asker | None = None  # It runs for them, whoever approves it.
    asker_approves: bool = False
    is_passed_on: bool = False  # To an owner, in their own chat.
    in_group: bool = False
    calls: list[Call] = field(default_factory=list)

    @property
    def is_waiting(self) -> bool:
        return not self.decided_by and self.valid_until > time.time()

    @property
    def sender(self) -> Sender:
        assert self.asker
        return Sender(
            session_id=self.asker.session_id,
            account=self.asker.id,
            name=self.asker.name,
            in_group=self.in_group,
            language=self.asker.language,
            message_id=self.message_id,
        )

    @property
    def tools(self) -> set[str]:
        return {self.tool, *(call.tool for call in self.calls)}

    def notice(self, language: Language, *, is_spoken: bool = False) -> str:
        if self.calls:
            lines = [f"- {call.words}" for call in self.calls]
            listing = "\n".join([*lines, *(fenced(c.details) for c in self.calls if c.details)])
            key = "confirm_aloud" if is_spoken else "confirm_task" if self.task else "confirm"
            return say(key, language, code=self.code, calls=listing)
        key = "approval_own" if self.asker_approves else "approval"
        key = "approval_passed_on" if self.is_passed_on and not self.in_group else key
        return say(key, language, code=self.code, call=fenced(self.shown))

    def buttons(self, language: Language) -> list[Button]:
        return [
            Button(f"{say(f'button_{name}', language)} {self.code}", f"/{name} {self.code}")
            for name in ("approve", "deny")
        ]
