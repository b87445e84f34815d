"""Changing the world: at most once for a message, and if need be only after an owner's yes."""

import re
import time
import unicodedata
from collections.abc import Callable
from typing import Any, NoReturn

from lambda_function.core.errors import ToolError
from lambda_function.core.text import cut, digest, to_json, well_formed
from lambda_function.core.turn import MAX_RESULT_CHARACTERS, Turn
from lambda_function.storage.approvals import VALID_SECONDS, Approval, Approvals

MAX_SHOWN_CHARACTERS = 8_000
MAX_HELD = 5
HELD = (
    "Not done yet. The call is being shown to an owner, and only they can approve it. "
    "Do not call it again."
)


def once(turn: Turn, kind: str, request: str, act: Callable[[str], str]) -> str:
    """`act` gets an id for the effect. A turn that is run again gets the first run's result."""
    effect = turn.receipt.begin_effect(kind, request)
    if effect.is_new:
        outcome = turn.settings.redact(well_formed(act(effect.id)))
        turn.receipt.finish_effect(effect, cut(outcome, MAX_RESULT_CHARACTERS))
        return outcome
    if effect.is_same and effect.outcome:
        return effect.outcome
    what = "this call" if effect.is_same else "another call in its place"
    raise ToolError(
        f"Not repeated: an earlier attempt at this message began {what}. "
        f"Its result: {effect.outcome or 'unknown'}"
    )


def hold(turn: Turn, tool: str, args: dict[str, Any], call: dict[str, Any], shown: str) -> NoReturn:
    """Keep a call for `/approve`. The person is shown it by code, whatever the model says."""
    if not turn.is_owner and not turn.message.in_group:
        raise ToolError("Not done: this needs an owner's approval, and no owner is in this chat.")
    if turn.settings.redact(shown) != shown:
        raise ToolError("Not done: the call holds one of the bot's own keys.")
    if len(shown) > MAX_SHOWN_CHARACTERS:
        raise ToolError(f"Not done: over {MAX_SHOWN_CHARACTERS:,} characters cannot be approved.")
    code = digest(turn.receipt.id, to_json(call))[:6].upper()
    if len({*turn.held, code}) > MAX_HELD:
        raise ToolError(f"Not done: {MAX_HELD} calls are waiting for approval already.")
    turn.held[code] = Approval(
        code=code,
        tool=tool,
        args=to_json(args),
        call=to_json(call),
        shown=_visible(shown),
        valid_until=time.time() + VALID_SECONDS,
        author=turn.message.author,
        message_id=turn.message.channel_id,
        task=turn.task.id if turn.task else "",
    )
    Approvals(turn.settings, turn.message.session_id).add(turn.held[code])
    raise ToolError(HELD, code="held")


def _visible(text: str) -> str:
    """Spell out the characters that could hide a part of the call from the one who approves it."""

    def spell(match: re.Match[str]) -> str:
        hidden = unicodedata.category(match[0]) in ("Cc", "Cf", "Zl", "Zp")
        return f"\\u{ord(match[0]):04x}" if hidden else match[0]

    return re.sub(r"[^\n -~]", spell, text.replace("\r\n", "\n"))
