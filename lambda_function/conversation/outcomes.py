"""Says what really happened, where a model cannot or would not."""

import re
from collections.abc import Iterable

from lambda_function.core.feature import Feature
from lambda_function.core.text import as_code
from lambda_function.core.turn import Turn
from lambda_function.language.grammar import without_closing_questions

DONE = "✓ "  # It begins each line that lists a change.


def truthful(turn: Turn, features: Iterable[Feature], reply: str) -> str:
    """Return the reply with what was changed, what failed and what waits. A model may not say."""
    if turn.has_foreign_words:  # Or the model's lines could pass for ours.
        reply = re.sub(rf"(?m)^{DONE.strip()}", "☑", reply)
    if _notices(turn, to_confirm=True):  # Or a yes to the model's question would confirm the call.
        reply = without_closing_questions(reply)
    for feature in features:
        reply = feature.correct(turn, reply)
    names = {change.partition(" ")[0] for change in turn.tools.failed_changes}
    names -= {name for approval in turn.tools.waiting.values() for name in approval.tools}
    names -= {name for name, tool in turn.tools.all().items() if tool.explains_failure}
    names -= {step.tool for step in turn.steps if turn.is_in_own_words and step.user_text}
    failed = ", ".join(map(as_code, sorted(names)))
    warnings = [turn.say("not_done", tools=failed)] if failed else []
    # Approvals come first: a code fence that the model left open would change how they look.
    parts = [*_notices(turn, to_confirm=False), reply, _changes(turn, reply), *warnings]
    return "\n\n".join(filter(None, [*parts, *_notices(turn, to_confirm=True)]))


def without_changes(reply: str) -> str:
    """Return a stored reply as a model is shown it, so that it does not learn to write the list."""
    return re.sub(rf"\n+{DONE}.*", "", reply)


def failure_report(turn: Turn, why: str) -> str:
    """Return why the turn stopped, and the steps that it had taken."""
    lines = [step.line(turn.language) for step in turn.steps]
    done = [turn.say("done_so_far"), *dict.fromkeys(lines)] if lines else []
    notices = [*_notices(turn, to_confirm=False), *_notices(turn, to_confirm=True)]
    return "\n\n".join(["\n".join([why, *done]), *notices])


def _changes(turn: Turn, reply: str) -> str:
    """List what the reply does not give in the tools' own words. Aloud, it would be said twice."""
    if turn.message.chat.is_spoken and not turn.has_foreign_words:
        return ""
    made = [
        s
        for s in turn.steps
        if s.change and not (turn.is_in_own_words and s.user_text and s.user_text in reply)
    ]
    return "\n".join(f"{DONE}{step.change}" for step in made)


def _notices(turn: Turn, *, to_confirm: bool) -> list[str]:
    waiting = [each for each in turn.tools.waiting.values() if bool(each.calls) == to_confirm]
    return [each.notice(turn.language, is_spoken=turn.message.chat.is_spoken) for each in waiting]
