"""Refusing at once what could never fit in memory."""

import math
import os
import sys
from functools import cache
from pathlib import Path


@cache
def memory_limit() -> float:
    """The bytes that this process could have, by the machine, its container and its own limit."""
    if sys.platform == "win32":
        return math.inf  # there an allocation that cannot be met fails at once
    import resource

    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), resource.getrlimit(resource.RLIMIT_AS)[0]]
    container = Path("/sys/fs/cgroup/memory.max")
    if container.is_file() and (text := container.read_text().strip()).isdigit():
        limits.append(int(text))
    return min(limit for limit in limits if limit > 0)


def require_memory(values: float, what: str, cure: str) -> None:
    """Raise unless there could be room for this many float64 values."""
    if 8 * values > memory_limit():
        raise ValueError(
            f"{what} needs {8 * values / 1e9:,.1f} GB of memory, and there are {memory_limit() / 1e9:,.1f} GB. {cure}"
        )
