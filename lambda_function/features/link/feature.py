"""`/link` and `/unlink`. Rights stay with each account, so no link can raise them."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import replace

from lambda_function.core.bot import Bot
from lambda_function.core.errors import BotError
from lambda_function.core.feature import NO, YES, Feature, command
from lambda_function.core.message import CONSOLE, Sender
from lambda_function.core.reply import Button, button
from lambda_function.core.text import as_code, digest
from lambda_function.core.turn import Turn
from lambda_function.features.link.store import LinkRequest, Requests
from lambda_function.language.detection import Language
from lambda_function.language.phrases import say
from lambda_function.services.dynamodb import ConditionFailedError, transact
from lambda_function.storage.people import LINKS, Links
from lambda_function.storage.removal import note_erased
from lambda_function.storage.usage import BudgetError, Budgets

TELLING_SECONDS = 10


class Linking(Feature):
    def __init__(self, bot: Bot) -> None:
        super().__init__(bot)
        self._links, self._requests = Links(bot.storage), Requests(bot.storage)

    def kept_about(self, turn: Turn) -> str:
        if turn.chat.is_group or not turn.person.linked:
            return ""
        return turn.say("linked_with", who=self._names(turn.person.linked))

    @command("link")
    def _link(self, turn: Turn, argument: str) -> str:
        account, code = turn.person.account, re.sub(r"[\s-]", "", argument).upper()
        if turn.chat.is_group:
            if (shown := self._requests.find(code)) and not shown.used_by:
                self._requests.removal(shown).apply()  # Others have seen it now.
            return turn.say("link_in_private")
        if not account:
            return turn.say("link_needs_an_id")
        if not argument:
            return turn.say("link_code", code=self._requests.issue(_sender(turn)))
        if room := self._room(argument):
            return self._offer(turn, room)
        if argument in NO:
            was_open = self._requests.cancel(account)
            return turn.say("link_cancelled" if was_open else "link_nothing_waits")
        return self._confirm(turn) if argument in YES else self._ask(turn, code)

    def _room(self, name: str) -> Sender | None:
        """Return the robot that `robot` or `robot:NAME` names."""
        channel = self.bot.channels.get(name.partition(":")[0])
        rooms = channel.shared_accounts() if channel else []
        return next((r for r in rooms if name in (_channel(r), r.account.lower())), None)

    def _offer(self, turn: Turn, room: Sender) -> str:
        """A room cannot say yes for itself, so only an owner may link it, after a warning."""
        if not turn.person.is_owner:
            return turn.say("owners_only")
        if self._links.accounts(room.account):
            return turn.say("link_robot_taken")
        sender = _sender(turn)
        accounts = [*self._accounts(sender), replace(room, language=turn.language)]
        request = LinkRequest(turn.id, [room, sender], accounts, turn.id, [room.account])
        self._requests.use(request, is_new=True)
        turn.buttons += _answers(turn.language)
        return turn.say("link_robot_question", who=self._names([room]))

    def _ask(self, turn: Turn, code: str) -> str:
        sender = _sender(turn)
        try:
            self._requests.count_a_try(sender.account)
        except BudgetError:
            return turn.say("link_too_many_tries")
        if not (issued := self._requests.find(code)) or issued.used_by not in ("", turn.id):
            return turn.say("link_bad_code")
        issuer = issued.sides[0]
        theirs, own = self._accounts(issuer), self._accounts(sender)
        if {*map(_channel, theirs)} & {*map(_channel, own)}:
            return turn.say("link_same_channel")
        request = LinkRequest(issued.name, [issuer, sender], [*theirs, *own], turn.id)
        if not self._requests.use(request):
            return turn.say("link_bad_code")
        try:
            self._tell(turn, issuer, "link_question", own, _answers(issuer.language))
        except BotError:  # They must not be able to say yes to someone they were not told of.
            self._requests.removal(request).apply()
            return turn.say("link_unreachable")
        turn.buttons += _answers(turn.language)
        return turn.say("link_question", who=self._names(theirs))

    def _confirm(self, turn: Turn) -> str:
        found = self._requests.of(account := turn.person.account)
        request = self._requests.confirm(found, account) if found and found.used_by else None
        if not request:
            return self.kept_about(turn) or turn.say("link_nothing_waits")
        if (other := request.other(account)).account not in request.confirmed:
            return turn.say("link_waiting")
        writes = []
        for each in request.accounts:
            before = self._links.accounts(each.account)
            writes += self._links.replace(each.account, before, request.accounts)
        now = {each.account for side in request.sides for each in self._accounts(side)}
        if now != {each.account for each in request.accounts}:  # Linked or parted since.
            return turn.say("link_nothing_waits")
        try:
            transact([*writes, self._requests.removal(request)])
        except ConditionFailedError:
            return turn.say("link_nothing_waits")
        with contextlib.suppress(BotError):
            self._tell(turn, other, "linked", _without(request.accounts, other.account))
        return turn.say("linked", who=self._names(_without(request.accounts, account)))

    @command("unlink")
    def _unlink(self, turn: Turn, argument: str) -> str:
        room = self._room(argument)
        if room and not turn.person.is_owner:
            return turn.say("owners_only")
        if argument and not room:
            return turn.say("help_unlink")
        account = room.account if room else turn.person.account
        if not (before := self._links.accounts(account)):
            return turn.say("nothing_linked")
        rest, links = _without(before, account), (LINKS.of(self.storage, e.account) for e in before)
        note_erased(self.storage, [name for each in links for name in LINKS.names(each.key())])
        writes = [w for each in rest for w in self._links.replace(each.account, before, rest)]
        transact(writes + self._links.replace(account, before, []))
        for each in _without(rest, turn.person.account):
            with contextlib.suppress(BotError):
                self._tell(turn, each, "unlinked_by", [room or _sender(turn)])
        return turn.say("unlinked")

    def _accounts(self, sender: Sender) -> list[Sender]:
        return self._links.accounts(sender.account) or [sender]

    def _names(self, accounts: Sequence[Sender]) -> str:
        names = [as_code(f"{each.name} {each.account}") for each in accounts]
        titles = [
            "console" if each.account == CONSOLE else self.bot.channel_of(each.account).title
            for each in accounts
        ]
        return ", ".join(f"{name} ({title})" for name, title in zip(names, titles, strict=True))

    def _tell(
        self, turn: Turn, to: Sender, key: str, about: list[Sender], buttons: Sequence[Button] = ()
    ) -> None:
        if (channel := self.bot.channel_of(to.account)).is_spoken:
            return
        if channel.rations_pushes:
            Budgets(self.storage).pushes(turn.person).reserve()
        text = say(key, to.language, who=self._names(about))
        cause = channel.message(to, "", turn.message.attempt)
        deadline = turn.deadline.capped(TELLING_SECONDS)
        channel.push(cause, to.session_id, text, digest(turn.id, to.account), deadline, buttons)


def _sender(turn: Turn) -> Sender:
    return replace(turn.message.sender(turn.language), message_id="")


def _channel(sender: Sender) -> str:
    return sender.account.partition(":")[0]


def _without(accounts: list[Sender], account: str) -> list[Sender]:
    return [each for each in accounts if each.account != account]


def _answers(language: Language) -> list[Button]:
    return [button("link", language, "/link yes"), button("cancel", language, "/link no")]
