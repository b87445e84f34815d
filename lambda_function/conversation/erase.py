"""Erases messages with all that came from them, and has the command `/forget`.

The fence is marked first, so that nothing is added meanwhile, and again at the end, for a turn that
began in between and has read what was not yet gone.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import itemgetter
from typing import Any

from lambda_function.core.bot import Bot
from lambda_function.core.feature import ALL, YES
from lambda_function.core.message import Attempt, Erasure, Message, Sender
from lambda_function.core.records import encode
from lambda_function.core.reply import button
from lambda_function.core.text import as_code, digest
from lambda_function.core.turn import Turn
from lambda_function.language.detection import Language
from lambda_function.language.phrases import built_in, say
from lambda_function.services.dynamodb import transact
from lambda_function.storage import removal
from lambda_function.storage.collection import DAY_SECONDS, Bookkeeping, whole_records
from lambda_function.storage.media import Pictures
from lambda_function.storage.people import Links, Visits
from lambda_function.storage.sessions import Session

CONFIRM_SECONDS = 300

# A `/forget` that waits for its yes, which may come in another thread of the room.
ASKED = Bookkeeping("forget", dict, erased="never", days=CONFIRM_SECONDS / DAY_SECONDS, backup="no")


@dataclass(frozen=True)
class Plan:
    erasures: list[Erasure]
    person_ids: Sequence[str] = ()  # All of whose records go, wherever they came from.


def erase(bot: Bot, plan: Plan, attempt: Attempt) -> None:
    storage = bot.storage
    bot.load_collections()
    _mark(bot, plan, attempt)
    for person_id in plan.person_ids:
        removal.note_erased(storage, [("person", person_id)])
        for collection, items in removal.records_of(storage, person_id).items():
            collection.forget_in_histories(bot, items)
            collection.remove(storage, items)
    for erasure in plan.erasures:
        removal.erase_in_session(storage, erasure)
        for feature in bot.all_features:
            feature.erase(erasure)
    _mark(bot, plan, attempt)


def counts(bot: Bot, plan: Plan) -> dict[str, int]:
    """Return how many there are of each thing that would go."""
    storage, found = bot.storage, Counter[str]()
    erasures = [each for each in plan.erasures if not each.keeps_messages]
    for erasure in erasures:
        messages = removal.count_messages(storage, erasure)
        pictures = len(Pictures(storage, erasure.session_id).covered_by(erasure))
        found.update(chats=min(messages, 1), messages=messages, pictures=pictures)
    for title, records in listed_records(bot, plan).items():
        found[title] = len(records)
    if found["chats"] == 1:
        del found["chats"]
    return {title: count for title, count in found.items() if count}


def listed_records(bot: Bot, plan: Plan) -> dict[str, list[Any]]:
    """Return, by title, the records that people know of among those that would go."""
    bot.load_collections()
    found = [removal.records_from(bot.storage, each) for each in plan.erasures]
    found += [removal.records_of(bot.storage, each) for each in plan.person_ids]
    titled: dict[str, dict[tuple[str, str], Any]] = {}
    for collection, items in (pair for each in found for pair in each.items()):
        live = [item for item in items if not collection.has_expired(bot.storage, item)]
        for pk, of_one_owner in groupby(live if collection.is_listed else [], itemgetter("pk")):
            for sk, stored in whole_records(collection, of_one_owner):
                record = encode(collection.record(stored))
                titled.setdefault(collection.title or collection.name, {})[pk, sk] = record
    return {title: list(records.values()) for title, records in titled.items()}


def listing(found: dict[str, int], language: Language) -> str:
    """Return counts as a Markdown list. A collection with no phrase `count_TITLE` has its name."""
    lines = [
        say(f"count_{title}", language, count=count)
        if f"count_{title}" in built_in("en")
        else f"{as_code(title)}: {count:,}"
        for title, count in found.items()
    ]
    return "\n".join(f"- {line}" for line in lines or [say("count_nothing", language)])


def forget(turn: Turn, answer: str) -> str:
    """Answer `/forget` with what would go, and erase that after a yes."""
    bot, message, words = turn.bot, turn.message, answer.split()
    requests, key = ASKED.of(turn.storage, message.chat.room), digest(turn.person.id)
    before, wants_all = requests.get(key), bool(words) and words[0] in ALL
    is_yes = " ".join(words[1:] if wants_all else words) in YES
    if not is_yes or not before or (wants_all and not before["all"]):
        transact(requests.put(key, {"all": wants_all}))
        turn.buttons.append(button("erase", turn.language, "/forget yes"))
        return _warning(turn, wants_all)
    plan = _plan(bot, message, everywhere=before["all"])
    erase(bot, plan, message.attempt)
    for erasure in plan.erasures:
        for person_id in [] if erasure.keeps_messages else turn.person.ids:
            if erasure.account in (None, person_id):
                Visits(turn.storage).forget(person_id, erasure.session_id)
    requests.delete(key).apply()
    return turn.say("forgotten")


def _warning(turn: Turn, wants_all: bool) -> str:
    language, found = turn.language, counts(turn.bot, _plan(turn.bot, turn.message, wants_all))
    if turn.chat.is_group:
        keys = ["forget_own", *(["forget_all_in_private"] if wants_all else [])]
    else:
        keys = ["forget_all", *(["forget_shared"] if turn.person.linked else [])]
        keys += ["forget_elsewhere"] if wants_all else []
    what = " ".join(say(key, language) for key in keys)
    return f"{what}\n{listing(found, language)}\n\n{say('forget_how', language)}"


def _plan(bot: Bot, message: Message, everywhere: bool) -> Plan:
    """In a group, only what came from that group goes."""
    chat, person, visits = message.chat, message.person, Visits(bot.storage)
    if chat.is_group:
        return Plan(_in_room(bot, chat.session_id, person.account))
    private = {
        each.session_id: each.account for each in Links(bot.storage).accounts(person.account)
    }
    private |= {session_id: each for each in person.ids for session_id in visits.api_sessions(each)}
    private.pop(chat.session_id, None)
    groups = [
        (name, each)
        for each in person.account_ids
        for name in visits.groups([each], with_left=True)
    ]
    if everywhere:
        others = [_in_private_chat(bot, *each) for each in private.items()]
        others += [erasure for each in groups for erasure in _in_room(bot, *each)]
    else:  # A trace or a stored reply there may repeat a fact that goes.
        others = [Erasure(*each, keeps_messages=True) for each in [*private.items(), *groups]]
    return Plan([Erasure(chat.session_id), *dict.fromkeys(others)], person.ids)


def _in_room(bot: Bot, session_id: str, account: str) -> list[Erasure]:
    sender = Sender(session_id=session_id, account=account, in_group=True)
    return [Erasure(each, account) for each in bot.channel_of(session_id).sessions_in_room(sender)]


def _in_private_chat(bot: Bot, session_id: str, account: str) -> Erasure:
    """Callers of the API may share a session, and then only the person's own turns go."""
    log = Session(bot.storage, session_id).log()
    authors = {entry.metadata.author for entry in log if entry.type == "human"}
    is_theirs = bot.channel_of(session_id).has_accounts or authors <= {account}
    return Erasure(session_id, None if is_theirs else account)


def _mark(bot: Bot, plan: Plan, attempt: Attempt) -> None:
    for person_id in plan.person_ids:
        bot.storage.fence.mark_person(person_id, attempt)
    stopping = [each for each in plan.erasures if not each.keeps_messages and not each.file]
    for erasure in dict.fromkeys(_as_marked(bot, each) for each in stopping):
        bot.storage.fence.mark(erasure, attempt)


def _as_marked(bot: Bot, erasure: Erasure) -> Erasure:
    """One marker stops an author in all the threads of a room."""
    if erasure.account is None:
        return erasure
    room = bot.channel_of(erasure.session_id).room(Sender(session_id=erasure.session_id))
    return replace(erasure, session_id=room)
