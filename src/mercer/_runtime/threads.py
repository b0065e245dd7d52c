"""Thread policy: how many threads to use, and how the caller stays interruptible while they work."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import Any

import joblib
import numba

from mercer._runtime.blas import blas_threads
from mercer._runtime.cluster import in_worker
from mercer._runtime.memory import address
from mercer._runtime.team import ABORT, SIGNAL, SIZE, new_team, run_job
from mercer._runtime.types import Array

_POLL_SECONDS = 0.02
# Work is counted in rough CPU cycles. A thread is worth waking for about 0.1 ms of it.
_CYCLES_PER_THREAD = 3e5
_MOST_THREADS = 4096


@cache
def _cores() -> int:
    return int(joblib.cpu_count())


@cache
def _pool() -> ThreadPoolExecutor:
    # Threads start only when none is idle, so concurrent callers never queue behind each other.
    return ThreadPoolExecutor(_MOST_THREADS, thread_name_prefix="mercer")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def thread_count(n_jobs: int | None) -> int:
    """The threads that `n_jobs` asks for; negative values count back from the cores, as in joblib.

    None is every core that the process may use. joblib gives its workers their share in NUMBA_NUM_THREADS, and
    a Dask task has one.
    """
    if n_jobs is None:
        return 1 if in_worker() else min(_cores(), int(numba.config.NUMBA_NUM_THREADS))
    return int(min(n_jobs, 4 * _cores()) if n_jobs > 0 else max(1, _cores() + 1 + n_jobs))


def team_for(cycles: float, threads: int) -> Array:
    """A team of at most `threads`, and no more than the work can keep busy."""
    return new_team(int(max(1, min(threads, cycles / _CYCLES_PER_THREAD))))


def run(team: Array, function: Any, *args: Any, brief: bool = False, watch: Callable[[], None] | None = None) -> None:
    """Call the compiled `function(team's address, thread, *args)` once for each thread of the team.

    The caller waits in Python, where Ctrl-C reaches it, and calls `watch` now and then. If the work is known to be
    `brief`, it takes the first thread's part instead. No thread is still working when this returns or raises.
    """
    where = address(team)
    if brief and team[SIZE] == 1:
        function(where, 0, *args)
        return
    _compile(function, (where, 0, *args))
    futures = []
    try:
        for thread in range(int(brief), team[SIZE]):
            futures.append(_pool().submit(function, where, thread, *args))
        if brief:
            function(where, 0, *args)
        while (waiting := wait(futures, _POLL_SECONDS, "FIRST_EXCEPTION")).not_done:
            for future in waiting.done:
                future.result()
            if watch:
                watch()
        for future in futures:
            future.result()
    except BaseException:
        team[SIGNAL] = ABORT
        wait(futures)
        raise


def run_briefly(team: Array, *job: int) -> None:
    """Do a short `run_job`. No helper is waited for: a late one finds no chunk, and reads only the team."""
    where = address(team)
    if team[SIZE] > 1:
        _compile(run_job, (where, 0, *job))
    try:
        for thread in range(1, team[SIZE]):
            _pool().submit(lambda thread: run_job(address(team), thread, *job), thread)
    finally:
        run_job(where, 0, *job)


def map_parts[P, R](function: Callable[[P], R], parts: Sequence[P], threads: int) -> list[R]:
    """The function's result for each part, in order, for array code. Each thread's BLAS calls stay on that thread."""
    results: list[Any] = [None] * len(parts)
    tickets = iter(range(len(parts)))
    failed: list[bool] = []

    def work() -> None:
        try:
            for index in tickets:
                if not failed:
                    results[index] = function(parts[index])
        except BaseException:
            failed.append(True)
            raise

    with blas_threads(1):
        helpers = [_pool().submit(work) for _ in range(min(threads, len(parts)) - 1)]
        try:
            work()
        finally:
            wait(helpers)
    for helper in helpers:
        helper.result()
    return results


_ready: set[tuple[Any, ...]] = set()


def _compile(function: Any, args: tuple[Any, ...]) -> None:
    """Compile on the calling thread, where Ctrl-C can stop it."""
    key = (function, *(getattr(arg, "dtype", None) for arg in args))
    if key not in _ready:
        function.compile(tuple(map(numba.typeof, args)))
        _ready.add(key)
