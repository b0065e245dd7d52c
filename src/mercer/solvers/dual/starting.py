"""Turning a guess into a feasible start."""

import numpy as np

from mercer._runtime.compiler import leaf, subroutine
from mercer._runtime.types import Array, Record
from mercer.solvers.dual.state import shift

_ROUNDING = 1e-12


@leaf
def rebalance(run: Record, v: Array, members: Array, lean: Array) -> bool:
    """Move the members until each group has its total, first those that lean the right way. False if they cannot."""
    first, second, size = run.total0, run.total1, 0.0
    for i in range(len(v)):
        first, second = first - v[i].beta * (1 - v[i].group), second - v[i].beta * v[i].group
        size = max(size, abs(v[i].beta))
    for sweep in range(2):
        for i in members:
            need = second if v[i].group else first
            if abs(need) > _ROUNDING * size and (need * lean[i] > 0 or sweep):
                old = v[i].beta
                v[i].beta = min(max(old + need, v[i].low), v[i].high)
                need = 0.0 if v[i].beta == old + need else need - (v[i].beta - old)
                first, second = (first, need) if v[i].group else (need, second)
                size = max(size, abs(v[i].beta))
    return bool(max(abs(first), abs(second)) <= _ROUNDING * size)


@leaf
def measure_drift(run: Record, v: Array) -> None:
    run.drift = 0
    for i in range(len(v)):
        run.drift += (v[i].beta * v[i].noise) ** 2


@subroutine
def start_from(run: Record, v: Array, everyone: Array, guess: Array, pull: Array) -> None:
    """Start as near the guess as the constraints allow. For a primed run, `pull` is K times the guess."""
    change = np.empty(len(v))
    for i in range(len(v)):
        x, stretched = v[i], guess[i] * (1 + _ROUNDING)
        x.beta = x.high if stretched > x.high else x.low if stretched < x.low else guess[i]
        change[i] = -x.beta
    rebalance(run, v, everyone, change)
    for i in range(len(v)):
        change[i] = v[i].beta - guess[i] * run.primed
        change[i] *= abs(change[i]) > _ROUNDING * abs(v[i].beta)
        v[i].gradient = v[i].linear - (pull[i] if run.primed else 0.0)
    shift(run, run.fast, v, everyone, everyone, change)
    measure_drift(run, v)
    run.drift *= 1 + run.primed  # the pull brings rounding of its own
