"""`/whoami`, `/usage` and `/memory`."""

from lambda_function.core.feature import Command, Feature
from lambda_function.core.turn import Turn
from lambda_function.language.phrases import say
from lambda_function.storage.sessions import Session
from lambda_function.storage.usage import Budget, Budgets


class People(Feature):
    def commands(self) -> list[Command]:
        return [
            Command("memory", self._memory),
            Command("usage", self._usage),
            Command("whoami", self._whoami, for_strangers=True),
        ]

    def _whoami(self, turn: Turn, _: str) -> str:
        person, language, session_id = turn.person, turn.language, turn.message.chat.session_id
        if not person.account and person.is_owner:
            return say("whoami_by_token", language, session=session_id)
        role = say(person.role, language)
        text = say("whoami", language, id=person.account or "?", role=role, session=session_id)
        if person.is_owner or not self.bot.channel_of(person.account).has_accounts:
            return text
        return f"{text}\n\n{say('whoami_become_owner', language, id=person.account)}"

    def _usage(self, turn: Turn, _: str) -> str:
        budgets = Budgets(self.storage)
        tokens, searches = (
            _usage(each(turn.person)) for each in (budgets.tokens, budgets.searches)
        )
        zone = self.bot.settings.zone
        return turn.say("usage", tokens=tokens, searches=searches, zone=zone)

    def _memory(self, turn: Turn, _: str) -> str:
        chat, language = turn.message.chat, turn.language
        session = Session(self.storage, chat.session_id)
        window = session.window()
        count = sum(len(batch) for _, batch in session.read(0, window))
        parts = [say("memory_messages", language, count=count)]
        if window.summary.text:
            parts.append(say("memory_summary", language, summary=window.summary.text))
        parts += filter(None, (feature.kept_about(turn) for feature in self.bot.features))
        if chat.is_group:
            parts.append(say("memory_in_group", language))
        return "\n\n".join(parts)


def _usage(budget: Budget) -> str:
    """Return the use of the allowance that is nearest to its end."""
    uses = [(each, each.used()) for each in budget.counters]
    counter, used = max(uses, key=lambda use: (use[1] + 1) / (use[0].limit or 1e-9))
    return f"{counter.shown(used)} / {counter.shown(counter.limit)}"


FEATURE = People
