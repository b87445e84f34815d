"""How Slack and LINE are both called: patiently, through rate limits and faults."""

import time
from collections.abc import Callable

from lambda_function.core.clock import Deadline
from lambda_function.core.errors import BotError, TryLaterError
from lambda_function.services.http import HttpReply

BEST_EFFORT_SECONDS = 2  # For calls that a turn can do without.
TRIES = 3


def with_retries(call: Callable[[], HttpReply], deadline: Deadline) -> HttpReply:
    """Call until the reply is neither a rate limit nor a server's fault."""
    faults = 0
    while True:
        try:
            reply = call()
        except BotError:
            reply = HttpReply(503, {}, b"")
        # LINE gives 429 for a spent quota too, and waiting does not cure that.
        if reply.status < 500 and (reply.status != 429 or b"monthly limit" in reply.body):
            return reply
        asked = reply.headers.get("retry-after", "")
        if not asked.isdigit():
            faults += 1
        pause = max(0.1, int(asked)) if asked.isdigit() else 0.2 * 2**faults
        if faults == TRIES or pause >= deadline.seconds_left:
            raise TryLaterError(f"The chat service is unavailable (HTTP {reply.status}).")
        time.sleep(pause)
