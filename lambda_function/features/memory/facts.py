"""What the bot knows about a person, across their sessions."""

import re
import time
import unicodedata
from dataclasses import dataclass

from lambda_function.core.errors import ToolError
from lambda_function.core.messages import Incoming
from lambda_function.core.settings import Settings
from lambda_function.core.text import digest
from lambda_function.services.dynamodb import transact
from lambda_function.storage.sessions import Session
from lambda_function.storage.state import Partition
from lambda_function.storage.windows import expiry, is_expired

MAX_FACTS = 50
MAX_CHARACTERS = 300
# What a fact is about, where a person has only one: a label before a colon, or the like of a name.
TOPIC = re.compile(
    r"([^:]{1,40}?)\s*:(?!\d\d|//)"
    r"|(.{0,30}?\b(?:name|age|birthday|address|job|email|phone number|favou?rite \w+)) is\b"
    r"|(.{0,30}?\b(?:live|work))s? (?:in|at)\b"
    r"|(.{0,12}?(?:名前|年齢|誕生日|住所|職業|好きな[^は]{1,6}))は"
    r"|(.{0,12}?(?:名字|年齡|生日|地址|最喜歡的[^是]{1,6}))是"
)
SPEAKER = re.compile(r"^(the user's |user's |the user |user |my |i |私の|ユーザーの|我的|使用者的)")


@dataclass(frozen=True)
class Fact:
    sk: str
    text: str
    group: str  # The group chat in which it was said. Empty if it was said in private.


class Facts:
    """As seen from one message's chat: a group sees only what was said in that group."""

    def __init__(self, message: Incoming, settings: Settings) -> None:
        self._message, self._settings = message, settings
        self._state = _partition(settings, message.person)
        self._group = message.chat if message.in_group else ""

    def visible(self) -> list[Fact]:
        return [fact for fact in self._all() if self._can_see(fact)]

    def remember(self, text: str, replaces: str = "") -> list[Fact]:
        """Return the visible facts that this one took the place of."""
        known, topic = self._all(), _topic(text)
        old = [fact for fact in known if topic and _topic(fact.text) == topic]
        named = _matching(replaces, [fact for fact in known if self._can_see(fact)])
        old += named if len(named) == 1 else []
        sk = f"fact#{digest(text, self._group)}"
        gone = {fact.sk for fact in old} - {sk}
        if len({fact.sk for fact in known} - gone | {sk}) > MAX_FACTS:
            raise ToolError(f"{MAX_FACTS} facts are kept already. Forget one first.")
        session_id, lifetime = self._message.session_id, expiry(self._settings)
        item = {"text": text, "group": self._group, "session": session_id, "at": time.time()}
        # So that erasing the session can find the facts that came from it.
        trail = {"person": self._message.person, **lifetime}
        transact(
            [
                self._state.put(sk, item | lifetime),
                Partition.of_session(self._settings, session_id).put(
                    f"person#{digest(self._message.person)}", trail
                ),
                *(self._state.table.delete(self._state.key(key)) for key in gone),
            ]
        )
        return [fact for fact in dict.fromkeys(old) if fact.sk in gone and self._can_see(fact)]

    def forget(self, text: str) -> Fact:
        found = _matching(text, self.visible())
        if len({fact.text for fact in found}) != 1:
            choices = "; ".join(fact.text for fact in found or self.visible()) or "(none)"
            raise ToolError(f"Nothing was forgotten. Name exactly one of these: {choices}")
        self._state.table.delete_all([self._state.key(fact.sk) for fact in found])
        return found[0]

    def forget_all(self) -> None:
        self._state.table.delete_all(self._state.keys("fact#"))

    def _can_see(self, fact: Fact) -> bool:
        return not self._group or fact.group == self._group

    def _all(self) -> list[Fact]:
        items = sorted(self._state.items("fact#"), key=lambda item: item["at"])
        live = [item for item in items if not is_expired(item["at"], self._settings)]
        return [Fact(item["sk"], item["text"], item["group"]) for item in live]


def facts_from(session: Session) -> list[str]:
    people = [_partition(session.settings, t["person"]) for t in session.state.items("person#")]
    facts = sorted((f for p in people for f in p.items("fact#")), key=lambda fact: fact["at"])
    live = [fact for fact in facts if not is_expired(fact["at"], session.settings)]
    return [fact["text"] for fact in live if fact["session"] == session.id]


def forget_those_from(session: Session) -> None:
    for trail in list(session.state.table.query(session.state.pk, "person#")):
        person = _partition(session.settings, trail["person"])
        facts = person.table.query(person.pk, "fact#")
        keys = [person.key(fact["sk"]) for fact in facts if fact["session"] == session.id]
        person.table.delete_all([*keys, session.state.key(trail["sk"])])


def _partition(settings: Settings, person: str) -> Partition:
    return Partition.named(settings, f"person#{person}")


def _plain(text: str) -> str:
    return SPEAKER.sub("", unicodedata.normalize("NFKC", text).casefold().strip(" .。"))


def _topic(text: str) -> str:
    match = TOPIC.match(_plain(text))
    return match[match.lastindex or 0].replace("favourite", "favorite") if match else ""


def _matching(text: str, facts: list[Fact]) -> list[Fact]:
    if not (wanted := _plain(text)):
        return []
    exact = [fact for fact in facts if _plain(fact.text) == wanted]
    near = [
        fact
        for fact in facts
        if wanted in _plain(fact.text) or _topic(fact.text) == (_topic(text) or None)
    ]
    return exact or near
