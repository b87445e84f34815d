"""Makes the large imports of a cold start cheaper.

`make bench ONLY=speed` checks what each trick saves. One that reaches into a library must be worth
a tenth of a cold start.
"""

import gc
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from lambda_function.coldstart import lazy_exports

MANY_MODULES = 50
# Hold it to import LangChain. Its packages import their own modules late, and if two threads do
# that at once, Python fails one of them to avoid a deadlock.
ONE_IMPORTER = threading.RLock()

_pauses: list[None] = []  # One for each block that is running, on any thread.
_lock = threading.Lock()


@contextmanager
def without_collecting() -> Iterator[None]:
    """Switch the collector off, and keep it from new modules later too: they are never garbage."""
    known = len(sys.modules)
    with _lock:
        _pauses.append(None)
        gc.disable()
    try:
        yield
    finally:
        with _lock:
            _pauses.pop()
            if len(sys.modules) > known + MANY_MODULES:
                gc.freeze()
            if not _pauses:
                gc.enable()


@contextmanager
def importing_the_agent() -> Iterator[None]:
    with ONE_IMPORTER, without_collecting():
        lazy_exports.install()
        from pydantic import BaseModel

        defer_models()
        try:
            yield
        finally:  # An owner's classes must not be deferred, or nested ones would not dump.
            BaseModel.model_config.pop("defer_build", None)


@cache
def defer_models() -> None:
    """Have pydantic build a class's validator at its first use. A turn uses few of the hundreds."""
    from pydantic import BaseModel

    build, one_at_a_time = vars(BaseModel)["model_rebuild"].__func__, threading.RLock()

    def build_alone(cls: Any, /, *, _parent_namespace_depth: int = 2, **options: Any) -> Any:
        with one_at_a_time:  # Two threads that build one class would delete each other's work.
            depth = _parent_namespace_depth and _parent_namespace_depth + 1
            return build(cls, _parent_namespace_depth=depth, **options)

    BaseModel.model_rebuild = classmethod(build_alone)  # type: ignore[method-assign, assignment]
    BaseModel.model_config["defer_build"] = True
