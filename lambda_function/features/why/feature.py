"""Tells a person of their own last turn in this chat. Another's may have used an owner's tools."""

from lambda_function.core.feature import Feature, command
from lambda_function.core.reply import ModelCall
from lambda_function.core.text import as_code
from lambda_function.core.turn import Turn
from lambda_function.models import ModelSettings
from lambda_function.models.prices import dollars, format_dollars
from lambda_function.storage.traces import last_outline


class Why(Feature):
    @command("why")
    def _why(self, turn: Turn, words: str) -> str:
        if not (last := last_outline(turn, words)):
            return turn.say("why_nothing")
        how = "why_failed" if last.error else "why_answered"
        parts = [turn.say(how, prompt=as_code(last.prompt), seconds=last.ms / 1000), last.error]
        heading = turn.say("why_steps" if last.steps else "why_no_steps")
        parts.append("\n".join([heading, *last.steps]))
        if not last.calls:
            return "\n\n".join(filter(None, [*parts, turn.say("why_no_model")]))
        lines = [_line(turn, each) for each in last.calls]
        parts.append("\n".join([turn.say("why_calls"), *lines]))
        tokens = sum(call.input_tokens + call.output_tokens for call in last.calls)
        if (cost := dollars(last.calls, turn.settings.of(ModelSettings), last.time)) is None:
            parts.append(turn.say("why_cost_unknown", tokens=tokens))
        else:
            parts.append(turn.say("why_cost", tokens=tokens, cost=format_dollars(cost)))
        return "\n\n".join(filter(None, parts))


def _line(turn: Turn, call: ModelCall) -> str:
    if call.error:
        outcome = f"{turn.say('step_failed')}, {as_code(call.error)}"
    else:
        outcome = turn.say("why_tokens" if call.input_tokens else "why_uncounted", call=call)
    return f"- {as_code(call.model)}: {outcome} ({call.ms:,} ms)"
