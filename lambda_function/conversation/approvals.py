"""Keeps a change for `/approve`. Code shows it to whoever may decide, whatever the model says."""

import contextlib
import json
import re
import time
import unicodedata
from collections.abc import Mapping
from dataclasses import replace
from typing import NoReturn

from lambda_function.core.change import Action, Approval, Call, Change, ToolResult
from lambda_function.core.channel import Channel
from lambda_function.core.errors import BotError, ToolError
from lambda_function.core.text import as_code, digest, fenced, to_json
from lambda_function.core.turn import Arguments, Tool, Turn
from lambda_function.language.phrases import say
from lambda_function.storage.access import Access
from lambda_function.storage.approvals import Approvals
from lambda_function.storage.collection import Storage
from lambda_function.storage.people import Profiles
from lambda_function.storage.usage import BudgetError, Budgets

Channels = Mapping[str, Channel]

VALID_SECONDS = 600
MAX_SHOWN_CHARACTERS = 8_000
PASSED_ON_SECONDS = 12 * 3600  # An owner who is elsewhere may be asleep.
PUSH_SECONDS = 8
MAX_WAITING = 5
MAX_CONFIRMED_AT_ONCE = 30


class NeedsApprovalError(ToolError):
    def __init__(self, approval: Approval) -> None:
        who = "the user" if approval.asker_approves or approval.calls else "an owner"
        super().__init__(
            f"Not done yet. The call is being shown to {who}, and only they can approve it. "
            "Do not call it again."
        )
        self.approval = approval


def ask(
    turn: Turn, channels: Channels, storage: Storage, tool: Tool, args: Arguments, change: Change
) -> NoReturn:
    message, request = turn.message, to_json(change.request)
    is_theirs = tool.asker_approves and not message.chat.is_spoken and not turn.person.is_owner
    if storage.settings.redact(change.shown) != change.shown:
        raise ToolError("Not done: the call holds one of the bot's own keys.")
    if len(change.shown) > MAX_SHOWN_CHARACTERS:
        raise ToolError(f"Not done: over {MAX_SHOWN_CHARACTERS:,} characters cannot be approved.")
    code = _code(turn, request)
    if len({*turn.tools.waiting, code}) > MAX_WAITING:
        raise ToolError(f"Not done: {MAX_WAITING} calls are waiting for approval already.")
    approval = Approval(
        code=code,
        tool=tool.name,
        args=to_json(args),
        request=request,
        shown=visible(change.shown),
        valid_until=time.time() + VALID_SECONDS,
        author=turn.person.account,
        message_id=message.external_id,
        task=turn.task_id,
        asker=turn.asker,
        asker_approves=is_theirs and bool(turn.person.account),
        in_group=message.chat.is_group,
    )
    store = Approvals(storage, message.chat.session_id)
    if earlier := turn.tools.waiting.get(code):
        raise NeedsApprovalError(earlier)
    if not turn.person.is_owner and not approval.asker_approves:
        passed_on = replace(
            approval, is_passed_on=True, valid_until=time.time() + PASSED_ON_SECONDS
        )
        if _pass_on(turn, channels, storage, passed_on):
            raise NeedsApprovalError(passed_on)
        if not message.chat.is_group:
            raise ToolError(
                "Not done: this needs an owner's approval, and no owner is in this chat or could "
                "be asked."
            )
    store.add(message, approval)
    raise NeedsApprovalError(approval)


def ask_to_confirm(
    turn: Turn, storage: Storage, tool: Tool, args: Arguments, action: Action
) -> NoReturn:
    """Keep a call for its asker's yes, with the turn's others. A task's wait one by one."""
    message, waiting = turn.message, turn.tools.waiting
    words, details = visible(action.words), visible(action.details)
    call = Call(tool.name, to_json(args), words, digest(action.removes), details)
    if storage.settings.redact(call.args) != call.args:
        raise ToolError("Not done: the call holds one of the bot's own keys.")
    earlier = next((each for each in waiting.values() if each.calls and not turn.task_id), None)
    if earlier and call in earlier.calls:
        raise NeedsApprovalError(earlier)
    calls = [*earlier.calls, call] if earlier else [call]
    shown = "\n".join(text for c in calls for text in (c.words.replace("`", ""), c.details) if text)
    if len(shown) > MAX_SHOWN_CHARACTERS or len(calls) > MAX_CONFIRMED_AT_ONCE:
        raise ToolError("Not done: it is too much to show to the user, who must confirm it.")
    # Each further call changes the code, so that a yes covers only what its giver has seen.
    approval = Approval(
        code=_code(turn, *(each.tool + each.args for each in calls)),
        tool=calls[0].tool,
        args=calls[0].args,
        request="null",
        shown=shown,
        valid_until=time.time() + VALID_SECONDS,
        author=turn.person.account,
        message_id=message.external_id,
        task=turn.task_id,
        asker=turn.asker,
        in_group=message.chat.is_group,
        calls=calls,
    )
    store = Approvals(storage, message.chat.session_id)
    store.add(message, approval)
    if earlier:
        store.withdraw(waiting.pop(earlier.code).code)
    raise NeedsApprovalError(approval)


def _code(turn: Turn, *requests: str) -> str:
    """Return six characters, of which the first is a letter and the second a digit."""
    name = digest(turn.id, *requests).upper()
    return f"{'ABCDEF'[int(name[4:8], 16) % 6]}{int(name[8:12], 16) % 10}{name[:4]}"


def _pass_on(turn: Turn, channels: Channels, storage: Storage, approval: Approval) -> bool:
    """Show a member's call to the first owner who can be reached. Return whether one was."""
    message, store = turn.message, Approvals(storage, turn.message.chat.session_id)
    owners = [(c, to) for to in Access(storage).owners() for c in channels.values() if c.owns(to)]
    if not (reachable := [(way, to) for way, to in owners if way.has_accounts and way.is_on]):
        return False
    try:
        Budgets(storage).pushes(turn.person).reserve()
    except BudgetError:
        return False
    store.add(message, approval)
    who = as_code(f"{turn.person.name} {turn.person.account}".strip())
    call = fenced(approval.shown)
    for way, to in (each for each in reachable if each[0].may_push(turn.person, each[1])):
        with contextlib.suppress(BotError):
            language = Profiles(storage).language_of(to, turn.language)
            text = say("approval_for", language, who=who, code=approval.code, call=call)
            key, buttons = digest(turn.id, approval.code), approval.buttons(language)
            way.push(message, to, text, key, turn.deadline.capped(PUSH_SECONDS), buttons)
            return True
    store.withdraw(approval.code)
    return False


def as_approved(change: ToolResult | Change, approval: Approval) -> Change:
    """Return the change that a tool asks for now, if it is still the very one that was shown."""
    if not isinstance(change, Change) or change.request != json.loads(approval.request):
        raise ToolError("The tool has changed since this call was shown. Ask for it again.")
    return replace(change, kind="approved")


def visible(text: str) -> str:
    """Spell out the characters that could hide a part of the call from the one who approves it."""

    def spell(match: re.Match[str]) -> str:
        hidden = unicodedata.category(match[0]) in ("Cc", "Cf", "Zl", "Zp")
        return f"\\u{ord(match[0]):04x}" if hidden else match[0]

    return re.sub(r"[^\n -~]", spell, text.replace("\r\n", "\n"))
