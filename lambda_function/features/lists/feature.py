"""`edit_list` and `show_list`, their everyday sentences, and the buttons that tick items off."""

from typing import Annotated, Any

from annotated_types import MaxLen

from lambda_function.core.change import Action, Change, ToolResult
from lambda_function.core.errors import Question, RefusedError, ToolIsOffError
from lambda_function.core.feature import Feature, View, command, on_remove, reflex
from lambda_function.core.reply import Button
from lambda_function.core.text import as_code, as_text, digest, folded, to_json
from lambda_function.core.turn import Arguments, Hints, Slots, Tool, Turn
from lambda_function.features.lists import edits
from lambda_function.features.lists.edits import Edit, Entry
from lambda_function.features.lists.store import (
    ITEMS,
    KNOWN,
    SHOPPING,
    TO_DO,
    List,
    lists_on,
    name_of,
)
from lambda_function.language.detection import Language
from lambda_function.language.phrases import say
from lambda_function.language.templates import has_pattern
from lambda_function.language.text_files import Words
from lambda_function.storage import spaces
from lambda_function.storage.spaces import count_own

Name = Annotated[str, MaxLen(60)]
Items = Annotated[list[Annotated[str, MaxLen(150)]], MaxLen(30)] | None

MOST_BUTTONS = 13  # As many as LINE shows.
LABEL_CHARACTERS = 60
GROCERIES = Words("groceries")


class Lists(Feature):
    def tools(self, turn: Turn) -> list[Tool]:
        return [
            Tool(
                self.edit_list,
                changes=True,
                is_spare=True,
                gives_way=True,
                asked_by="asks_listing",
                action=_editing,
                proves=("edit_list", "remember", "forget"),
                hints=Hints(preset_args=_known_name, check_args=_as_said),
            ),
            Tool(
                self.show_list,
                gives_way=True,
                proves=("look_up",),
                hints=Hints(preset_args=_known_name),
            ),
        ]

    def edit_list(
        self,
        turn: Turn,
        name: Name,
        add: Items = None,
        remove: Items = None,
        done: Items = None,
        clear: bool = False,
    ) -> Change:
        """Change a list: "shopping", "todo" or any other. done ticks items off."""
        spaces.check_may_change(turn)
        if not (add or remove or done or clear):
            raise RefusedError(
                "Give add, remove, done or clear.",
                turn.say("ask_items"),
                Question("items", {"list": name}),
            )

        def make(_: object) -> ToolResult:
            edit = edits.plan(turn, name, add or [], remove or [], done or [], clear=clear)
            if not edit.changes and not edit.already:
                shown = [_for_the_model(each) for each in _read(turn, edit.name)]
                raise RefusedError(
                    "\n".join(["Nothing fits, so nothing was changed.", *shown]),
                    _edit_in_words(turn, edit, turn.language),
                )
            edits.apply(turn, edit)
            return ToolResult(
                _edit_in_words(turn, edit, "en"), _edit_in_words(turn, edit, turn.language)
            )

        return Change("list", [name, add, remove, done, clear], make)

    def show_list(self, turn: Turn, name: Name = "") -> ToolResult:
        """Show a list, or with no name all of them."""
        if not (found := _read(turn, name := name_of(name))):
            empty = (
                turn.say("list_is_empty", list=_name(name, turn.language))
                if name
                else turn.say("no_lists")
            )
            return ToolResult("It is empty." if name else "There are no lists.", empty)
        waiting = [
            (each.name, item.text) for each in found for item in each.items if not item.done_at
        ]
        if not turn.message.scheduled and not turn.person.is_guest:
            turn.buttons = [
                Button(f"✓ {text[:LABEL_CHARACTERS]}", f"/tick {its_list}: {text}")
                for its_list, text in waiting[:MOST_BUTTONS]
            ]
        text = "\n".join(map(_for_the_model, found))
        return ToolResult(text, "\n\n".join(_for_people(turn, each) for each in found))

    @reflex("show_list")
    def _show(self, turn: Turn, slots: Slots) -> str | None:
        name = slots.get("list") or slots.get("list_name", "")
        if _has_a_rival(turn) or ("list_name" in slots and not _is_a_list(turn, name)):
            return None
        return turn.run_and_tell("show_list", {"name": name} if name else {})

    @reflex("edit_list")
    def _edit(self, turn: Turn, slots: Slots) -> str | None:
        name, deed = slots.get("list") or slots.get("list_name", ""), slots["deed"]
        if _has_a_rival(turn):
            return None
        if "list_name" in slots and not _is_a_list(turn, name, is_new=deed == "add"):
            return None
        if slots.get("only_groceries"):  # "I need a break" is for no list.
            name = SHOPPING if _are_groceries(turn, slots["items"]) else ""
        else:
            name = name or _list_meant(turn, deed, slots.get("items", ""))
        if not name:
            return None
        if deed == "clear":
            return turn.run_and_tell("edit_list", {"name": name, "clear": True})
        text = slots.get("items", "")
        is_whole = deed != "add" and not edits.plan(turn, name, [], [text], [], clear=False).missing
        items = [text] if is_whole else edits.split(text, name_of(name), turn.language)
        return turn.run_and_tell("edit_list", {"name": name, deed: items})

    @command("tick", takes_text=True)
    def _tick(self, turn: Turn, argument: str) -> str:
        """Show the rest again, as LINE takes its buttons away after each press."""
        name, _, text = argument.partition(": ")
        if not (text := text or name) or not (
            name := name if ": " in argument else _list_meant(turn, "done", text)
        ):
            return turn.say("help_tick")
        try:
            ticked = turn.run_and_tell("edit_list", {"name": name, "done": [text]})
            return f"{ticked}\n\n{turn.run_and_tell('show_list', {'name': name})}"
        except ToolIsOffError:
            return turn.say("tool_is_off")

    def kept_about(self, turn: Turn) -> str:
        count = count_own(ITEMS, turn)
        return turn.say("items_kept", count=count) if count else ""

    def overview(self, view: View) -> dict[str, Any]:
        return {
            "lists": [
                {
                    "name": each.name,
                    "whose": each.whose,
                    "items": [
                        {"id": _id(e), "text": e[1].text, "done": bool(e[1].done_at)}
                        for e in each.entries
                    ],
                }
                for each in lists_on(spaces.shelves_in(ITEMS, self.storage, view))
            ]
        }

    @on_remove("lists")
    def _remove(self, view: View, id: str) -> None:
        every = lists_on(spaces.shelves_in(ITEMS, self.storage, view))
        for shelf, item in (entry for each in every for entry in each.entries if _id(entry) == id):
            shelf.records.delete(item.key).apply()


def _id(entry: Entry) -> str:
    return digest(entry[0].records.pk, entry[1].key)


def _read(turn: Turn, name: str) -> list[List]:
    found = lists_on(spaces.shelves(ITEMS, turn), name)
    turn.has_foreign_words |= any(item.is_copied for each in found for item in each.items)
    turn.overheard += [item.text for each in found if each.whose != "own" for item in each.items]
    return found


def _has_a_rival(turn: Turn) -> bool:
    """Where an owner's own tool keeps such a list, only a model can tell which is meant."""
    added = (each for each in turn.tools.all().values() if each.is_dynamic)
    return any(
        has_pattern("keeps_a_list", f"{each.name} {each.description}".replace("_", " "))
        for each in added
    )


def _is_a_list(turn: Turn, said: str, *, is_new: bool = False) -> bool:
    """A playlist, or a list of contacts, is not ours to keep unless the person has made one."""
    if name_of(said) in KNOWN or lists_on(spaces.shelves(ITEMS, turn), name_of(said)):
        return True
    return is_new and not has_pattern("others_list", said)


def _list_meant(turn: Turn, deed: str, text: str) -> str:
    """Return the list of a sentence that names none, or "" if that is not clear."""
    items = edits.split(text, SHOPPING, turn.language)
    if deed != "add":
        every = lists_on(spaces.shelves(ITEMS, turn))
        having = {each.name for each in every if text and _has(turn, each, items)}
        return having.pop() if len(having) == 1 else ""
    if name := edits.last_named(turn):
        is_private = spaces.said_to_be_shared(turn, text, goes_on=True) is False
        # The name carries that on to the next such sentence.
        return f"private {name_of(name)}" if is_private else name
    return SHOPPING if _are_groceries(turn, text) else ""


def _has(turn: Turn, found: List, items: list[str]) -> bool:
    """A part of an item names it only for shopping, or "I got the car" would tick off its wash."""
    if found.name == SHOPPING:
        return not edits.plan(turn, SHOPPING, [], items, [], clear=False).missing
    return {*map(folded, items)} <= {folded(each.text) for each in found.items}


def _are_groceries(turn: Turn, text: str) -> bool:
    items = [folded(each) for each in edits.split(text, SHOPPING, turn.language)]
    known = {*GROCERIES.for_text(text)}
    return bool(items) and all({each, each.removesuffix("s")} & known for each in items)


def _name(name: str, language: Language) -> str:
    return (
        say(f"list_{name}", language)
        if name in KNOWN
        else say("list_other", language, name=as_text(name))
    )


def _title(name: str, whose: str, language: Language) -> str:
    return say(f"whose_{whose}", language, thing=_name(name, language))


def _edit_in_words(turn: Turn, edit: Edit, language: Language) -> str:
    """Say what an edit does, and whose list each part of it is on."""
    parts = {"added": edit.added, "already": edit.already, "ticked": edit.ticked}
    parts |= {"removed": edit.removed, "cleared": edit.cleared}
    sentences, comma = [], say("comma", language)
    for key, entries in parts.items():
        for whose in dict.fromkeys(shelf.whose for shelf, _ in entries):
            texts = [as_text(item.text) for shelf, item in entries if shelf.whose == whose]
            values = {"list": _title(edit.name, whose, language), "count": len(texts)}
            sentences.append(say(f"list_{key}", language, items=comma.join(texts), **values))
    if edit.missing:
        items = comma.join(map(as_text, edit.missing))
        sentences.append(say("list_lacks", language, items=items, list=_name(edit.name, language)))
    return "\n".join(sentences) or say("list_is_empty", language, list=_name(edit.name, language))


def _for_people(turn: Turn, found: List) -> str:
    lines = [f"- {as_text(item.text)}" for item in found.items if not item.done_at]
    done = [as_text(item.text) for item in found.items if item.done_at]
    title = _title(found.name, found.whose, turn.language)
    heading = turn.say("list_heading" if lines else "list_all_done", list=title)
    ticked = (
        [f"\n{turn.say('list_done', items=turn.say('comma').join(done))}"]
        if done and not turn.chat.is_spoken
        else []
    )
    return "\n".join([heading, *lines, *ticked])


def _for_the_model(found: List) -> str:
    items = [f"{item.text} (done)" if item.done_at else item.text for item in found.items]
    return f"{_title(found.name, found.whose, 'en')}: {to_json(items)}"


def _editing(
    turn: Turn, name: str, add: Items, remove: Items, done: Items, clear: bool
) -> Action | None:
    edit = edits.plan(turn, name, add or [], remove or [], done or [], clear=clear)
    parts = {"add": edit.added, "tick": edit.ticked, "remove": edit.removed, "clear": edit.cleared}
    words = [
        turn.say(
            f"action_list_{key}",
            items=", ".join(as_code(item.text) for _, item in entries[:30]),
            list=_title(edit.name, entries[0][0].whose, turn.language),
        )
        for key, entries in parts.items()
        if entries
    ]
    gone = [item.text for _, item in edit.ticked + edit.removed + edit.cleared]
    always_asks = bool(edit.cleared) or not all(map(turn.names, gone))
    stores = " ".join(item.text for _, item in edit.added)
    return Action("; ".join(words), stores, "\n".join(gone), always_asks) if words else None


def _known_name(turn: Turn) -> Arguments:
    named = [name for name in (SHOPPING, TO_DO) if turn.find(f"names_{name}")]
    return {"name": named[0]} if len(named) == 1 else {}


def _as_said(turn: Turn, args: Arguments) -> Arguments:
    """Keep only items that were said, and put them where the message's verb wants them."""
    given = (args.get(each) for each in ("add", "remove", "done"))
    texts = [str(t) for each in given if each for t in (each if isinstance(each, list) else [each])]
    name = str(args.get("name") or "")
    items = [*dict.fromkeys(t for t in texts if turn.was_said(t) and name_of(t) not in ("", name))]
    named: Arguments = {"name": name if name in KNOWN or turn.was_said(name) else TO_DO}
    if turn.find("clears_a_list"):
        return named | {"clear": True}
    if turn.find("ticks_an_item"):
        return named | {"done": items}
    return named | {"remove" if turn.find("removes_an_item") else "add": items}
