"""Running a batch of dual problems: precision, memory, threads and limits."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mercer._runtime import threads
from mercer._runtime.team import SIGNAL, SIZE, WIND_UP
from mercer._runtime.types import Array
from mercer.gram import Gram
from mercer.gram.row_cache import RowCache, bytes_to_hold
from mercer._runtime.memory import address, aligned
from mercer.solvers.dual.newton import space_for_walk, walk_routine
from mercer.solvers.dual.smo import smo_routine, space_for_smo
from mercer.solvers.dual.state import RUN, Status
from mercer.solvers.dual.worker import work

KNOBS = dict(k0=8, k1=512, k2=4, k3=128, k7=40, x0=0.5, x3=4.0, x4=6e3, x5=8.0, x12=1.5)
SEED = [3000]
LAST = []
_EXACT_SIZE = 200
_EXACT_AIM = 1e-9
_BRIEF_CYCLES = 1e7
_BRIEF_STEPS = 100_000


@dataclass(frozen=True)
class Batch:
    """Problems laid end to end: problem p has the variables `starts[p]` to `starts[p + 1]`.

    `beta` is a feasible start, and `warm` says that it is near the answer. Variables that share a row are neighbours.
    """

    starts: Array
    rows: Array
    linear: Array
    low: Array
    high: Array
    beta: Array
    groups: Array | None = None
    warm: bool = False


@dataclass(frozen=True)
class Settings:
    """`deadline` is on the clock `time.monotonic`. `watch` is told the share of the work that is done."""

    max_steps: int | None = None
    deadline: float = np.inf
    shrinking: bool = True
    watch: Callable[[float], None] | None = None


@dataclass(frozen=True)
class Solution:
    """`beta` is laid out as in the batch. The rest has an entry for each problem; `bias` has one for each group too."""

    beta: Array
    bias: Array
    violation: Array
    steps: Array
    status: Array


def solve(gram: Gram, batch: Batch, tol: float | Array, settings: Settings) -> Solution:
    """Solve each problem until its KKT violation, measured in float64, is at most its `tol`."""
    sizes = batch.starts[1:] - batch.starts[:-1]
    runs = np.zeros(len(sizes), RUN)
    runs["tol"] = tol
    runs["aim"] = tol * _EXACT_AIM if gram.size <= _EXACT_SIZE else tol
    runs["groups"], runs["shrinking"] = 1 + (batch.groups is not None), settings.shrinking
    if settings.max_steps is None and not batch.warm:
        runs["seeded"] = sizes > SEED[0] * (8 if gram.costly(gram.fastest) else 1)
    for k, v in KNOBS.items():
        runs[k] = v
    limit = 2e7 + 2000 * sizes if settings.max_steps is None else settings.max_steps
    beta = batch.beta.copy()
    queue = np.argsort(-sizes, kind="stable")
    cycles = 2 * float(sizes @ sizes) * gram.source(gram.fastest).cost

    real = gram.fastest
    if cycles < _BRIEF_CYCLES and gram.source(real).native:
        # Most small problems end sooner than a thread could wake. Those that do not are handed over.
        runs["step_limit"] = np.minimum(limit, _BRIEF_STEPS // len(sizes))
        _run(gram, batch, beta, runs, queue, real, 0, None)
        queue = queue[(runs["status"] == Status.STEP_LIMIT)[queue] & (runs["steps"] < limit)[queue]]
    runs["step_limit"] = limit
    _run(gram, batch, beta, runs, queue, real, cycles, settings)
    if real is not np.float64:
        _run(gram, batch, beta, runs, np.flatnonzero(runs["status"] == Status.ROUNDING), np.float64, cycles, settings)
    LAST.append(runs)
    return Solution(beta, np.column_stack([runs["bias0"], runs["bias1"]]), runs["gap"], runs["steps"], runs["status"])


def _run(
    gram: Gram, batch: Batch, beta: Array, runs: Array, queue: Array, real: Any, cycles: float, settings: Settings | None
) -> None:
    """Work on the queued problems in one precision: on the calling thread if there are no settings to watch over."""
    if not len(queue):
        return
    fast, exact = gram.source(real), gram.source(np.float64)
    runs["fast"], runs["exact"], runs["unit"] = fast.address, exact.address, np.finfo(real).epsneg
    runs["status"][queue] = Status.RUNNING
    team = threads.team_for(cycles, gram.threads)
    runs["smo"], runs["walk"] = smo_routine(real), walk_routine()
    n = int((batch.starts[1:] - batch.starts[:-1]).max())
    leaders = min(team[SIZE], len(queue))
    caches = []
    if gram.costly(real):
        # A cache's size must not depend on the number of threads, or the answer would. So fewer threads lead.
        size = max(1, int(min(gram.budget, bytes_to_hold(min(n, gram.size), real))))
        leaders = max(1, min(leaders, int(gram.budget // size)))
        caches = [RowCache(gram.size, size, real) for _ in range(leaders)]
    spaces = [aligned(max(space_for_smo(n, real), space_for_walk(n)), np.uint8) for _ in range(leaders)]
    desks = np.array([(address(space), caches[k].address if caches else 0) for k, space in enumerate(spaces)])

    def watch() -> None:
        fast.check()
        exact.check()
        if settings and time.monotonic() > settings.deadline:
            team[SIGNAL] = WIND_UP
        if settings and settings.watch:
            settings.watch(_share_done(runs))

    groups = batch.rows[:0] if batch.groups is None else batch.groups
    problems = (batch.starts, batch.rows, groups, batch.linear, batch.low, batch.high, beta)
    args = (queue, runs, desks, *problems, gram.bound.noise(real))
    threads.run(team, work, *args, brief=settings is None, watch=watch)
    fast.check()
    exact.check()
    runs["seeded"] = False


def _share_done(runs: Array) -> float:
    """The gap falls about geometrically, from around 1 down to the tolerance."""
    with np.errstate(all="ignore"):
        share = np.nan_to_num(np.log(runs["gap"] / 2) / np.log(runs["tol"] / 2)).clip(0, 0.99)
    return float(np.where(runs["status"] == Status.RUNNING, share * (runs["steps"] > 0), 1).mean())
