"""Tells a person of their own last turn in this chat. Another's may have used an owner's tools."""

from lambda_function.core.feature import Command, Feature
from lambda_function.core.reply import ModelCall
from lambda_function.core.text import as_code
from lambda_function.core.turn import Turn
from lambda_function.language.detection import Language
from lambda_function.language.phrases import say
from lambda_function.models import ModelSettings
from lambda_function.models.prices import dollars, in_words
from lambda_function.storage.traces import Outline, Traces


class Why(Feature):
    def commands(self) -> list[Command]:
        return [Command("why", self._why)]

    def _why(self, turn: Turn, _: str) -> str:
        language = turn.language
        if not (last := Traces(self.storage, turn.message.chat.session_id).outline(turn.person)):
            return say("why_nothing", language)
        how = "why_failed" if last.error else "why_answered"
        parts = [
            say(how, language, prompt=as_code(last.prompt), seconds=last.ms / 1000),
            last.error,
        ]
        parts.append(
            "\n".join([say("why_steps" if last.steps else "why_no_steps", language), *last.steps])
        )
        if not last.calls:
            return "\n\n".join(filter(None, [*parts, say("why_no_model", language)]))
        calls = [say("why_calls", language), *(_line(call, language) for call in last.calls)]
        return "\n\n".join(filter(None, [*parts, "\n".join(calls), self._total(last, language)]))

    def _total(self, last: Outline, language: Language) -> str:
        tokens = sum(call.input_tokens + call.output_tokens for call in last.calls)
        cost = dollars(last.calls, self.storage.settings.of(ModelSettings), last.time)
        if cost is None:
            return say("why_cost_unknown", language, tokens=tokens)
        return say("why_cost", language, tokens=tokens, cost=in_words(cost))


def _line(call: ModelCall, language: Language) -> str:
    if call.error:
        outcome = f"{say('step_failed', language)}, {as_code(call.error)}"
    else:
        outcome = say("why_tokens" if call.input_tokens else "why_uncounted", language, call=call)
    return f"- {as_code(call.model)}: {outcome} ({call.ms:,} ms)"


FEATURE = Why
