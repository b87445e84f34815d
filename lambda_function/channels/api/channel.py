"""The API as a channel: the routes that need its token, and an inbox in place of pushes."""

from functools import partial

from lambda_function.channels.api import chat, operations
from lambda_function.channels.api.chat import Chat
from lambda_function.channels.api.console.routes import console_routes
from lambda_function.channels.api.operations import Diagnostics
from lambda_function.channels.api.sessions import Overview, Sessions, TraceRoutes
from lambda_function.core.channel import Channel, Messenger, Post
from lambda_function.core.clock import Deadline
from lambda_function.core.component import Route
from lambda_function.core.message import CONSOLE, Message, Role, Sender
from lambda_function.storage.waiting import Inbox


class Api(Channel):
    name, title = "api", "API"
    has_accounts = False

    def routes(self) -> list[Route]:
        parts = self.bot, self.storage, self
        sessions, traces = Sessions(*parts), TraceRoutes(self.storage)
        return [
            Route("POST", "/chat", Chat(*parts).post),
            Route("POST", "/uploads", partial(chat.upload, self.storage)),
            Route("POST", "/diagnostics", Diagnostics(*parts).run),
            Route("GET", "/version", operations.read_version),
            Route("POST", "/upkeep", partial(operations.start_upkeep, self.bot)),
            Route("GET", "/sessions", sessions.index),
            Route("GET", "/sessions/.+/messages", sessions.read),
            Route("POST", "/sessions/.+/messages", sessions.append),
            Route("GET", "/sessions/.+/inbox", sessions.inbox),
            Route("GET", "/sessions/.+/records", sessions.records),
            Route("GET", "/sessions/.+/overview", Overview(self.bot, self.storage).read),
            Route("GET", "/sessions/.+/traces", traces.index),
            Route("GET", "/sessions/.+/trace", traces.read),
            Route("DELETE", "/sessions/.+", sessions.erase),
            *console_routes(self.bot, self.storage),
        ]

    def role(self, sender: Sender) -> Role:
        """Its callers hold the token, but one that gives a `user_id` speaks for someone else."""
        if sender.account and not self.owns(sender.account):
            return "owner" if sender.account == CONSOLE else "member"
        return sender.stated_role or ("member" if sender.account else "owner")

    def address(self, session_id: str) -> dict[str, str]:
        return {}

    def messenger(self, message: Message, address: dict[str, str]) -> Messenger:
        return _InboxMessenger(Inbox(self.storage, message.chat.session_id), message)


class _InboxMessenger(Messenger):
    def __init__(self, inbox: Inbox, cause: Message) -> None:
        self._inbox, self._cause = inbox, cause

    def send(self, post: Post, deadline: Deadline) -> None:
        self._inbox.add(self._cause, post.key, post.texts[0])


CHANNEL = Api
