"""Makes the large imports of a cold start cheaper."""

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
    """Modules are never garbage, so the collector's passes over them are wasted, now and later."""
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
    """LangChain imports LangSmith, whose hundreds of pydantic models no turn uses.

    They inherit `defer_build`, and so are never built. Models that are used must not: building
    one late is not safe across threads.
    """
    from pydantic import BaseModel

    with without_collecting():
        with _deferring:
            lazy_exports.install()
            if "langsmith.run_trees" not in sys.modules:
                BaseModel.model_config["defer_build"] = True
                try:
                    import_module("langsmith.run_trees")
                finally:
                    del BaseModel.model_config["defer_build"]
        yield
