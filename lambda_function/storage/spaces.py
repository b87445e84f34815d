"""Whose things a chat reaches: a person's own, a group's, or the home's."""

from dataclasses import dataclass, field, replace
from typing import Generic, Literal, TypeVar

from lambda_function.core.bot import Bot
from lambda_function.core.errors import RefusedError
from lambda_function.core.feature import View
from lambda_function.core.message import Chat, Message, Person, Sender
from lambda_function.core.text import folded
from lambda_function.core.turn import Turn
from lambda_function.language.templates import has_pattern
from lambda_function.services.dynamodb import Write
from lambda_function.storage.collection import Bookkeeping, Collection, Records, Storage
from lambda_function.storage.people import Visits

T = TypeVar("T")
Whose = Literal["own", "group", "home"]

READ_CHARACTERS = 500
HOME = "home"  # The id of its space. A room's id has a colon.


@dataclass(frozen=True)
class Home:
    rooms: list[str] = field(default_factory=list)  # The groups that have joined it.


HOMES = Bookkeeping("home", Home, "owners", "home", "never", expires=False)


class Spaces:
    def __init__(self, bot: Bot) -> None:
        self._bot, self._records = bot, HOMES.of(bot.storage)

    def home_rooms(self) -> list[str]:
        return (self._records.get() or Home()).rooms

    def set_joined(self, cause: Message, *, is_joined: bool) -> None:
        """Join a message's group to the home, or part it."""

        def plan() -> list[Write]:
            others = [room for room in self.home_rooms() if room != cause.chat.room]
            return self._records.put("", Home([*others, cause.chat.room] if is_joined else others))

        self._bot.storage.write_with_lock(cause, HOME, plan)

    def written_in(self, person_id: str, rooms: list[str]) -> list[str]:
        """Return those of these rooms in which a person has written."""
        sessions = Visits(self._bot.storage).groups([person_id]) if rooms else []
        visited = {self._bot.channel_of(each).room(Sender(session_id=each)) for each in sessions}
        return [room for room in rooms if room in visited]

    def reached(self, chat: Chat, person: Person) -> Chat:
        """Return a chat with the spaces that this person reaches from it."""
        rooms = self.home_rooms()
        if person.role not in ("owner", "member"):
            is_at_home = False
        elif chat.is_group:
            is_at_home = chat.room in rooms
        else:  # Rights stay with each account, so a link brings nobody in.
            belongs = person.is_owner or chat.is_spoken
            is_at_home = belongs or bool(self.written_in(person.id, rooms))
        own = [chat.room] if chat.is_group else []
        return replace(chat, is_at_home=is_at_home, rooms=tuple(rooms if is_at_home else own))


@dataclass(frozen=True)
class Shelf(Generic[T]):
    """One person's or one space's records in a collection."""

    whose: Whose
    records: Records[T]

    def put(self, cause: Message, key: str, record: T) -> list[Write]:
        """What is the home's has no origin, so erasing a conversation leaves it."""
        return self.records.put(key, record, None if self.whose == "home" else cause)


def shelves(collection: Collection[T], turn: Turn) -> list[Shelf[T]]:
    """Return the shelves that a turn sees. Where others read or hear it, none is private."""
    is_private = not turn.chat.is_group and not turn.chat.is_spoken
    own = turn.person.ids if is_private else []
    return shelves_in(
        collection, turn.storage, View("", own, turn.chat.rooms, turn.chat.is_at_home)
    )


def count_own(collection: Collection[T], turn: Turn) -> int:
    own = [shelf for shelf in shelves(collection, turn) if shelf.whose == "own"]
    return sum(len(shelf.records.all()) for shelf in own)


def shelves_in(collection: Collection[T], storage: Storage, view: View) -> list[Shelf[T]]:
    """Return the shelves of a view. The first of each kind takes its new records."""
    people = [*view.person_ids, *([f"session:{view.session_id}"] if view.session_id else [])]
    own = [Shelf("own", Records(collection, storage, f"person#{each}")) for each in people]
    whose: Whose = "home" if view.is_at_home else "group"
    spaces = [HOME, *view.rooms] if view.is_at_home else view.rooms
    return own + [Shelf(whose, collection.of(storage, each)) for each in spaces]


def said_to_be_shared(turn: Turn, *contents: str, goes_on: bool = False) -> bool | None:
    """Return whether the person says that a thing is for everybody, or None if they do not say.

    Its `contents` do not count, so "the family lawyer" shares nothing. The message before counts
    if this one `goes_on` from it, or answers the bot's question.
    """
    goes_on = goes_on or any(entry.metadata.question for entry in turn.history[-1:])
    for text in [turn.message.text, *(turn.said_before[:1] if goes_on else [])]:
        rest = folded(text[:READ_CHARACTERS])
        is_private = has_pattern("for_me_alone", rest)  # Wherever it stands, to be safe.
        for each in filter(None, map(folded, contents)):
            rest = rest.replace(each, " ")
        if is_private or has_pattern("for_everybody", rest):
            return not is_private
        if has_pattern("names_a_collection", rest):
            break
    return None


def shelf_for_new(every: list[Shelf[T]], *, is_for_everybody: bool) -> Shelf[T]:
    shared = [each for each in every if each.whose != "own"]
    return shared[0] if shared and is_for_everybody else every[0]


def check_may_change(turn: Turn) -> None:
    """Everyone in a group sees its things, and only members change them."""
    if turn.chat.is_group and turn.person.is_guest:
        raise RefusedError("Not done: a guest cannot change this.", turn.say("members_only"))
