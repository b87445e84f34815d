"""JSON logs and CloudWatch metrics. Neither ever holds what anybody said."""

import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING

from lambda_function.core.errors import BotError
from lambda_function.core.records import encode
from lambda_function.core.settings import variable

if TYPE_CHECKING:  # A webhook that goes well writes nothing, and so imports neither.
    from aws_lambda_powertools import Logger

    from lambda_function.core.turn import Turn

NAMESPACE = "Kubifuri"

# What each line of this invocation carries. Its threads share the one dict.
_about = ContextVar[dict[str, str]]("about")


def begin_logging() -> None:
    _about.set({})


def name_the_turn(turn: "Turn") -> None:
    """Have the invocation's later lines carry the turn's id, by which `kubifuri logs` sorts."""
    _about.get({}).update(turn=turn.short_id, channel=turn.chat.channel)


def _service() -> str:
    return variable("STACK_NAME") or "kubifuri"


@cache
def logger() -> "Logger":
    from aws_lambda_powertools import Logger

    return Logger(service=_service())


def measure(*, latency_ms: float | None = None, **counts: int) -> None:
    from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit

    metrics = EphemeralMetrics(namespace=NAMESPACE, service=_service())
    if latency_ms is not None:
        metrics.add_metric(name="Latency", unit=MetricUnit.Milliseconds, value=latency_ms)
    for name, count in counts.items():
        metrics.add_metric(name=name, unit=MetricUnit.Count, value=count)
    metrics.flush_metrics()


def report_turn(turn: "Turn", started: float) -> None:
    ms, usage = 1000 * (time.monotonic() - started), turn.usage
    failed = sum(not step.ok for step in turn.steps)
    facts = {"turn": turn.short_id, "ms": round(ms), "steps": len(turn.steps)}
    logger().info("turn", extra=_about.get({}) | facts | {"failed_steps": failed} | encode(usage))
    tokens = {"InputTokens": usage.input_tokens, "OutputTokens": usage.output_tokens}
    measure(latency_ms=ms, ToolErrors=failed, **tokens)


@contextmanager
def best_effort(event: str, *kinds: type[BotError]) -> Iterator[None]:
    """Log a failure of the block, and go on without what it was for."""
    expected = kinds or (BotError,)
    try:
        yield
    except expected as error:
        log_failure(event, error)


def log_failure(event: str, error: BaseException, **facts: object) -> None:
    """Log an error's kind and place. Its text is left out: it may quote a message or a key."""
    if isinstance(error, BotError):
        facts |= {"code": error.code, "status": error.status}
        facts |= {"detail": error.detail} if error.detail else {}
    if cause := (error.__cause__ if isinstance(error, BotError) else error):
        frames = traceback.extract_tb(cause.__traceback__)[-8:]
        facts |= {
            "cause": type(cause).__name__,
            "trace": [f"{frame.filename}:{frame.lineno}" for frame in frames],
        }
        if isinstance(response := getattr(cause, "response", None), dict):
            facts["aws_code"] = response.get("Error", {}).get("Code")
    logger().warning(event, extra=_about.get({}) | facts)
