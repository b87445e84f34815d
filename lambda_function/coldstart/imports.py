"""Makes the large imports of a cold start cheaper.

Each trick must be worth a tenth of a cold start, which `make bench ONLY=speed` checks.
"""

import gc
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from lambda_function.coldstart import lazy_exports

MANY_MODULES = 50

_deferring = threading.Lock()


@contextmanager
def without_collecting() -> Iterator[None]:
    """Switch the collector off, and keep it from new modules later too: they are never garbage."""
    known = len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > known + MANY_MODULES:
            gc.freeze()
        gc.enable()


@contextmanager
def importing_the_agent() -> Iterator[None]:
    with without_collecting():
        with _deferring:
            lazy_exports.install()
            skip_langsmiths_models()
        yield


def skip_langsmiths_models() -> None:
    """Import LangSmith, as LangChain is about to, without building its pydantic models.

    It has hundreds, and no turn uses one. They inherit `defer_build`. Models that are used must
    not: building one late is not safe across threads.
    """
    from pydantic import BaseModel

    if "langsmith.run_trees" not in sys.modules:
        BaseModel.model_config["defer_build"] = True
        try:
            import_module("langsmith.run_trees")
        finally:
            del BaseModel.model_config["defer_build"]
