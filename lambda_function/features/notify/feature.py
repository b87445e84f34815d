"""Sending a message. The model chooses between two people, and never gives an address."""

from typing import Annotated, Literal

from annotated_types import Len

from lambda_function.core.change import Action, Change, Effect
from lambda_function.core.channel import Channel
from lambda_function.core.errors import NotStartedError, ToolError
from lambda_function.core.feature import Feature
from lambda_function.core.text import as_code
from lambda_function.core.turn import Arguments, Tool, Turn
from lambda_function.storage.access import owners_in_chats
from lambda_function.storage.usage import Budgets


class Notify(Feature):
    def tools(self, turn: Turn) -> list[Tool]:
        channels = [each for each in self.bot.channels.values() if each.has_accounts]
        tool = Tool(
            self.notify,
            choices=lambda: {"channel": sorted(each.name for each in channels)},
            enabled=any(each.is_on for each in channels),
            unattended=False,  # A routine's answer is sent anyway.
            changes=True,
            asked_by="asks_message",
            offered_for="about_messages",
            action=self._sending,
            proves=("send", "tell"),
            target=self._target,
        )
        return [tool]

    def notify(
        self,
        turn: Turn,
        text: Annotated[str, Len(1, 4_000)],
        to: Literal["me", "owner"] = "me",
        channel: str | None = None,
    ) -> str | Change:
        """Send a separate message now, to the user ("me") or the bot's owner, on LINE or Slack."""
        way, recipient = self._recipient(turn, to, channel)
        text = self.bot.settings.redact(text)
        if self._has_sent(turn, text, recipient):
            return "This message has been sent already."
        if to == "owner" and not turn.person.is_owner:
            who = f"{turn.person.name} {turn.person.account}".strip()
            text = f"{turn.say('message_from', who=who)}\n\n{text}"

        def send(effect: Effect) -> str:
            if not way.may_push(turn.person, recipient):
                raise NotStartedError(f"Not sent: this month's {way.title} messages are used up.")
            Budgets(self.storage).pushes(turn.person).reserve()
            way.push(turn.message, recipient, text, effect.id, turn.deadline)
            return "Sent."

        return Change("push", f"{recipient} {text}", send)

    def _has_sent(self, turn: Turn, text: str, recipient: str) -> bool:
        sent = [s.args for s in (*turn.earlier_steps, *turn.steps) if s.ok and s.tool == "notify"]
        same = [(a.get("to", "me"), a.get("channel")) for a in sent if a["text"] == text]
        return any(self._recipient(turn, *where)[1] == recipient for where in same)

    def _sending(self, turn: Turn, text: str, to: str, channel: str | None) -> Action | None:
        way, recipient = self._recipient(turn, to, channel)
        if self._has_sent(turn, self.bot.settings.redact(text), recipient):
            return None
        return Action(turn.say(f"action_notify_{to}", on=way.title, text=as_code(text)))

    def _target(self, turn: Turn, args: Arguments) -> str:
        """Say where a call was aimed, in a word or two. It is empty if no place was named."""
        to, name = args.get("to") or "me", args.get("channel")
        try:
            way, _ = self._recipient(turn, to, name)
        except ToolError:
            if isinstance(name, str) and name in self.bot.channels:
                return name
            return "owner" if to == "owner" else ""
        is_elsewhere = to == "owner" and not turn.person.is_owner
        return f"{way.name}, owner" if is_elsewhere else way.name

    def _recipient(self, turn: Turn, to: str, name: str | None) -> tuple[Channel, str]:
        chat, person = turn.chat, turn.person
        if to == "me" and name in (None, chat.channel):
            return self.bot.channels[chat.channel], chat.session_id
        linked = [(self.bot.channel_of(each.account), each.session_id) for each in person.linked]
        if to == "me" and (theirs := [pair for pair in linked if pair[0].name == name]):
            return theirs[0]
        if to == "me" and not person.is_owner:
            raise ToolError(
                "This person can be sent a message only in this chat, until they /link."
            )
        if person.is_guest:
            raise ToolError("Not sent: a guest cannot send messages to the owner.")
        owners = owners_in_chats(self.bot)
        reachable = [(way, each) for way, each in owners if way.is_on and name in (None, way.name)]
        if not reachable:
            raise ToolError("Not sent: that channel is not set up, or has no owner.")
        # A caller of the API says which owner it is by giving that id as its `user_id`.
        if own := [pair for pair in reachable if person.account in (pair[1], f"api:{pair[1]}")]:
            return own[0]
        # With two ids on any one channel there are several owners, and no telling whose is whose.
        if to == "me" and len({way.name for way, _ in owners}) < len(owners):
            raise ToolError(f"Not sent: of several owners, it is not known who this is on {name}.")
        return reachable[0]
