"""A start from a thinned problem, for large problems.

Every eighth row, with a larger box, gives a model that already tells most variables' fate. Those far from its margin
go straight to their bounds, where each costs one row of K and no rounds, and only the band between is optimised.
"""

import numpy as np

from mercer._runtime.compiler import subroutine
from mercer._runtime.types import Array, Record
from mercer.solvers.dual.selection import cut_off
from mercer.solvers.dual.starting import rebalance
from mercer.solvers.dual.state import Status, recompute

THINNING = 8
_BAND_PER_BOUNDED = 0.45  # the band's size, for each bounded and each free support vector that is forecast
_BAND_PER_FREE = 1.0
_LEAST_BOUNDED_SHARE = 0.05


@subroutine
def thin_out(run: Record, v: Array, order: Array) -> int:
    """Set up the thinned problem, list its variables in `order`, and count them."""
    count = row = 0
    for i in range(len(v)):
        v[i].beta = 0
        row += i > 0 and v[i].row != v[i - 1].row
        if row % THINNING == 0:
            order[count], v[i].low, v[i].high = i, v[i].low * THINNING, v[i].high * THINNING
            count += 1
    rebalance(run, v, order[:count], np.zeros(len(v)))
    recompute(run, run.fast, v, order[:count])
    return count


@subroutine
def settle(run: Record, v: Array, everyone: Array, order: Array, thinned: int) -> int:
    """From the solved thinned problem, fix the far variables, and list the band and then the rest in `order`.

    Returns the size of the band, whose gradients are current, or 0 if the guess is of no use and beta is spoilt.
    """
    support = bounded = 0
    for i in order[:thinned]:
        support += v[i].beta != 0
        bounded += v[i].beta != 0 and not v[i].low < v[i].beta < v[i].high
        v[i].low, v[i].high = v[i].low / THINNING, v[i].high / THINNING
    if bounded <= _LEAST_BOUNDED_SHARE * support or run.status != Status.RUNNING.value:
        return 0
    recompute(run, run.fast, v, everyone)
    n = len(v)
    lean, nearness = np.empty(n), np.empty(n)
    for i in range(n):
        lean[i] = v[i].gradient - (run.bias1 if v[i].group else run.bias0)
        nearness[i] = -abs(lean[i])
    edge = cut_off(nearness, int(THINNING * (_BAND_PER_BOUNDED * bounded + _BAND_PER_FREE * (support - bounded))) + 64)
    band = 0
    for i in range(n):
        band += nearness[i] > edge
    inside, outside = 0, band
    for i in range(n):
        if nearness[i] > edge:
            order[inside], v[i].beta = i, min(max(0.0, v[i].low), v[i].high)
            inside += 1
        else:
            order[outside], v[i].beta = i, v[i].high if lean[i] > 0 else v[i].low
            outside += 1
    if not rebalance(run, v, order[:band], lean):
        return 0
    recompute(run, run.fast, v, order[:band])
    return band
