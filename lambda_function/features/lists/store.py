"""Lists. Each item is a record of its own, so two people who write at once lose nothing."""

import re
import time
from dataclasses import dataclass
from itertools import groupby

from lambda_function.core.text import digest, folded
from lambda_function.language.text_files import Words, expand
from lambda_function.services.dynamodb import Item
from lambda_function.storage.collection import DAY_SECONDS, Collection, Storage
from lambda_function.storage.spaces import Shelf, Whose

SHOPPING, TO_DO = "shopping", "todo"
KNOWN = {SHOPPING: Words("shopping_list"), TO_DO: Words("todo_list")}
AROUND_A_NAME = "^(?:<before_a_list>)+|(?:<after_a_list>)$"


@dataclass(frozen=True)
class ListItem:
    name: str  # Its list's.
    text: str
    added_at: float
    done_at: float = 0
    is_copied: bool = False  # Its text may come from a file or a page.

    @property
    def key(self) -> str:
        return f"{digest(self.name)[:12]}#{digest(folded(self.text))[:12]}"


class _Items(Collection[ListItem]):
    def has_expired(self, storage: Storage, item: Item) -> bool:
        """One that is ticked off is shown for a day more."""
        return 0 < float(item["done_at"]) < time.time() - DAY_SECONDS


ITEMS = _Items("item", ListItem, expires=False, title="list_items")


@dataclass(frozen=True)
class List:
    name: str
    whose: Whose
    entries: list[tuple[Shelf[ListItem], ListItem]]  # The oldest first.

    @property
    def items(self) -> list[ListItem]:
        return [item for _, item in self.entries]


def name_of(said: str) -> str:
    """Return the name under which a list is kept: `shopping` for "our grocery list"."""
    plain = " ".join(folded(said).replace("_", " ").split())
    bare = re.sub(expand(AROUND_A_NAME, plain), "", plain).strip()
    return next((name for name, words in KNOWN.items() if bare in words), bare)


def lists_on(shelves: list[Shelf[ListItem]], name: str = "") -> list[List]:
    """Return the lists that have items, or those of one name. A person's own come first."""
    start = f"{digest(name)[:12]}#" if name else ""
    every = [(shelf, item) for shelf in shelves for item in shelf.records.all(start)]
    every.sort(key=lambda each: (each[0].whose != "own", each[1].name, each[1].added_at))
    groups = groupby(every, lambda each: (each[1].name, each[0].whose))
    return [List(name, whose, list(entries)) for (name, whose), entries in groups]
