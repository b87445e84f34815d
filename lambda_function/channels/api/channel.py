"""The API as a channel: its callers' roles, and an inbox in place of pushes."""

from dataclasses import replace

from lambda_function.core.channel import Channel, Messenger, Post
from lambda_function.core.clock import Deadline
from lambda_function.core.component import on_job
from lambda_function.core.jobs import Job
from lambda_function.core.message import CONSOLE, Message, Role, Sender
from lambda_function.core.reply import SentFile
from lambda_function.storage.waiting import Inbox


class Api(Channel):
    name, title = "api", "API"
    has_accounts = False

    def role(self, sender: Sender) -> Role:
        """Its callers hold the token, but one that gives a `user_id` speaks for someone else."""
        if sender.account and not self.owns(sender.account):
            return "owner" if sender.account == CONSOLE else "member"
        return sender.stated_role or ("member" if sender.account else "owner")

    @on_job("console")
    def _from_the_console(self, job: Job, message: Message) -> None:
        from lambda_function.channels.api.console.queued import answer_queued

        answer_queued(self.bot, job, message)

    def address(self, session_id: str) -> dict[str, str]:
        return {}

    def messenger(self, message: Message, address: dict[str, str]) -> Messenger:
        return _InboxMessenger(Inbox(self.storage, message.chat.session_id), message)


class _InboxMessenger(Messenger):
    def __init__(self, inbox: Inbox, cause: Message) -> None:
        self._inbox, self._cause = inbox, cause

    def with_files(self, posts: list[Post], files: list[SentFile]) -> list[Post]:
        return [*posts[:-1], *(replace(last, files=files) for last in posts[-1:])]

    def send(self, post: Post, deadline: Deadline) -> None:
        files = [{"id": each.id, "name": each.name} for each in post.files]
        self._inbox.add(self._cause, post.key, post.texts[0], files)
