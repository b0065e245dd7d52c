"""The compiled loop of each thread: solve problems while there are any, then help with the others' tiles."""

from typing import Any

import numpy as np

from mercer._runtime.compiler import compiled
from mercer._runtime.team import GO, assist, finish_ticket, signal, take_ticket
from mercer._runtime.types import Array
from mercer.solvers.dual.checking import check
from mercer.solvers.dual.descent import descend
from mercer.solvers.dual.seeding import seed
from mercer.solvers.dual.state import VARIABLE, Status, recompute

_MOST_ATTEMPTS = 12


@compiled
def work(
    team: int,
    thread: int,
    queue: Array,
    runs: Array,
    caches: Array,
    starts: Array,
    rows: Array,
    groups: Array,
    linear: Array,
    low: Array,
    high: Array,
    beta: Array,
    noise: Array,
    like: Any,
) -> None:
    """Only the first `len(caches)` threads take problems. `like` is an empty array in the working precision."""
    while thread < len(caches):
        ticket = take_ticket(team)
        if ticket >= len(queue):
            break
        run, first = runs[queue[ticket]], starts[queue[ticket]]
        run.team, run.thread, run.cache = team, thread, caches[thread]
        n = starts[queue[ticket] + 1] - first
        v, everyone = np.empty(n, VARIABLE), np.empty(n, np.int64)
        run.lead = run.drift = 0
        for i in range(n):
            x, k = v[i], first + i
            x.row, x.group, x.noise, x.error = rows[k], groups[k] if run.groups > 1 else 0, noise[rows[k]], 0
            x.linear, x.low, x.high, x.beta = linear[k], low[k], high[k], beta[k]
            everyone[i] = i
            run.lead += x.noise / n
            run.drift += (x.beta * x.noise) ** 2
        drift = run.drift
        if not (run.seeded and seed(run, v, everyone, like)):
            run.drift = drift
            recompute(run, run.fast, v, everyone)

        best = np.inf
        for _ in range(_MOST_ATTEMPTS):
            descend(run, v, everyone, run.aim, like)
            if run.status != Status.STOPPED.value:
                check(run, v)
            if signal(team) != GO:
                run.status = Status.STOPPED.value
            if run.status != Status.RUNNING.value or not run.aim < run.gap < best / 2:
                break
            best = run.gap if run.gap > 4 * run.aim else best  # a near miss is no sign of a stall
        if run.gap <= run.tol and run.status != Status.STOPPED.value:
            run.status = Status.CONVERGED.value
        elif run.status == Status.RUNNING.value:
            run.status = Status.ROUNDING.value
        for i in range(n):
            beta[first + i] = v[i].beta
        finish_ticket(team)
    assist(team, thread, len(queue))
