"""One turn, from a message to a stored answer."""

import contextlib
import time
from dataclasses import replace

from lambda_function.conversation.accounts import account_of, head_sentence
from lambda_function.conversation.reflex import Reflex, recognise
from lambda_function.conversation.transcript import transcript
from lambda_function.deadline import Deadline
from lambda_function.errors import BotError, StorageError
from lambda_function.language import detect
from lambda_function.messages import Answer, Incoming, TurnError
from lambda_function.phrases import catalogue
from lambda_function.services.robot import RobotError
from lambda_function.settings import Settings
from lambda_function.storage.history import SessionHistory
from lambda_function.storage.receipts import Receipt
from lambda_function.telemetry import logger, measure
from lambda_function.text import well_formed
from lambda_function.tools.moves import move, towards
from lambda_function.tools.turn import Turn


def take_turn(message: Incoming, settings: Settings, deadline: Deadline) -> Answer:
    """Answer and store the turn, or raise a `BotError` and store nothing."""
    message = replace(message, text=settings.redact(well_formed(message.text)))
    receipt = Receipt(settings, message)
    if message.redeliverable and (earlier := receipt.claim(deadline)):
        return earlier
    turn = Turn(message, settings, deadline, detect(message.text), receipt)
    started = time.monotonic()
    try:
        return _answer_and_save(turn)
    except Exception as error:
        if message.redeliverable:
            with contextlib.suppress(StorageError):  # Then the claim runs out by itself.
                receipt.release()
        failure = error if isinstance(error, BotError) else BotError("", code="internal")
        if failure.code not in catalogue():
            raise
        text = account_of(turn, failure.code)
        raise TurnError(text, code=failure.code, status=failure.status, steps=turn.steps) from (
            error.__cause__ or error
        )
    finally:
        _report(turn, 1000 * (time.monotonic() - started))


def _answer_and_save(turn: Turn) -> Answer:
    history = SessionHistory(turn.settings, turn.message.session_id)
    window = history.recent()
    reflex_on = turn.settings.reflex == "on" and turn.settings.robot_name
    if reflex_on and (reflex := recognise(turn.message.text)):
        answer = _by_reflex(turn, reflex)
    else:
        from lambda_function.conversation import agent  # Most of a cold start; reflexes skip it.

        reply = turn.settings.redact(well_formed(agent.ask(turn, window)))
        answer = Answer(reply, "model", turn.steps, turn.usage)
    if history.add_turn(transcript(turn, answer), turn.receipt.commit(answer)):
        return answer
    return turn.receipt.stored_answer() if turn.message.redeliverable else answer


def _by_reflex(turn: Turn, reflex: Reflex) -> Answer:
    turn.language = reflex.language
    args = {"direction": reflex.direction} | ({"degrees": reflex.degrees} if reflex.degrees else {})
    started = time.monotonic()
    try:
        result, ok = move(turn, towards(reflex.direction, reflex.degrees)), True
    except RobotError as error:
        result, ok = str(error), False
    turn.record("look", args, result, ok=ok, started=started)
    return Answer(head_sentence(turn), "reflex", turn.steps)


def _report(turn: Turn, ms: float) -> None:
    usage, failed = turn.usage, sum(not step.ok for step in turn.steps)
    facts = {"turn": turn.receipt.id[:12], "ms": round(ms), "steps": len(turn.steps)}
    logger().info("turn", extra=facts | {"failed_steps": failed} | vars(usage))
    measure(
        latency_ms=ms,
        InputTokens=usage.input_tokens,
        OutputTokens=usage.output_tokens,
        ToolErrors=failed,
    )
