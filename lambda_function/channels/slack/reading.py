"""Reads what an event leaves out: a mention's files, its thread, and a slash command's chat."""

import re
from collections import Counter
from dataclasses import replace
from typing import Any

from lambda_function.channels.slack import contents
from lambda_function.channels.slack.contents import Fields
from lambda_function.channels.slack.store import Threads
from lambda_function.channels.slack.web_api import WebApi
from lambda_function.conversation.commands import commands
from lambda_function.core.bot import Bot
from lambda_function.core.clock import Deadline
from lambda_function.core.feature import split
from lambda_function.core.jobs import Job
from lambda_function.core.message import Attachment, Message, Quote
from lambda_function.core.text import cut_middle

READING_SECONDS = 8
THREAD_BYTES = 20_000
MESSAGE_BYTES = 6_000
BYTES_AROUND_A_MESSAGE = 200  # As it is stored.
MOST_FILES = 4
MOST_NAMES = 12  # Each is a call.

MENTION = re.compile(r"<?@([UW][A-Z0-9]{2,20})\b(?:\|[^<>]*)?>?")
NAME_CHARACTERS = 24
ABOUT_A_THREAD = ("approve", "deny", "stop", "why", "new")


def complete(job: Job, message: Message, api: WebApi, threads: Threads, until: Deadline) -> Message:
    address, deadline = job.payload, until.capped(READING_SECONDS)
    if "ts" not in address:
        return message
    channel, thread, ts = address["channel"], address["thread_ts"], address["ts"]
    if address.get("event") == "app_mention" and not job.parts:
        found = api.messages(channel, thread or ts, deadline, {"oldest": ts, "inclusive": "true"})
        whole = next((each for each in found if each.get("ts") == ts), {})
        parts: list[Quote | Attachment] = [*contents.quotes(whole), *contents.files(whole)]
        if parts:
            is_bare = message.text == "/help" and "/help" not in whole.get("text", "")
            message = replace(message, parts=("" if is_bare else message.text, *parts))
    is_a_command = split(message.text)[0]  # It is not stored, so a later message brings the thread.
    if thread in ("", ts) or is_a_command or not threads.take_earlier(message):
        return message
    said = {each["ts"]: each for each in api.messages(channel, thread, deadline, {"latest": ts})}
    earlier = _earlier([m for at, m in said.items() if float(at) < float(ts)], api, deadline)
    threads.note_quoted(message, {each.author for each in earlier if each.author})
    return replace(message, parts=(*message.parts, *earlier))


def _earlier(said: list[Fields], api: WebApi, deadline: Deadline) -> list[Quote | Attachment]:
    """Return the thread's first message, and as many of its last as fit."""
    names = _names(said, api, deadline)
    quotes, files = [], []
    for each in said:
        speaker = names.get(each.get("user", "")) or each.get("username") or each.get("user")
        author = f"slack:{each['user']}" if each.get("user") else ""
        origin = {"author": author, "message_id": each["ts"], "is_background": True}
        text = cut_middle(contents.whole_text(each), MESSAGE_BYTES)
        quotes.append(Quote(f"Earlier here, {speaker or 'an app'}", text, **origin))
        files += [replace(file, **origin) for file in contents.files(each)]
    sizes = [len(each.text.encode()) + BYTES_AROUND_A_MESSAGE for each in quotes]
    room, start = THREAD_BYTES - sum(sizes[:1]), len(quotes)
    while start > 1 and (room := room - sizes[start - 1]) >= 0:
        start -= 1
    if start > 1:
        quotes[1:start] = [Quote(f"{start - 1} messages are left out", "…", is_background=True)]
    return [*quotes, *files[-MOST_FILES:]]


def _names(said: list[Fields], api: WebApi, deadline: Deadline) -> dict[str, str]:
    """A name has the id beside it, as names can be copied."""
    users = Counter(each["user"] for each in said if each.get("user")).most_common(MOST_NAMES)
    found = {user: api.user(user)["name"] for user, _ in users if deadline.seconds_left}
    return {user: f"{name[:40]} {user}" for user, name in found.items() if name}


def with_names(message: Message, api: WebApi, deadline: Deadline) -> Message:
    """Put each mentioned person's name beside their id. A command needs the id as it is."""
    texts = [message.text, *(each.text for each in message.quotes)]
    users = dict.fromkeys(found[1] for text in texts for found in MENTION.finditer(text))
    if not users or split(message.text)[0]:
        return message
    until = deadline.capped(READING_SECONDS)
    names = {user: api.user(user)["name"] for user in [*users][:MOST_NAMES] if until.seconds_left}

    def named(found: re.Match[str]) -> str:
        # People choose their own names, and this one will stand among the asker's words.
        words = re.findall(r"\w[\w.'-]*", names.get(found[1]) or "")[:2]
        return f"@{' '.join(words)[:NAME_CHARACTERS]} ({found[1]})" if words else found[0]

    def changed(part: Any) -> Any:
        if isinstance(part, Quote):
            return replace(part, text=MENTION.sub(named, part.text))
        return MENTION.sub(named, part) if isinstance(part, str) else part

    return replace(message, parts=tuple(map(changed, message.parts)))


def directed(job: Job, api: WebApi, bot: Bot) -> Job:
    message, address, (name, _) = job.message, job.payload, split(job.message.text)
    if name not in commands(bot):
        message = replace(message, text="/help")
    if not message.in_group:  # It may have been typed in a chat with another person.
        user = message.account.removeprefix("slack:")
        opened = api.best_effort("conversations.open", data={"users": user}).get("channel") or {}
        if (own := opened.get("id", address["channel"])) == address["channel"] and opened:
            address = {"channel": own, "thread_ts": ""}
        message = replace(message, session_id=f"slack:{own}")
    elif name in ABOUT_A_THREAD:
        message = replace(message, session_id=Threads(bot.storage).latest(message.session_id))
    return replace(job, kind="message", message=message, payload=address)
