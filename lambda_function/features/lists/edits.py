"""Works out what one call would do to a list, before anything is written."""

import re
import time
from dataclasses import dataclass, field, replace

from lambda_function.core.entries import last_turn
from lambda_function.core.errors import RefusedError, ToolError
from lambda_function.core.text import digest, folded
from lambda_function.core.turn import Turn
from lambda_function.features.lists.store import ITEMS, SHOPPING, List, ListItem, lists_on, name_of
from lambda_function.language.detection import Language
from lambda_function.language.ranking import keywords, shared_keywords
from lambda_function.language.templates import has_pattern, pattern
from lambda_function.storage.spaces import Shelf, Whose, said_to_be_shared, shelf_for_new, shelves

MAX_ITEMS = 1_000
MAX_LISTS = 100

Entry = tuple[Shelf[ListItem], ListItem]


@dataclass
class Edit:
    name: str
    added: list[Entry] = field(default_factory=list)
    already: list[Entry] = field(default_factory=list)
    ticked: list[Entry] = field(default_factory=list)
    removed: list[Entry] = field(default_factory=list)
    cleared: list[Entry] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)  # Words that name no one item.
    whose: Whose = "own"  # The list that new items go on.

    @property
    def changes(self) -> bool:
        return bool(self.added or self.ticked or self.removed or self.cleared)


def plan(
    turn: Turn, said: str, add: list[str], remove: list[str], done: list[str], *, clear: bool
) -> Edit:
    if not (name := name_of(said)):
        raise ToolError('Name the list, such as "shopping" or "todo".')
    every, goes_on = shelves(ITEMS, turn), name_of(last_named(turn)) == name
    is_shared = said_to_be_shared(turn, *add, *remove, *done, goes_on=goes_on)
    if has_pattern("for_me_alone", said):
        is_shared = False
    shelf = shelf_for_new(
        every, is_for_everybody=name == SHOPPING if is_shared is None else is_shared
    )
    # The list that new items go on is also the first to be searched.
    found = sorted(lists_on(every, name), key=lambda each: each.whose != shelf.whose)
    if is_shared is not None and has_pattern("names_a_collection", turn.message.text[:500]):
        found = [each for each in found if (each.whose != "own") == is_shared]
    edit = Edit(name, whose=shelf.whose)
    if clear and len(found) > 1:
        why = "Not cleared: the user has a private and a shared list of that name. Ask which."
        raise RefusedError(why, turn.say("which_list"))
    if clear and found:
        edit.cleared, found = found[0].entries, []
    for wanted, into in ((remove, edit.removed), (done, edit.ticked)):
        for text in wanted:
            if not (entry := _meant(text, found)):
                edit.missing.append(text)
            elif entry not in edit.removed + edit.ticked:
                into.append(entry)
    there = {e[1].key: e for each in found if each.whose == shelf.whose for e in each.entries}
    there = {key: entry for key, entry in there.items() if entry not in edit.removed}
    texts = (turn.settings.redact(" ".join(each.split())) for each in add)
    for order, text in enumerate(filter(None, texts)):
        item = ListItem(name, text, time.time() + order / 1000, is_copied=turn.is_copied(text))
        if (old := there.get(item.key)) and not old[1].done_at:
            edit.already.append(old)
        else:
            there[item.key] = (old[0] if old else shelf, item)
            edit.added.append(there[item.key])
    if edit.added:
        _check_room(turn, shelf, name, len(there))
    return edit


def last_named(turn: Turn) -> str:
    """Return the list of the turn before this one, or "" if that used none."""
    calls = (c for entry in last_turn(turn.history) for c in entry.data.get("tool_calls") or [])
    names = (c["args"].get("name") for c in calls if c["name"] in ("edit_list", "show_list"))
    return str(next(names, None) or "")


def apply(turn: Turn, edit: Edit) -> None:
    """Write it. All but the clearing happens at once, or not at all."""
    turn.storage.write(turn.message, [])  # An erase may have overtaken the turn.
    turn.storage.table.delete_all([s.records.key(item.key) for s, item in edit.cleared])
    ticked = [(shelf, replace(item, done_at=time.time())) for shelf, item in edit.ticked]
    # A transaction can write an item only once, so the last word on each counts.
    last = {(s.records.pk, i.key): [s.records.delete(i.key)] for s, i in edit.removed}
    last |= {(s.records.pk, i.key): s.put(turn.message, i.key, i) for s, i in ticked + edit.added}
    writes = [write for some in last.values() for write in some]
    turn.storage.write(turn.message, writes, personal=edit.whose == "own")
    for shelf in {shelf for shelf, _ in edit.added + ticked}:
        shelf.records.drop_expired(f"{digest(edit.name)[:12]}#")


def _check_room(turn: Turn, shelf: Shelf[ListItem], name: str, count: int) -> None:
    if count > MAX_ITEMS:
        why = f"Not added: a list holds {MAX_ITEMS:,} items."
        raise RefusedError(why, turn.say("list_is_full", count=MAX_ITEMS))
    names = set() if count > 1 and lists_on([shelf], name) else {e.name for e in lists_on([shelf])}
    if len(names | {name}) > MAX_LISTS:
        why = f"Not added: there are {MAX_LISTS} lists already."
        raise RefusedError(why, turn.say("too_many_lists", count=MAX_LISTS))


def _meant(words: str, lists: list[List]) -> Entry | None:
    """Return the item that says just these words, or else the only open one that has them all."""
    entries, wanted = [entry for each in lists for entry in each.entries], folded(words)
    if same := [entry for entry in entries if folded(entry[1].text) == wanted]:
        return min(same, key=lambda entry: bool(entry[1].done_at))

    def has_them(text: str) -> bool:
        if not wanted.isascii():
            return len(wanted) > 1 and wanted in folded(text)
        return bool(keywords(words)) and shared_keywords(words, text) == keywords(words)

    matches = [entry for entry in entries if not entry[1].done_at and has_them(entry[1].text)]
    alike = [entry for entry in matches if keywords(entry[1].text) == keywords(words) != set()]
    return next((each[0] for each in (alike, matches) if len(each) == 1), None)


def split(text: str, name: str, language: Language) -> list[str]:
    """Split what was said into items. "Call Aki and Mei" is one thing to do."""
    parts = re.split(
        pattern("between_items" if name == SHOPPING else "between_tasks", language), text
    )
    return [
        bare
        for part in parts
        if (bare := re.sub(pattern("before_an_item", language), "", part.strip()))
    ]
