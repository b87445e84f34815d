"""Answers a request's message once, and in time, however often it is sent."""

import contextlib

from lambda_function.conversation.reply_check import failure_report
from lambda_function.conversation.turn import summarise, take_turn
from lambda_function.core.clock import Deadline
from lambda_function.core.errors import BotError, StorageError, TurnError
from lambda_function.core.reply import Reply
from lambda_function.core.turn import Turn
from lambda_function.storage.idempotency import TurnRecord

# Both come after the turn's deadline, and together stay within `SAVING_SECONDS`.
SAVE_SECONDS = 1.7
GIVE_UP_SECONDS = 1


def answer(turn: Turn) -> Reply:
    """Take the turn, and summarise the conversation afterwards if that is due."""
    message, deadline = turn.message, turn.deadline
    record = TurnRecord(turn.storage, message)
    try:  # The turn keeps its own deadline. This one is for a call to AWS that stalls.
        reply = Deadline(deadline.ends_at + SAVE_SECONDS).run(lambda: _once(turn, record))
    except TimeoutError:
        return _give_up(turn, record)
    if reply.summary_due:
        half = deadline.share(0.5)
        with contextlib.suppress(TimeoutError):
            half.run(lambda: summarise(turn.bot, message, half))
    return reply


def _once(turn: Turn, record: TurnRecord) -> Reply:
    """Answer a message once, even if it is sent again meanwhile."""
    if not turn.message.redeliverable:
        return take_turn(turn)
    try:
        return record.claim(turn.deadline) or take_turn(turn)
    except BotError as error:
        record.release()
        if isinstance(error, TurnError) and error.code == "erased":
            with contextlib.suppress(StorageError):
                record.close()
        raise


def _give_up(turn: Turn, record: TurnRecord) -> Reply:
    """Stop a stuck turn, so that its 504 is true, or find that it has just been saved."""

    def stop() -> Reply | None:
        turn.storage.fence.abandon(turn.message)
        if record.is_done():
            return turn.reply
        record.release()
        return None

    with contextlib.suppress(TimeoutError, BotError):
        if saved := Deadline.after(GIVE_UP_SECONDS).run(stop):
            return saved
    text = failure_report(turn, turn.say("timeout"))
    raise TurnError(text, BotError("", code="timeout", status=504), [*turn.steps])
