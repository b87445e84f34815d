"""What was sent, and what came of it."""

import re
import time
from dataclasses import dataclass, field

from lambda_function.core.text import digest
from lambda_function.core.turn import SHORT_ID

MARK = r"mark\d+x"  # A word that only one message has, so it can be traced anywhere.


def marks_in(text):
    return set(re.findall(MARK, text))


@dataclass
class Message:
    session: str
    kind: str
    mark: str
    text: str
    id: str = ""
    decides: str = ""  # The mark of the message whose call it approves or denies.
    person: str = ""  # Linked chats have the same.
    echoes: int = 0  # How often the bot has promised to post its mark unasked.
    may_echo: int = 0  # How often it was asked to.
    is_a_command: bool = False  # It need not be stored.
    is_overtaken: bool = False  # An erase ran into it, so it need not be stored or answered.
    is_erased: bool = False
    is_unheard: bool = False  # The robot went away while it was being answered.
    notes: list = field(default_factory=list)

    @property
    def turn(self):
        return digest(self.session, self.id)

    @property
    def short_turn(self):
        return self.turn[:SHORT_ID]

    @property
    def move_id(self):
        return digest(f"effect#{self.turn}#move#1")

    def note(self, what):
        self.notes.append(f"{time.strftime('%X')} {what}")


@dataclass
class Answer:
    """Something that a person was shown. `turn` is empty if it answers no message of theirs."""

    turn: str
    text: str
    how: str
    photos: int = 0
    is_in_doubt: bool = False  # LINE took it, and then the worker crashed.
    post: dict = field(default_factory=dict, repr=False)


@dataclass
class Transcript:
    session: str
    messages: list = field(default_factory=list)
    answers: list = field(default_factory=list)  # As they stand in the chat at the end.
    drafts: list = field(default_factory=list)  # All that was ever shown, deleted streams too.
    history: list = field(default_factory=list)  # As it was before its erase, and at the end.


@dataclass
class Evidence:
    transcripts: list
    journal: list = field(default_factory=list)  # The id of each command that the robot completed.
    sentences: dict = field(default_factory=dict)  # The `say` commands, by id.
    writes: list = field(default_factory=list)  # The bodies that the plugin's server was sent.
    kept: dict = field(default_factory=dict)  # Every item and object at the end, as text.
    recalled: list = field(default_factory=list)  # Erased marks that the model was shown again.
    shown: dict = field(default_factory=dict)  # By a message's mark, all marks in its prompts.
