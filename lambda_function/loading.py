"""Makes the large imports of a cold start cheaper."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

MANY_MODULES = 50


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
def without_building_models() -> Iterator[None]:
    """LangChain's imports define hundreds of pydantic models that no turn uses.

    With `defer_build`, which they inherit, each is built when it is first used.
    """
    from pydantic import BaseModel

    BaseModel.model_config["defer_build"] = True
    try:
        with without_collecting():
            yield
    finally:
        BaseModel.model_config.pop("defer_build", None)
