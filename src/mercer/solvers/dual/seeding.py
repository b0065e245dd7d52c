"""A start from a thinned problem, for large problems.

Every eighth row, with a larger box, gives a model that already tells most variables' fate. Those far from its margin
go straight to their bounds, where each costs one row of K and no rounds, and only the band between is optimised.
"""

from typing import Any

import numpy as np

from mercer._runtime.compiler import leaf, subroutine
from mercer._runtime.types import Array, Record
from mercer.solvers.dual.descent import descend
from mercer.solvers.dual.selection import cut_off
from mercer.solvers.dual.state import Status, recompute


@leaf
def _rebalance(v: Array, members: Array, lean: Array, totals: Array) -> bool:
    """Move the members until each group has its total, first those that lean the right way. False if they cannot."""
    first, second = totals[0], totals[1]
    for i in range(len(v)):
        first, second = first - v[i].beta * (1 - v[i].group), second - v[i].beta * v[i].group
    for sweep in range(2):
        for i in members:
            need = second if v[i].group else first
            if need * lean[i] > 0 or sweep:
                old = v[i].beta
                v[i].beta = min(max(old + need, v[i].low), v[i].high)
                need = 0.0 if v[i].beta == old + need else need - (v[i].beta - old)
                first, second = (first, need) if v[i].group else (need, second)
    return first == 0 and second == 0


@subroutine
def seed(run: Record, v: Array, everyone: Array, like: Any) -> bool:
    """On success every gradient is current. Otherwise beta is as it was."""
    n = len(v)
    stride = run.k6
    totals, start, lean, order = np.zeros(2), np.empty(n), np.zeros(n), np.empty(n, np.int64)
    count = row = 0
    for i in range(n):
        totals[v[i].group] += v[i].beta
        start[i], v[i].beta = v[i].beta, 0
        row += i > 0 and v[i].row != v[i - 1].row
        order[count] = i
        count += row % stride == 0
    thin = order[:count]
    for i in thin:
        v[i].low, v[i].high = v[i].low * stride, v[i].high * stride
    hopeful = _rebalance(v, thin, lean, totals)
    if hopeful:
        recompute(run, run.fast, v, thin)
        descend(run, v, thin, run.x6 * run.tol, like)
    support = bounded = 0
    for i in thin:
        support += v[i].beta != 0
        bounded += v[i].beta != 0 and not v[i].low < v[i].beta < v[i].high
        v[i].low, v[i].high = v[i].low / stride, v[i].high / stride
    hopeful = hopeful and bounded >= run.x7 * support > 0 and run.status == Status.RUNNING.value

    if hopeful:
        recompute(run, run.fast, v, everyone)
        nearness = np.empty(n)
        for i in range(n):
            lean[i] = v[i].gradient - (run.bias1 if v[i].group else run.bias0)
            nearness[i] = -abs(lean[i])
        edge = cut_off(nearness, int(stride * (run.x8 * bounded + run.x9 * (support - bounded))) + 64)
        count, last = 0, n
        for i in range(n):
            if nearness[i] > edge:
                order[count] = i
                count += 1
                v[i].beta = min(max(0.0, v[i].low), v[i].high)
            else:
                v[i].beta = v[i].high if lean[i] > 0 else v[i].low
        for i in range(n - 1, -1, -1):
            if not nearness[i] > edge:
                last -= 1
                order[last] = i
        hopeful = _rebalance(v, order[:count], lean, totals)
    run.drift = 0
    if not hopeful:
        for i in range(n):
            v[i].beta = start[i]
        return False
    for i in range(n):
        run.drift += (v[i].beta * v[i].noise) ** 2
    recompute(run, run.fast, v, order[:count])
    descend(run, v, order[:count], run.x10 * run.tol, like)
    recompute(run, run.fast, v, order[count:])
    return True
