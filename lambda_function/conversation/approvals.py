"""Keeps a change for an owner's `/approve`. Code shows it to them, whatever the model says."""

import json
import re
import time
import unicodedata
from dataclasses import replace
from typing import NoReturn

from lambda_function.core.change import Approval, Change
from lambda_function.core.errors import ToolError
from lambda_function.core.text import digest, to_json
from lambda_function.core.turn import Arguments, Tool, Turn
from lambda_function.storage.approvals import Approvals
from lambda_function.storage.tables import Storage

VALID_SECONDS = 600
MAX_SHOWN_CHARACTERS = 8_000
MAX_WAITING = 5


class NeedsApprovalError(ToolError):
    def __init__(self, approval: Approval) -> None:
        super().__init__(
            "Not done yet. The call is being shown to an owner, and only they can approve it. "
            "Do not call it again."
        )
        self.approval = approval


def ask(turn: Turn, storage: Storage, tool: Tool, args: Arguments, change: Change) -> NoReturn:
    message, request = turn.message, to_json(change.request)
    if not turn.person.is_owner and not message.chat.is_group:
        raise ToolError("Not done: this needs an owner's approval, and no owner is in this chat.")
    if storage.settings.redact(change.shown) != change.shown:
        raise ToolError("Not done: the call holds one of the bot's own keys.")
    if len(change.shown) > MAX_SHOWN_CHARACTERS:
        raise ToolError(f"Not done: over {MAX_SHOWN_CHARACTERS:,} characters cannot be approved.")
    code = digest(turn.id, request)[:6].upper()
    if len({*turn.tools.waiting, code}) > MAX_WAITING:
        raise ToolError(f"Not done: {MAX_WAITING} calls are waiting for approval already.")
    approval = Approval(
        code=code,
        tool=tool.name,
        args=to_json(args),
        request=request,
        shown=_visible(change.shown),
        valid_until=time.time() + VALID_SECONDS,
        author=turn.person.account,
        message_id=message.external_id,
        task=turn.task_id,
    )
    Approvals(storage, message.chat.session_id).add(message, approval)
    raise NeedsApprovalError(approval)


def as_approved(change: str | Change, approval: Approval) -> Change:
    """Return the change that a tool asks for now, if it is still the very one that was shown."""
    if isinstance(change, str) or change.request != json.loads(approval.request):
        raise ToolError("The tool has changed since this call was shown. Ask for it again.")
    return replace(change, kind="approved")


def _visible(text: str) -> str:
    """Spell out the characters that could hide a part of the call from the one who approves it."""

    def spell(match: re.Match[str]) -> str:
        hidden = unicodedata.category(match[0]) in ("Cc", "Cf", "Zl", "Zp")
        return f"\\u{ord(match[0]):04x}" if hidden else match[0]

    return re.sub(r"[^\n -~]", spell, text.replace("\r\n", "\n"))
