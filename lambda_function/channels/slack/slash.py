"""Finds the conversation that a slash command is meant for. Slack allows none in a thread."""

from dataclasses import replace

from lambda_function.channels.slack.store import Threads
from lambda_function.channels.slack.web_api import WebApi
from lambda_function.conversation.commands import Commands
from lambda_function.core.bot import Bot
from lambda_function.core.commands import split
from lambda_function.core.jobs import Job
from lambda_function.storage.collection import Storage

ABOUT_A_THREAD = ("approve", "deny", "stop", "why", "new")


def directed(job: Job, api: WebApi, bot: Bot, storage: Storage) -> Job:
    message, address, (name, _) = job.message, job.payload, split(job.message.text)
    if name not in Commands(bot, storage).all():
        message = replace(message, text="/help")
    if not message.in_group:  # It may have been typed in a chat with another person.
        user = message.account.removeprefix("slack:")
        opened = api.best_effort("conversations.open", data={"users": user}).get("channel") or {}
        if (own := opened.get("id", address["channel"])) == address["channel"] and opened:
            address = {"channel": own, "thread_ts": ""}
        message = replace(message, session_id=f"slack:{own}")
    elif name in ABOUT_A_THREAD:
        message = replace(message, session_id=Threads(storage).latest(message.session_id))
    return replace(job, kind="message", message=message, payload=address)
