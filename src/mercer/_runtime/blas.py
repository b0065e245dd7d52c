"""The threads of NumPy's and SciPy's BLAS, whose limit is one setting for the whole process."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


class _Limits:
    """The limits of the calls in progress. Each thread's latest counts, and the smallest of those holds."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.stacks: dict[int, list[int]] = {}
        self.original: list[int] = []

    def change(self, limit: int | None) -> None:
        """Add a limit for this thread or, with None, drop its latest."""
        with self.lock:
            if not self.stacks:
                self.original = [library.num_threads for library in _libraries()]
            stack = self.stacks.setdefault(threading.get_ident(), [])
            if limit is not None:
                stack.append(limit)
            elif stack.pop() and not stack:
                del self.stacks[threading.get_ident()]
            for library, original in zip(_libraries(), self.original, strict=True):
                library.set_num_threads(min([original, *(limits[-1] for limits in self.stacks.values())]))


@cache
def _libraries() -> Any:
    import scipy.linalg  # noqa: F401  (it brings a BLAS of its own)

    return ThreadpoolController().select(user_api="blas").lib_controllers


@cache
def _limits() -> _Limits:
    return _Limits()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_limits.cache_clear)


@contextmanager
def blas_threads(limit: int) -> Iterator[None]:
    limits = _limits()
    limits.change(limit)
    try:
        yield
    finally:
        limits.change(None)
