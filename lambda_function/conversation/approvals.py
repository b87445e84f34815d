"""`/approve` and `/deny`. Only a person's own message gets here, never a model's or a tool's."""

import json
import re
import time
import unicodedata
from typing import Any

from lambda_function.core.errors import ToolError
from lambda_function.core.phrases import say
from lambda_function.core.text import cut, fenced
from lambda_function.core.turn import Turn
from lambda_function.features.tasks.store import Tasks
from lambda_function.storage.approvals import Approval, Approvals
from lambda_function.tools.effects import once

SHOWN_CHARACTERS = 1_500


def decide(turn: Turn, argument: str, *, approve: bool) -> str:
    store = Approvals(turn.settings, turn.message.session_id)
    code = unicodedata.normalize("NFKC", argument).strip("` ").upper()
    approval = store.decide(code, turn.receipt.id) if re.fullmatch(r"\w{6}", code) else None
    if not approval:
        waiting = [f"`{each.code}` {each.tool}" for each in store.waiting()]
        return "\n- ".join([say("no_such_approval", turn.language), *waiting])
    started = time.monotonic()
    result, ok = _carry_out(turn, approval) if approve else ("The owner denied it.", False)
    step = turn.record(approval.tool, json.loads(approval.args), result, ok=ok, started=started)
    store.finish(code, step.result, ok=ok)
    if approval.task:
        Tasks(turn.settings, turn.message.session_id).wake(approval.task, code)
    if not approve:
        return say("denied", turn.language)
    outcome = fenced(cut(step.result, SHOWN_CHARACTERS))
    return f"{say('approved' if ok else 'approved_but_failed', turn.language)}\n{outcome}"


def _carry_out(turn: Turn, approval: Approval) -> tuple[str, bool]:
    try:
        call = json.loads(approval.call)
        return once(turn, "approved", approval.code, lambda _: _make(turn, call)), True
    except ToolError as error:
        return str(error), False


def _make(turn: Turn, call: dict[str, Any]) -> str:
    if call["kind"] == "workshop":
        from lambda_function.tools import workshop

        return workshop.carry_out(turn, call)
    from lambda_function.features.plugins import calls

    return calls.write(turn, call)
