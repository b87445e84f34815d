"""One turn, from a message to a stored answer."""

import contextlib
import time
from dataclasses import replace

from lambda_function.access import may_move
from lambda_function.coldstart.imports import importing_the_agent
from lambda_function.conversation.commands.dispatch import find_command
from lambda_function.conversation.outcomes import account_of, head_sentence
from lambda_function.conversation.transcript import PICTURE, transcript
from lambda_function.core.deadline import Deadline
from lambda_function.core.errors import BotError, StorageError
from lambda_function.core.language import detect
from lambda_function.core.messages import Answer, Incoming, Outlet, TurnError
from lambda_function.core.phrases import catalogue, say
from lambda_function.core.settings import Settings
from lambda_function.core.text import well_formed
from lambda_function.core.turn import Turn
from lambda_function.features.head.moves import move, towards
from lambda_function.features.head.reflex import Reflex, recognise
from lambda_function.features.head.robot import RobotError
from lambda_function.services.telemetry import log_failure, logger, measure
from lambda_function.storage.entries import text_of
from lambda_function.storage.history import SessionHistory
from lambda_function.storage.idempotency import Receipt


def take_turn_once(
    message: Incoming, settings: Settings, deadline: Deadline, outlet: Outlet
) -> Answer:
    """For senders that may repeat a message while it is still being answered."""
    if not message.redeliverable:
        return take_turn(message, settings, deadline, outlet)
    receipt = Receipt(settings, _cleaned(message, settings))
    if earlier := receipt.claim(deadline):
        return earlier
    try:
        return take_turn(message, settings, deadline, outlet)
    except BotError:
        with contextlib.suppress(StorageError):  # Then the claim runs out by itself.
            receipt.release()
        raise


def take_turn(message: Incoming, settings: Settings, deadline: Deadline, outlet: Outlet) -> Answer:
    """Answer and store the turn, or raise a `BotError` and store nothing."""
    turn, started = new_turn(message, settings, deadline, outlet), time.monotonic()
    try:
        return _answer_and_save(turn)
    except Exception as error:
        failure = error if isinstance(error, BotError) else BotError("", code="internal")
        if failure.code not in catalogue():
            raise
        text = account_of(turn, failure.code)
        raise TurnError(text, code=failure.code, status=failure.status, steps=turn.steps) from (
            error.__cause__ or error
        )
    finally:
        report(turn, 1000 * (time.monotonic() - started))


def keep(message: Incoming, settings: Settings, answer: Answer) -> Answer:
    """Store an answer that no turn made, such as an apology, so that people can refer to it."""
    turn = new_turn(message, settings, Deadline.after(0), Outlet())
    return _save(turn, SessionHistory(settings, message.session_id), answer)


def summarise(message: Incoming, settings: Settings, deadline: Deadline, rounds: int = 1) -> None:
    """Bring the summary nearer to date. What fails is left for a later turn."""
    with importing_the_agent():
        from lambda_function.conversation.summary import fold_once

    turn = new_turn(message, settings, deadline, Outlet())
    try:
        for _ in range(rounds):
            if not fold_once(turn):
                break
    except BotError as error:
        log_failure("summary put off", error)
    measure(InputTokens=turn.usage.input_tokens, OutputTokens=turn.usage.output_tokens)


def _cleaned(message: Incoming, settings: Settings) -> Incoming:
    return replace(message, text=settings.redact(well_formed(message.text)))


def new_turn(message: Incoming, settings: Settings, deadline: Deadline, outlet: Outlet) -> Turn:
    message = _cleaned(message, settings)
    language = detect(message.text, message.language)
    return Turn(message, settings, deadline, language, Receipt(settings, message), outlet)


def _answer_and_save(turn: Turn) -> Answer:
    message, settings = turn.message, turn.settings
    history = SessionHistory(settings, message.session_id)
    window = history.recent()
    said = [text_of(e).replace(PICTURE, "") for e in window if e["type"] == "human"]
    said = [text for text in said if not text.startswith("/")]
    turn.language = detect(message.text, detect("".join(said[-1:]), message.language))
    if command := find_command(turn):
        answer = Answer(command(), "command", turn.steps)
        if answer.steps:  # The model should know what became of its call.
            return _save(turn, history, answer)
        turn.receipt.commit_alone(answer)
        return answer
    reflex_on = settings.reflex == "on" and settings.robot_name and not message.pictures
    if reflex_on and (reflex := recognise(message.text)):
        return _save(turn, history, _by_reflex(turn, reflex))
    with importing_the_agent():  # Most of a cold start; reflexes skip it.
        from lambda_function.conversation.agent import loop

    reply = settings.redact(well_formed(loop.ask(turn, window, history.window.summary.text)))
    return _save(turn, history, Answer(reply, "model", turn.steps, turn.usage))


def _save(turn: Turn, history: SessionHistory, answer: Answer) -> Answer:
    if history.add_turn(transcript(turn, answer), turn.receipt.commit(answer)):
        # A reflex must stay quick, and a model that has just failed is not asked again.
        return replace(answer, summary_due=history.summary_due and turn.usage.model_calls > 0)
    return turn.receipt.stored_answer() if turn.message.redeliverable else answer


def _by_reflex(turn: Turn, reflex: Reflex) -> Answer:
    turn.language = reflex.language
    if not may_move(turn.message, turn.settings):
        return Answer(say("head_forbidden", turn.language), "reflex")
    args = {"direction": reflex.direction} | ({"degrees": reflex.degrees} if reflex.degrees else {})
    started = time.monotonic()
    try:
        result, ok = move(turn, towards(reflex.direction, reflex.degrees)), True
    except RobotError as error:
        result, ok = str(error), False
    turn.record("look", args, result, ok=ok, started=started)
    return Answer(head_sentence(turn), "reflex", turn.steps)


def report(turn: Turn, ms: float) -> None:
    usage, failed = turn.usage, sum(not step.ok for step in turn.steps)
    facts = {"turn": turn.receipt.id[:12], "ms": round(ms), "steps": len(turn.steps)}
    logger().info("turn", extra=facts | {"failed_steps": failed} | vars(usage))
    measure(
        latency_ms=ms,
        InputTokens=usage.input_tokens,
        OutputTokens=usage.output_tokens,
        ToolErrors=failed,
    )
