"""Searches the chats that a person may recall from."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import accumulate, islice

import numpy as np

from lambda_function.core.entries import WINDOW_MESSAGES
from lambda_function.core.message import Message
from lambda_function.core.turn import Turn
from lambda_function.features.memory.index import REACH, Found, Index, laid_out
from lambda_function.features.memory.store import FORGOTTEN, Forgotten, ask_for_indexing
from lambda_function.models.search_vectors import query_for
from lambda_function.storage.collection import DAY_SECONDS, HOLDERS, Storage
from lambda_function.storage.people import Visits
from lambda_function.storage.search_index import (
    Array,
    Passage,
    Segment,
    ranked,
    without_common_names,
)
from lambda_function.storage.traces import note_quoted

AT_ONCE = 16
LONGEST_TURN_SECONDS = 900
MOST_JOBS = 20  # That one search asks for.

MOST_CHATS = 200


def recall(turn: Turn, words: str, characters: int) -> str:
    storage, message = turn.storage, turn.message
    here, others = Index(storage, turn.chat.session_id), chats_to_search(turn)
    names, is_open = [message.chat.session_id, *others], [True, *others.values()]
    with ThreadPoolExecutor(AT_ONCE) as pool:
        indexes = [here, *pool.map(lambda name: Index(storage, name), others)]
        of_chats = list(pool.map(Index.whole, indexes))
    every = [segment for its in of_chats for segment in its]
    query = query_for(without_common_names(words, every), storage, turn.deadline)
    query = replace(query, text=words)
    behind = (n for n, each in zip(names, indexes, strict=True) if _is_behind(each, query.model))
    for name in islice(behind, MOST_JOBS):
        ask_for_indexing(storage, message, name)

    chats = [chat for chat, its in enumerate(of_chats) for _ in its]
    starts = [0, *accumulate(len(each.passages) for each in every)]
    allowed = [
        _is_fresh(each, storage) & (is_open[chat] or np.isin(each.authors, message.person.ids))
        for chat, each in zip(chats, every, strict=True)
    ]
    found = [
        Found(chats[number], starts[number] + row, every[number].passages[row])
        for number, row in ranked(query, every, allowed, REACH)
    ]
    for note in _forgotten(storage, message, [name for name in names if others.get(name, True)]):
        its_chat = of_chats[names.index(note.session)] if note.session in names else []
        turn_at = _first_stored(its_chat, note)
        found = [
            each for each in found if not _tells(each.passage, names[each.chat], note, turn_at)
        ]
    text, used = laid_out(found, characters, storage.settings.zone)
    note_quoted(turn, (names[chat] for chat in used))
    return text


def _forgotten(storage: Storage, message: Message, open_chats: list[str]) -> list[Forgotten]:
    """Return the asker's notes, and those of others about the chats that they share."""
    own = message.person.ids
    with ThreadPoolExecutor(AT_ONCE) as pool:
        holders = pool.map(lambda name: HOLDERS.of(storage, name).all(), open_chats)
        people = {*own, *(holder.person for some in holders for holder in some if holder.person)}
    return [
        note
        for person in people
        for note in FORGOTTEN.of(storage, person).all()
        if person in own or note.session in open_chats
    ]


def _first_stored(of_the_chat: list[Segment], note: Forgotten) -> int:
    """Return when the turn that told a fact was stored, if that is among these."""
    theirs = (each.stored_at[each.authors == note.author] for each in of_the_chat)
    later = (int(at) for times in theirs for at in times[times >= int(note.told_at)])
    return min((at for at in later if at <= note.told_at + LONGEST_TURN_SECONDS), default=0)


def _tells(passage: Passage, session_id: str, note: Forgotten, turn_at: int) -> bool:
    """A model may have put the fact in other words, so its turn is left out whatever it says."""
    if note.turn:
        return passage.turn == note.turn
    is_theirs = passage.origins[0][0] == note.author
    if is_theirs and session_id == note.session and turn_at and passage.at == turn_at:
        return True
    return passage.at <= note.at and note.is_told_by(passage.text)


def _is_behind(index: Index, model: str) -> bool:
    if not model:
        return index.lag > 2 * WINDOW_MESSAGES
    return bool(index.lag) or any(e.model != model or not e.has_signs.all() for e in index.segments)


def _is_fresh(segment: Segment, storage: Storage) -> Array:
    days = storage.settings.retention_days
    since = time.time() - days * DAY_SECONDS if days else -1
    return np.asarray((segment.stored_at > since) | (segment.stored_at == 0))


def chats_to_search(turn: Turn) -> dict[str, bool]:
    """Return the newest first, each with whether all of it may be read, or only the own turns.

    Where others read or hear the answer, nothing comes in from outside that room.
    """
    bot, chat, person, visits = turn.bot, turn.chat, turn.person, Visits(turn.storage)
    found = dict.fromkeys([chat.room, *bot.channels[chat.channel].threads(chat.room)[::-1]], True)
    is_in_public = chat.is_group or chat.is_spoken
    if not is_in_public and (chat.has_accounts or not visits.has_company(turn.message)):
        private = [each.session_id for each in person.linked]
        elsewhere = [
            *private,
            *visits.groups(person.ids),
            *(name for each in private for name in bot.channel_of(each).threads(each)[::-1]),
            *(name for each in person.ids for name in visits.api_sessions(each)),
        ]
        found |= {name: False for name in elsewhere if name not in found}
    found.pop(chat.session_id, None)
    return dict(list(found.items())[:MOST_CHATS])
