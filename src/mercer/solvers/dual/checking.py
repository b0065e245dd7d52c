"""The float64 check that ends every descent.

Each gradient carries a bound on its rounding error. The rows that decide the gap are always recomputed, which also
tests the bound; then so is every row that its bound leaves in doubt.
"""

import numpy as np

from mercer._runtime.compiler import subroutine
from mercer._runtime.memory import at
from mercer._runtime.team import GO, signal
from mercer._runtime.types import Array, Record
from mercer._tiles.linear import from_both_ends
from mercer._tiles.sweep import SOURCE
from mercer.solvers.dual.selection import BIAS, BOTTOM, TOP, survey, take_keenest
from mercer.solvers.dual.starting import measure_drift
from mercer.solvers.dual.state import FALL, RISE, SAFETY, Status, is_free, recompute, room_of

_WITNESSES = 16
_ROUNDING = 2.0**-51


@subroutine
def resolution(run: Record, v: Array) -> float:
    """How far float64 rounds the gradients on the margin, which is in proportion to their running sums."""
    terms, count = np.empty(len(v)), 0
    for i in range(len(v)):
        terms[count] = v[i].beta * v[i].noise
        count += v[i].beta != 0
    running = squares = worst = 0.0
    for k in range(count):
        running += terms[from_both_ends(k, count) if at(run.exact, SOURCE).collapsed else k]
        squares += running * running
    for i in range(len(v)):
        error, bias = _ROUNDING * np.sqrt(squares) * v[i].noise, run.bias1 if v[i].group else run.bias0
        if v[i].low < v[i].beta < v[i].high or abs(v[i].gradient - bias) < error:
            worst = max(worst, error)
    return worst


@subroutine
def check(run: Record, v: Array) -> None:
    """Set the gap and the biases from gradients that are exact wherever it could matter."""
    n = len(v)
    gradient, room, left = np.empty(n), np.empty(n, np.uint8), np.empty(n, np.uint8)
    edges, doubtful = np.empty((2, 3)), np.empty(n + 1, np.int64)
    error = SAFETY * run.unit * np.sqrt(run.drift)
    measure_drift(run, v)
    run.drift, run.floor = 0, _ROUNDING * np.sqrt(run.drift) * run.noise
    for i in range(n):
        v[i].error += error * v[i].noise + 1e-300
        gradient[i], room[i] = v[i].gradient, room_of(v[i])
        left[i] = room[i]
    for way in range(2 * run.groups):
        take_keenest(gradient, left, 1 << way, _WITNESSES)
    count = 0
    for i in range(n):
        doubtful[count] = i
        count += left[i] != room[i]

    while count:
        recompute(run, run.exact, v, doubtful[:count])
        if signal(run.team) != GO:
            run.status = Status.STOPPED.value
            return
        underestimate = 1.0
        for i in doubtful[:count]:
            underestimate = max(underestimate, 2 * abs(v[i].gradient - gradient[i]) / max(v[i].error, 1e-3 * run.aim))
            gradient[i], v[i].error = v[i].gradient, 0
        survey(run, gradient, room, edges)
        count = 0
        for i in range(n):
            v[i].error *= underestimate
            top, bottom, middle = edges[v[i].group, TOP], edges[v[i].group, BOTTOM], edges[v[i].group, BIAS]
            if top > bottom:  # otherwise no variable is free, and the bias needs the very extremes
                top, bottom = middle + run.aim / 2, middle - run.aim / 2
            ways = RISE * (gradient[i] + v[i].error > top) | FALL * (gradient[i] - v[i].error < bottom)
            doubtful[count] = i
            count += v[i].error > 0 and room[i] >> 2 * v[i].group & ways != 0

    for group in range(run.groups):
        total, free = 0.0, 0
        for i in range(n):
            if is_free(room[i]) and v[i].group == group:
                total, free = total + gradient[i], free + 1
        if free and group == 0:
            run.bias0 = total / free
        if free and group == run.groups - 1:
            run.bias1 = total / free
