"""Makes the large imports of a cold start cheaper.

`make bench ONLY=speed` checks what each trick saves. One that reaches into a library must be worth
a tenth of a cold start.
"""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from lambda_function.coldstart import lazy_exports

MANY_MODULES = 50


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
        lazy_exports.install()
        yield
