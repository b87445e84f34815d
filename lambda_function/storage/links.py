"""Which accounts are one person. Each of them has a list of the others."""

from dataclasses import dataclass

from lambda_function.core.message import Sender
from lambda_function.core.records import Record, encode
from lambda_function.services.dynamodb import Item, Table, Write
from lambda_function.storage.tables import Storage


@dataclass(frozen=True)
class Link(Record):
    accounts: list[Sender]  # All of them, each in its private chat.


class Links:
    def __init__(self, storage: Storage) -> None:
        self._of_person = storage.of_person

    def accounts(self, account: str) -> list[Sender]:
        """Return all of the person's accounts, or none if this one is not linked."""
        link = self._of_person(account).record(Link, "link") if account else None
        return link.accounts if link else []

    def place_of(self, account: str) -> tuple[Table, Item]:
        return self._of_person(account).place("link")

    def others(self, account: str) -> tuple[Sender, ...]:
        return tuple(each for each in self.accounts(account) if each.account != account)

    def replace(self, account: str, before: list[Sender], after: list[Sender]) -> Write:
        """Return a write that fails if the account's list has changed since it was read."""
        state = self._of_person(account)
        when = "#accounts = :before" if before else "attribute_not_exists(#pk)"
        if len(after) < 2:
            return state.table.delete(state.key("link"), when=when, before=encode(before))
        return state.put("link", encode(Link(after)), when=when, before=encode(before))
