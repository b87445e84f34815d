"""Takes text out of storage: a whole session, or some of its turns. Safe to run again."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from lambda_function.core.errors import StorageError
from lambda_function.features.memory.facts import forget_those_from
from lambda_function.features.reminders.store import Reminders
from lambda_function.features.tasks.store import Tasks
from lambda_function.services.dynamodb import ConditionFailedError, Write, transact
from lambda_function.storage.entries import Entry, ours_of
from lambda_function.storage.sessions import ATTEMPTS, Session
from lambda_function.storage.state import days_from_now
from lambda_function.storage.windows import Window, expiry

Chosen = Callable[[dict[str, Any]], bool]

# `turn#` records stay. They hold no text, and they stop an erased message from coming back.
COPIES = ("answer#", "effect#", "approval#", "inbox#")
REMOVED = "(removed)"


def erase_session(session: Session) -> None:
    Tasks(session.settings, session.id).erase()
    forget_those_from(session)
    Reminders(session.settings).remove_those_from(session.id)
    for _ in range(ATTEMPTS):
        revision = (session.table.get(session.key) or {}).get("KubifuriRevision", 0)
        keys = [
            key for prefix in ("page#", "large#", *COPIES) for key in session.state.keys(prefix)
        ]
        unchanged = "attribute_not_exists(#KubifuriRevision) OR #KubifuriRevision = :revision"
        try:
            session.table.delete(session.key, when=unchanged, revision=revision).apply()
        except ConditionFailedError:
            continue  # A turn came in, perhaps with pages that are not on our list.
        session.state.table.delete_all(keys)
        return
    raise StorageError("The session is too busy to be erased. Try again.")


def erase_turns(session: Session, chosen: Chosen) -> bool:
    """Remove each turn whose first message is `chosen`, by our notes on it, with its answer.

    Return whether there was one.
    """
    tasks = Tasks(session.settings, session.id)
    if (task := tasks.get()) and chosen(
        {"author": task.sender["author"], "message_id": task.sender["channel_id"]}
    ):
        tasks.erase()
    firsts = [e for _, batch in session.read() for e in batch if _is_chosen(e, chosen)]
    if not firsts:
        return False
    # Copies go first and the turns last, so that a run that is cut short is taken up again.
    erase_copies(session, chosen, {ours_of(entry).get("turn") for entry in firsts})
    for which in (lambda _: False, chosen):
        _rewrite(session, which)
    return True


def erase_copies(session: Session, chosen: Chosen, turns: Collection[object] = ()) -> None:
    """Any stored answer may quote what is erased. Others keep only what is still to be done."""
    state = session.state
    unsent = {item["sk"].partition("#")[2] for item in state.items("turn#") if not item.get("sent")}
    keys = [state.key(item["sk"]) for item in state.items("approval#") if chosen(item)]
    gone = set()
    for name, answer in list(state.documents("answer#")):
        receipt = name.partition("#")[2]
        if receipt not in unsent or receipt[:12] in turns:
            gone.add(name)
        elif answer["steps"]:
            bare = answer | {"steps": []}
            transact(state.replace_document(name, bare, expires_at=days_from_now(1)))
    keys += [key for key in state.keys("answer#") if key["sk"].rpartition("#")[0] in gone]
    state.table.delete_all(keys)
    for effect in list(state.items("effect#")):
        if effect.get("outcome"):
            state.put(effect["sk"], effect | {"outcome": ""}).apply()


def _rewrite(session: Session, chosen: Chosen) -> None:
    def edit_window(window: Window) -> list[Write]:
        kept = [entry for entry in _without(window.entries, chosen) if entry]
        return [session.edit(window, window.summary, kept)] if kept != window.entries else []

    # The window before the pages: a page that is made after this is made from clean entries.
    _retrying(session, edit_window)
    for prefix in ("large#", "page#"):
        for name, batch in list(session.state.documents(prefix)):
            if (kept := _without(batch, chosen)) != batch:
                _replace(session, name, batch, kept)


def _replace(session: Session, name: str, old: list[Entry | None], new: list[Entry | None]) -> None:
    written_at = max(entry.get("at", 0) for entry in old if entry)
    writes = session.state.replace_document(name, new, **expiry(session.settings, written_at))
    if new.count(None) == old.count(None):
        transact(writes)
    else:  # The summary may tell of what has gone. It is written again from what is left.
        _retrying(
            session, lambda window: [session.edit(window, window.summary.forgotten()), *writes]
        )


def _retrying(session: Session, plan: Callable[[Window], list[Write]]) -> None:
    for _ in range(ATTEMPTS):
        try:
            if writes := plan(session.window()):
                transact(writes)
            return
        except ConditionFailedError:
            continue
    raise StorageError("The session is too busy to be changed. Try again.")


def _is_chosen(entry: Entry, chosen: Chosen) -> bool:
    return entry["type"] == "human" and chosen(ours_of(entry))


def _without(batch: Sequence[Entry | None], chosen: Chosen) -> list[Entry | None]:
    """None keeps a removed entry's place. What `recall` found goes too, as it quotes others."""
    kept: list[Entry | None] = []
    removing = False
    for entry in batch:
        if entry and entry["type"] == "human":
            removing = _is_chosen(entry, chosen)
        if entry and entry["type"] == "tool" and entry["data"].get("name") == "recall":
            entry = entry | {"data": entry["data"] | {"content": REMOVED}}
        kept.append(None if removing else entry)
    return kept
