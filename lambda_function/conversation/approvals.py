"""Keeps a call for a yes, and decides it by `/approve`, `/deny` or a plain yes or no."""

import contextlib
import json
import re
import time
import unicodedata
from dataclasses import replace
from typing import NoReturn

from lambda_function.conversation.reply_check import DONE
from lambda_function.core.change import Action, Approval, Call, Change, ToolResult
from lambda_function.core.entries import Entry
from lambda_function.core.errors import BotError, ToolError
from lambda_function.core.reply import Reply, Step
from lambda_function.core.text import as_code, cut, digest, fenced, to_json
from lambda_function.core.turn import Arguments, Tool, Turn
from lambda_function.language.detection import LANGUAGES, Language
from lambda_function.language.phrases import say
from lambda_function.language.templates import find
from lambda_function.services.telemetry import best_effort
from lambda_function.storage.access import owners_in_chats
from lambda_function.storage.people import Profiles
from lambda_function.storage.usage import BudgetError, Budgets
from lambda_function.storage.waiting import Approvals

VALID_SECONDS = 600
MAX_SHOWN_CHARACTERS = 8_000
PASSED_ON_SECONDS = 12 * 3600  # An owner who is elsewhere may be asleep.
PUSH_SECONDS = 8
MAX_WAITING = 5
MAX_CONFIRMED_AT_ONCE = 30

SHOWN_CHARACTERS = 1_500


class NeedsApprovalError(ToolError):
    def __init__(self, approval: Approval) -> None:
        who = "the user" if approval.asker_approves or approval.calls else "an owner"
        super().__init__(
            f"Not done yet. The call is being shown to {who}, and only they can approve it. "
            "Do not call it again."
        )
        self.approval = approval


def ask(turn: Turn, tool: Tool, args: Arguments, change: Change) -> NoReturn:
    """Keep a call for an owner's yes, or for its asker's if the tool allows that."""
    request, person = to_json(change.request), turn.person
    if turn.settings.redact(change.shown) != change.shown:
        raise ToolError("Not done: the call holds one of the bot's own keys.")
    if len(change.shown) > MAX_SHOWN_CHARACTERS:
        raise ToolError(f"Not done: over {MAX_SHOWN_CHARACTERS:,} characters cannot be approved.")
    code = _code(turn, request)
    if len({*turn.tools.waiting, code}) > MAX_WAITING:
        raise ToolError(f"Not done: {MAX_WAITING} calls are waiting for approval already.")
    if earlier := turn.tools.waiting.get(code):
        raise NeedsApprovalError(earlier)
    approval = _new(turn, code, tool.name, to_json(args), request, visible(change.shown))
    if not person.is_owner and tool.asker_approves and person.account and not turn.chat.is_spoken:
        approval = replace(approval, asker_approves=True)
    elif not person.is_owner:
        until = time.time() + PASSED_ON_SECONDS
        if _pass_on(turn, passed_on := replace(approval, is_passed_on=True, valid_until=until)):
            raise NeedsApprovalError(passed_on)
        if not turn.chat.is_group:
            raise ToolError(
                "Not done: this needs an owner's approval, and no owner is in this chat or could "
                "be asked."
            )
    _store(turn).add(turn.message, approval)
    raise NeedsApprovalError(approval)


def ask_to_confirm(turn: Turn, tool: Tool, args: Arguments, action: Action) -> NoReturn:
    """Keep a call for its asker's yes, with the turn's others. A task's wait one by one."""
    words, details, waiting = visible(action.words), visible(action.details), turn.tools.waiting
    call = Call(tool.name, to_json(args), words, digest(action.removes), details)
    if turn.settings.redact(call.args) != call.args:
        raise ToolError("Not done: the call holds one of the bot's own keys.")
    earlier = next((each for each in waiting.values() if each.calls and not turn.task_id), None)
    if earlier and call in earlier.calls:
        raise NeedsApprovalError(earlier)
    calls = [*earlier.calls, call] if earlier else [call]
    shown = "\n".join(text for c in calls for text in (c.words.replace("`", ""), c.details) if text)
    if len(shown) > MAX_SHOWN_CHARACTERS or len(calls) > MAX_CONFIRMED_AT_ONCE:
        raise ToolError("Not done: it is too much to show to the user, who must confirm it.")
    # Each further call changes the code, so that a yes covers only what its giver has seen.
    code = _code(turn, *(each.tool + each.args for each in calls))
    approval = replace(_new(turn, code, calls[0].tool, calls[0].args, "null", shown), calls=calls)
    _store(turn).add(turn.message, approval)
    if earlier:
        _store(turn).withdraw(waiting.pop(earlier.code).code)
    raise NeedsApprovalError(approval)


def _store(turn: Turn) -> Approvals:
    return Approvals(turn.storage, turn.chat.session_id)


def _new(turn: Turn, code: str, tool: str, args: str, request: str, shown: str) -> Approval:
    return replace(
        Approval(code, tool, args, request, shown, valid_until=time.time() + VALID_SECONDS),
        author=turn.person.account,
        message_id=turn.message.external_id,
        task=turn.task_id,
        asker=turn.asker,
        in_group=turn.chat.is_group,
    )


def _code(turn: Turn, *requests: str) -> str:
    """Return six characters, of which the first is a letter and the second a digit."""
    name = digest(turn.id, *requests).upper()
    return f"{'ABCDEF'[int(name[4:8], 16) % 6]}{int(name[8:12], 16) % 10}{name[:4]}"


def _pass_on(turn: Turn, approval: Approval) -> bool:
    """Show a member's call to the first owner who can be reached. Return whether one was."""
    message, storage, store = turn.message, turn.storage, _store(turn)
    if not (reachable := [(way, to) for way, to in owners_in_chats(turn.bot) if way.is_on]):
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


def last_reply(turn: Turn) -> Entry | None:
    """Return the end of this person's last turn."""
    found, is_theirs, is_scheduled = None, False, False
    for entry in turn.history:
        if entry.type == "human":
            is_theirs = entry.metadata.author == turn.person.account
            is_scheduled = entry.metadata.scheduled
        # A reminder that rings in between asks nothing, though a routine's answer may.
        if is_theirs and (not is_scheduled or entry.metadata.via == "model"):
            found = entry
    return found


def answer_yes_or_no(turn: Turn) -> str | None:
    """Decide what the last reply asked this person to confirm, if the message says no more."""
    code = last.metadata.confirm if (last := last_reply(turn)) else ""
    if code and not turn.message.scheduled:
        for name in ("yes", "no"):
            if any(find(name, turn.message.text[:100], each) for each in LANGUAGES):
                return decide(turn, code, approve=name == "yes")
    return None


def decide(turn: Turn, code: str, *, approve: bool) -> str:
    store = here = _store(turn)
    code, person = code.upper(), turn.person
    found = here.get(code) if (is_a_code := re.fullmatch(r"\w{6}", code)) else None
    if found and found.calls:
        return _confirm(here, turn, found, approve)
    is_theirs = found and found.asker_approves and found.author == person.account
    if not person.is_owner and not is_theirs:
        return turn.say("owners_only")
    if is_a_code and not found:
        store = Approvals.passed_on(turn.storage, code) or here
    if not is_a_code or not (approval := store.decide(code, turn.id)):
        waiting = [f"`{each.code}` {each.tool}" for each in here.waiting() if person.is_owner]
        return "\n- ".join([turn.say("no_such_approval"), *waiting])
    tools, call = turn.tools, (approval.tool, json.loads(approval.args))
    if approve:
        step = tools.execute(*call, "person", approval=approval)
    else:
        why = "The owner denied it." if person.is_owner else "The user denied it."
        step = tools.deny(*call, why)
    store.finish(code, step.result, ok=step.ok)
    there = turn if store is here else _tell_the_asker(turn, approval, step, approve)
    for feature in turn.features:
        feature.decided(there, approval)
    return _outcome(step, approve, turn.language)


def _confirm(store: Approvals, turn: Turn, asked: Approval, approve: bool) -> str:
    """Only its asker can confirm a call, since it runs with the rights of whoever does."""
    if asked.author != turn.person.account and (approve or not turn.person.is_owner):
        return turn.say("not_yours_to_confirm")
    if not store.decide(asked.code, turn.id):
        return turn.say("no_such_approval")
    tools, lines = turn.tools, []
    turn.has_foreign_words = True  # Whatever the calls store may be someone else's words.
    for call in asked.calls:
        args = json.loads(call.args)
        if approve:
            step = tools.execute(call.tool, args, "person", confirmed=call)
            lines.append(_confirmed(turn, step, call.words))
        else:
            step = tools.deny(call.tool, args, "The user denied it.")
    store.finish(asked.code, step.result, ok=step.ok)
    for feature in turn.features:
        feature.decided(turn, asked)
    return "\n\n".join(lines) or turn.say("not_confirmed")


def _confirmed(turn: Turn, step: Step, words: str) -> str:
    result = fenced(cut(step.result, SHOWN_CHARACTERS))
    if not step.ok:
        return f"{turn.say('confirmed_but_failed', call=words)}\n{step.user_text or result}"
    done = f"{DONE}{step.change or words}"
    return f"{done}\n{result}" if turn.tools.all()[step.tool].is_dynamic else done


def _tell_the_asker(turn: Turn, approval: Approval, step: Step, approve: bool) -> Turn:
    """Put the outcome into the chat that the call came from, and return a turn of that chat."""
    bot, asker, name = turn.bot, approval.sender, f"decided:{approval.code}"
    channel = bot.channel_of(asker.session_id)
    text = say("approval_decided", asker.language)
    message = channel.message(asker, text, turn.message.attempt, id=name, scheduled=True)
    reply = Reply(_outcome(step, approve, asker.language), "command", [step])
    with best_effort("decision not delivered"):
        bot.delivery(channel.job("decided", asker.session_id, name), message).announce(reply)
    return bot.new_turn(message, turn.deadline)


def _outcome(step: Step, approve: bool, language: Language) -> str:
    if not approve:
        return say("denied", language)
    outcome = fenced(cut(step.result, SHOWN_CHARACTERS))
    return f"{say('approved' if step.ok else 'approved_but_failed', language)}\n{outcome}"
