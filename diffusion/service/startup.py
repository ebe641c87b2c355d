"""Starting up without the garbage collector."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def without_gc() -> Iterator[None]:
    """What is made here stays for good. Searching it for cycles would only cost time."""
    gc.disable()
    try:
        yield
        gc.freeze()
    finally:
        gc.enable()
