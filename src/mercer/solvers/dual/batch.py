"""Running a batch of dual problems: precision, memory, threads and limits."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from mercer._runtime import threads
from mercer._runtime.memory import CACHE_LINE, aligned
from mercer._runtime.team import SIGNAL, SIZE, WIND_UP
from mercer._runtime.types import Array
from mercer.gram import Gram
from mercer.gram.row_cache import RowCache, bytes_to_hold
from mercer.solvers.dual.newton import space_for_walk, walk_routine
from mercer.solvers.dual.smo import smo_routine, space_for_smo
from mercer.solvers.dual.state import RUN, Status
from mercer.solvers.dual.worker import work

_EXACT_SIZE = 200
_EXACT_AIM = 1e-9
_SEEDED_SIZE = {False: 4000, True: 32_000}  # by whether kernel values are costly, and so cached
_BRIEF_CYCLES = 1e7
_BRIEF_STEPS = 100_000
_STEPS, _STEPS_PER_VARIABLE = 20_000_000, 2000
_UNIT = {np.float32: 2.0**-24, np.float64: 2.0**-53}


@dataclass(frozen=True)
class Batch:
    """Problems laid end to end: problem p has the variables `starts[p]` to `starts[p + 1]`.

    Variables that share a row are neighbours. `totals` has a line for each problem and a column for each group, and
    is zero unless given.
    """

    starts: Array
    rows: Array
    linear: Array
    low: Array
    high: Array
    groups: Array | None = None
    totals: Array | None = None


@dataclass(frozen=True)
class Start:
    """A guess at beta, which need not be feasible, and K times that guess if it is known."""

    beta: Array
    pull: Array | None = None


@dataclass(frozen=True)
class Settings:
    """`deadline` is on the clock `time.monotonic`. `watch` is told the share of the work that is done."""

    max_steps: int | None = None
    deadline: float = math.inf
    shrinking: bool = True
    watch: Callable[[float], None] | None = None


@dataclass(frozen=True)
class Solution:
    """`beta` and `pull`, which is K beta to the working precision, are laid out as in the batch.

    The rest has an entry for each problem; `bias` has one for each of two groups.
    """

    beta: Array
    pull: Array
    bias: tuple[Array, Array]
    violation: Array
    steps: Array
    status: Array


def solve(gram: Gram, batch: Batch, tol: float | Array, settings: Settings, start: Start | None = None) -> Solution:
    """Solve each problem until its KKT violation, measured in float64, is at most its `tol`."""
    job = _Job(gram, batch, settings, start)
    runs, sizes, real, most = job.runs, job.sizes, gram.fastest, settings.max_steps
    runs["tol"] = tol
    runs["aim"] = tol * _EXACT_AIM if gram.size <= _EXACT_SIZE else tol
    queue = np.array(sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True))
    cycles = 2 * math.sumprod(sizes, sizes) * gram.source(real).cost

    if cycles < _BRIEF_CYCLES and gram.source(real).native:
        # Most small problems end sooner than a thread could wake. Those that do not are handed over.
        runs["step_limit"] = min(_STEPS if most is None else most, _BRIEF_STEPS // len(sizes))
        job.run(queue, real, None)
        if max(runs["status"].tolist()) == Status.CONVERGED:
            return job.solution()
        unfinished = (runs["status"] == Status.STEP_LIMIT) & (runs["steps"] < (math.inf if most is None else most))
        queue = job.reopen(queue[unfinished[queue]])
    runs["step_limit"] = _STEPS + _STEPS_PER_VARIABLE * np.array(sizes) if most is None else most
    job.run(queue, real, cycles)
    if real is not np.float64:
        job.run(job.reopen(np.flatnonzero(runs["status"] == Status.ROUNDING)), np.float64, cycles)
    return job.solution()


class _Job:
    def __init__(self, gram: Gram, batch: Batch, settings: Settings, start: Start | None) -> None:
        self.gram, self.batch, self.settings = gram, batch, settings
        self.sizes = [end - start for start, end in pairwise(batch.starts.tolist())]  # a list is quicker when short
        self.largest = max(self.sizes)
        self.beta, self.pull = np.zeros(len(batch.rows)), np.zeros(len(batch.rows))
        self.runs = runs = np.zeros(len(self.sizes), RUN)
        runs["groups"], runs["shrinking"] = 1 + (batch.groups is not None), int(settings.shrinking)
        if batch.totals is not None:
            runs["total0"], runs["total1"] = batch.totals[:, 0], batch.totals[:, 1:].sum(axis=1)
        if start is not None:
            self.beta[:] = start.beta
            if start.pull is not None:
                self.pull[:], runs["primed"] = start.pull, True
        elif self.largest > _SEEDED_SIZE[False] and settings.max_steps is None and settings.deadline == math.inf:
            # A fit that may be cut short is not seeded: a thinned problem is no place to stop.
            runs["seeded"] = np.array(self.sizes) > _SEEDED_SIZE[gram.costly(gram.fastest)]

    def reopen(self, queue: Array) -> Array:
        """Let these problems go on from where they stopped."""
        self.runs["status"][queue] = Status.RUNNING.value
        self.runs["seeded"] = self.runs["primed"] = False
        return queue

    def run(self, queue: Array, real: Any, cycles: float | None) -> None:
        """Work on the queued problems in one precision: on the calling thread if there are no `cycles` to share."""
        if not len(queue):
            return
        gram, batch, runs = self.gram, self.batch, self.runs
        fast, exact = gram.source(real), gram.source(np.float64)
        runs["fast"], runs["exact"], runs["unit"] = fast.address, exact.address, _UNIT[real]
        runs["smo"], runs["walk"], runs["usual"] = smo_routine(real), walk_routine(), fast.working_set
        team = threads.team_for(cycles or 0, gram.threads)
        desks, _owners = self._desks(min(int(team[SIZE]), len(queue)), real)

        def watch() -> None:
            fast.check()
            exact.check()
            if time.monotonic() > self.settings.deadline:
                team[SIGNAL] = WIND_UP
            if self.settings.watch:
                self.settings.watch(_share_done(runs))

        groups = batch.rows[:0] if batch.groups is None else batch.groups
        problems = (batch.starts, batch.rows, groups, batch.linear, batch.low, batch.high, self.beta, self.pull)
        if cycles:
            watch()
        threads.run(team, work, queue, runs, desks, *problems, gram.bound.noise(real), brief=not cycles, watch=watch)
        fast.check()
        exact.check()

    def _desks(self, leaders: int, real: Any) -> tuple[Array, Any]:
        """The addresses of each leading thread's block space and row cache, and the objects that own them."""
        gram, caches = self.gram, []
        if gram.costly(real):
            # A cache's size must not depend on the number of threads, or the answer would. So fewer threads lead.
            size = max(1, int(min(gram.budget, bytes_to_hold(min(self.largest, gram.size), real))))
            leaders = max(1, min(leaders, int(gram.budget // size)))
            caches = [RowCache(gram.size, size, real) for _ in range(leaders)]
        size = max(space_for_smo(self.largest, real), space_for_walk(self.largest)) + CACHE_LINE
        spaces = [gram.space(k, size) for k in range(leaders)]
        desks = [(aligned(spaces[k]), caches[k].address if caches else 0) for k in range(leaders)]
        return np.array(desks), (spaces, caches)

    def solution(self) -> Solution:
        runs = self.runs
        return Solution(
            self.beta, self.pull, (runs["bias0"], runs["bias1"]), runs["gap"], runs["steps"], runs["status"]
        )


def _share_done(runs: Array) -> float:
    """The gap falls about geometrically, from around 1 down to the tolerance."""
    with np.errstate(all="ignore"):
        share = np.nan_to_num(np.log(runs["gap"] / 2) / np.log(runs["tol"] / 2)).clip(0, 0.99)
    return float(np.where(runs["status"] == Status.RUNNING, share * (runs["steps"] > 0), 1).mean())
