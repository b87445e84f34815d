"""`/memory` and `/forget`: what is kept about me, and erasing it."""

import time
from typing import Any

from lambda_function.channels.slack.threads import sessions_in_chat
from lambda_function.core.phrases import say
from lambda_function.core.text import digest
from lambda_function.core.turn import Turn
from lambda_function.features.memory.facts import Facts
from lambda_function.features.reminders.store import Reminders
from lambda_function.storage.erasure import erase_copies, erase_session, erase_turns
from lambda_function.storage.sessions import Session
from lambda_function.storage.state import Partition

CONFIRM_SECONDS = 300
YES = ("yes", "confirm", "はい", "是", "確認")


def memory(turn: Turn, _: str) -> str:
    message, language = turn.message, turn.language
    session = Session(turn.settings, message.session_id)
    window = session.window()
    count = sum(len(batch) for _, batch in session.read(0, window))
    parts = [say("memory_messages", language, count=count)]
    if window.summary.text:
        parts.append(say("memory_summary", language, summary=window.summary.text))
    facts = "".join(f"\n- {fact.text}" for fact in Facts(message, turn.settings).visible())
    parts.append(
        say("memory_facts", language) + facts if facts else say("memory_no_facts", language)
    )
    if reminders := Reminders(turn.settings).visible(message):
        lines = "".join(f"\n- {r.next_time:%Y-%m-%d %H:%M}: {r.text}" for r in reminders)
        parts.append(say("memory_reminders", language) + lines)
    if message.in_group:
        parts.append(say("memory_in_group", language))
    return "\n\n".join(parts)


def forget(turn: Turn, argument: str) -> str:
    message = turn.message
    chat = Partition.of_session(turn.settings, message.chat)  # The yes may come in another thread.
    asked = f"forget#{digest(message.person)}"
    if argument.lower() not in YES or not chat.get(asked):
        chat.put(asked, {"expires_at": int(time.time()) + CONFIRM_SECONDS}).apply()
        return say("forget_own" if message.in_group else "forget_all", turn.language)
    Facts(message, turn.settings).forget_all()
    reminders = Reminders(turn.settings)
    reminders.remove(reminders.of(message.person))

    def is_own(notes: dict[str, Any]) -> bool:
        return bool(notes.get("author", "") == message.author)

    for session_id in sessions_in_chat(message, turn.settings):
        session = Session(turn.settings, session_id)
        if not message.in_group:
            erase_session(session)
        elif not erase_turns(session, is_own):
            erase_copies(session, is_own)  # Of commands, which leave no turn.
    chat.table.delete(chat.key(asked)).apply()
    return say("forgotten", turn.language)
