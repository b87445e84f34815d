"""Runs async code for synchronous callers, on a loop that lives as long as the process."""

import asyncio
import threading
from collections.abc import Coroutine
from functools import cache
from typing import Any, TypeVar

from lambda_function.core.clock import Deadline

T = TypeVar("T")

_starting = threading.Lock()


def run(loop_name: str, work: Coroutine[Any, Any, T], deadline: Deadline) -> T:
    """Return its result, or cancel it and raise `TimeoutError` at the deadline."""
    with _starting:
        loop = _loop(loop_name)
    future = asyncio.run_coroutine_threadsafe(work, loop)
    try:
        return future.result(deadline.seconds_left)
    finally:
        future.cancel()


@cache
def _loop(name: str) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=name, daemon=True).start()
    return loop
