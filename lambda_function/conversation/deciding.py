"""`/approve`, `/deny`, and a plain yes or no. Only a person's own message gets here."""

import json
import re

from lambda_function.conversation.outcomes import DONE
from lambda_function.core.bot import Bot
from lambda_function.core.change import Approval
from lambda_function.core.errors import BotError
from lambda_function.core.reply import Reply, Step
from lambda_function.core.text import cut, fenced
from lambda_function.core.turn import Turn
from lambda_function.language.detection import LANGUAGES, Language
from lambda_function.language.phrases import say
from lambda_function.language.templates import find
from lambda_function.services.telemetry import log_failure
from lambda_function.storage.approvals import Approvals
from lambda_function.storage.collection import Storage

SHOWN_CHARACTERS = 1_500


def answer_yes_or_no(bot: Bot, storage: Storage, turn: Turn) -> str | None:
    """Decide what the last reply asked this person to confirm, if the message says no more."""
    code, is_theirs, is_scheduled = "", False, False
    for entry in turn.history:
        if entry.type == "human":
            is_theirs = entry.metadata.author == turn.person.account
            is_scheduled = entry.metadata.scheduled
        # A reminder that rings in between asks nothing, though a routine's answer may.
        if is_theirs and (not is_scheduled or entry.metadata.via == "model"):
            code = entry.metadata.confirm
    if code and not turn.message.scheduled:
        for name in ("yes", "no"):
            if any(find(name, turn.message.text[:100], each) for each in LANGUAGES):
                return decide(bot, storage, turn, code, approve=name == "yes")
    return None


def decide(bot: Bot, storage: Storage, turn: Turn, code: str, *, approve: bool) -> str:
    store = here = Approvals(storage, turn.message.chat.session_id)
    code, person = code.upper(), turn.person
    found = here.get(code) if (is_a_code := re.fullmatch(r"\w{6}", code)) else None
    if found and found.calls:
        return _confirm(bot, here, turn, found, approve)
    if not person.is_owner and not (
        found and found.asker_approves and found.author == person.account
    ):
        return turn.say("owners_only")
    if is_a_code and not found:
        store = Approvals.passed_on(storage, code) or here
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
    there = turn if store is here else _tell_the_asker(bot, turn, approval, step, approve)
    for feature in bot.features:
        feature.decided(there, approval)
    return _outcome(step, approve, turn.language)


def _confirm(bot: Bot, store: Approvals, turn: Turn, asked: Approval, approve: bool) -> str:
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
    for feature in bot.features:
        feature.decided(turn, asked)
    return "\n\n".join(lines) or turn.say("not_confirmed")


def _confirmed(turn: Turn, step: Step, words: str) -> str:
    result = fenced(cut(step.result, SHOWN_CHARACTERS))
    if not step.ok:
        return f"{turn.say('confirmed_but_failed', call=words)}\n{step.user_text or result}"
    done = f"{DONE}{step.change or words}"
    return f"{done}\n{result}" if turn.tools.all()[step.tool].is_dynamic else done


def _tell_the_asker(bot: Bot, turn: Turn, approval: Approval, step: Step, approve: bool) -> Turn:
    """Put the outcome into the chat that the call came from, and return a turn of that chat."""
    asker, name = approval.sender, f"decided:{approval.code}"
    channel = bot.channel_of(asker.session_id)
    text = say("approval_decided", asker.language)
    message = channel.message(asker, text, turn.message.attempt, id=name, scheduled=True)
    reply = Reply(_outcome(step, approve, asker.language), "command", [step])
    try:
        bot.announce(channel.job("decided", asker.session_id, name), message, reply)
    except BotError as error:
        log_failure("decision not delivered", error)
    return bot.new_turn(message, turn.deadline)


def _outcome(step: Step, approve: bool, language: Language) -> str:
    if not approve:
        return say("denied", language)
    outcome = fenced(cut(step.result, SHOWN_CHARACTERS))
    return f"{say('approved' if step.ok else 'approved_but_failed', language)}\n{outcome}"
