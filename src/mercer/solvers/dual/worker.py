"""The compiled loop of each thread: solve problems while there are any, then help with the others' tiles."""

import numpy as np

from mercer._runtime.compiler import compiled
from mercer._runtime.team import assist, finish_ticket, take_ticket
from mercer._runtime.types import Array
from mercer.solvers.dual.checking import check, resolution
from mercer.solvers.dual.descent import descend
from mercer.solvers.dual.seeding import settle, thin_out
from mercer.solvers.dual.starting import measure_drift, start_from
from mercer.solvers.dual.state import VARIABLE, Status, recompute

_MOST_ATTEMPTS = 12
_THINNED_SLACK = 100


@compiled
def work(
    team: int,
    thread: int,
    queue: Array,
    runs: Array,
    desks: Array,
    starts: Array,
    rows: Array,
    groups: Array,
    linear: Array,
    low: Array,
    high: Array,
    beta: Array,
    pull: Array,
    noise: Array,
) -> None:
    """Only threads with a desk, which is the addresses of a block's space and of a row cache, take problems."""
    while thread < len(desks):
        ticket = take_ticket(team)
        if ticket >= len(queue):
            break
        run, first = runs[queue[ticket]], starts[queue[ticket]]
        run.team, run.thread, run.space, run.cache, run.noise = team, thread, desks[thread, 0], desks[thread, 1], 0
        n = starts[queue[ticket] + 1] - first
        v, everyone, order = np.empty(n, VARIABLE), np.empty(n, np.int64), np.empty(n, np.int64)
        for i in range(n):
            x, k = v[i], first + i
            x.row, x.group, x.noise, x.error = rows[k], groups[k] if run.groups > 1 else 0, noise[rows[k]], 0
            x.linear, x.low, x.high = linear[k], low[k], high[k]
            everyone[i] = order[i] = i
            run.noise += x.noise / n

        band = 0
        if run.seeded:
            thinned = thin_out(run, v, order)
            descend(run, v, order[:thinned], _THINNED_SLACK * run.tol)
            band = settle(run, v, everyone, order, thinned)
        if band:
            measure_drift(run, v)
            descend(run, v, order[:band], run.aim)
            recompute(run, run.fast, v, order[band:])
        else:
            start_from(run, v, everyone, beta[first:], pull[first:])

        best = np.inf
        for _ in range(_MOST_ATTEMPTS):
            if run.status == Status.RUNNING.value:
                descend(run, v, everyone, run.aim)
            if run.status != Status.STOPPED.value:
                check(run, v)
            if run.status != Status.RUNNING.value or not run.aim < run.gap < best / 2:
                break
            best = run.gap if run.gap > 4 * run.aim else best  # a near miss is no sign of a stall
        run.gap = max(run.gap, resolution(run, v))  # a smaller gap is luck
        if run.gap <= run.tol and run.status != Status.STOPPED.value:
            run.status = Status.CONVERGED.value
        elif run.status == Status.RUNNING.value:
            run.status = Status.ROUNDING.value
        for i in range(n):
            beta[first + i], pull[first + i] = v[i].beta, v[i].linear - v[i].gradient
        finish_ticket(team)
    assist(team, thread, len(queue))
