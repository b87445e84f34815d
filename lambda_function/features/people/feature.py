"""`/whoami`, `/usage` and `/memory`."""

from lambda_function.core.feature import Feature, command
from lambda_function.core.message import Erasure
from lambda_function.core.turn import Turn
from lambda_function.storage.removal import count_messages
from lambda_function.storage.sessions import Session
from lambda_function.storage.usage import Budget, Budgets


class People(Feature):
    @command("memory")
    def _memory(self, turn: Turn, _: str) -> str:
        session = Session(self.storage, turn.chat.session_id)
        window = session.window()
        count = count_messages(self.storage, Erasure(session.id))
        parts = [turn.say("memory_messages", count=count)]
        if window.summary.text:
            parts.append(turn.say("memory_summary", summary=window.summary.text))
        parts += filter(None, (feature.kept_about(turn) for feature in self.bot.features))
        if turn.chat.is_group:
            parts.append(turn.say("memory_in_group"))
        return "\n\n".join(parts)

    @command("usage")
    def _usage(self, turn: Turn, _: str) -> str:
        budgets = Budgets(self.storage)
        tokens = _usage(budgets.tokens(turn.person))
        searches = _usage(budgets.searches(turn.person))
        return turn.say("usage", tokens=tokens, searches=searches, zone=turn.settings.zone)

    @command("whoami", for_strangers=True)
    def _whoami(self, turn: Turn, _: str) -> str:
        person, session_id = turn.person, turn.chat.session_id
        if not person.account and person.is_owner:
            return turn.say("whoami_by_token", session=session_id)
        role = turn.say(person.role)
        text = turn.say("whoami", id=person.account or "?", role=role, session=session_id)
        if person.is_owner or not self.bot.channel_of(person.account).has_accounts:
            return text
        return f"{text}\n\n{turn.say('whoami_become_owner', id=person.account)}"


def _usage(budget: Budget) -> str:
    """Return the use of the allowance that is nearest to its end."""
    uses = [(each, each.used()) for each in budget.counters]
    counter, used = max(uses, key=lambda use: (use[1] + 1) / (use[0].limit or 1e-9))
    return f"{counter.shown(used)} / {counter.shown(counter.limit)}"
