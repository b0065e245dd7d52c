"""Methods that take one sample at a time: dual coordinate descent, and averaged stochastic gradient descent.

Dual coordinate descent (Hsieh, Chang, Lin, Keerthi and Sundararajan, ICML 2008) cannot keep sum(beta) = 0, which is
what frees the intercept. So that constraint goes in an augmented Lagrangian, whose multiplier is the intercept.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from mercer._runtime.compiler import compiled, leaf, summing
from mercer._runtime.memory import offset
from mercer._runtime.types import Array, Rows
from mercer.solvers.primal.features import flat_rows
from mercer.solvers.primal.objective import Loss, Minimum

Flat = tuple[Array, Array, Array]
"""See `features.flat_rows`."""

_INTERCEPT_SHARE = 0.05  # of the samples' mean square, which the constant feature gets
INNER_EPOCHS = 40
INNER_PROGRESS = 0.1


@summing
def row_dot(values: Array, starts: Array, features: Array, i: int, w: Array) -> float:
    x, used, total = offset(values, starts[i]), offset(features, starts[i]), 0.0
    if len(features):
        for k in range(starts[i + 1] - starts[i]):
            total += x[k] * w[np.uint32(used[k])]
    else:
        for k in range(starts[i + 1] - starts[i]):
            total += x[k] * w[k]
    return total


@leaf
def add_row(values: Array, starts: Array, features: Array, i: int, factor: float, w: Array) -> None:
    x, used = offset(values, starts[i]), offset(features, starts[i])
    if len(features):
        for k in range(starts[i + 1] - starts[i]):
            w[np.uint32(used[k])] += factor * x[k]
    else:
        for k in range(starts[i + 1] - starts[i]):
            w[k] += factor * x[k]


@leaf
def shuffle(order: Array, count: int, state: Array) -> None:
    for t in range(count - 1, 0, -1):
        state[0] = state[0] * 6364136223846793005 + 1442695040888963407
        other = (state[0] >> 32 & 0x7FFFFFFF) * (t + 1) >> 31
        order[t], order[other] = order[other], order[t]


@dataclass(frozen=True)
class Visits:
    """Samples ready for coordinate descent: less their `centre`, and with a feature whose square is `constant`."""

    rows: Flat
    squares: Array
    centre: Array
    constant: float
    free: bool

    @classmethod
    def of(cls, X: Rows, intercept: float) -> Visits:
        centre, free = np.zeros(X.shape[1]), intercept == 0
        if free and not sp.issparse(X):  # the mean is the direction that would slow it most
            X = X - (centre := X[:: len(X) // 500 + 1].mean(axis=0))
        squares = np.ravel(X.power(2).sum(axis=1)) if sp.issparse(X) else np.einsum("ij,ij->i", X, X)
        constant = _INTERCEPT_SHARE * (squares.mean() or 1.0) if free else 1 / intercept
        return cls(flat_rows(X), squares, centre, constant, free)

    def repeat(self, epochs: Any, problem: tuple[Any, ...], gap: float, budget: float) -> tuple[int, bool]:
        """Run epochs to this relative duality gap, or for `budget` passes. Returns the passes, and if they sufficed."""
        n = len(self.squares)
        order, state, progress = np.arange(n), np.array([1]), np.array([math.inf, 0.0, 0.0, 0.0])
        while progress[3] < budget * n:
            epochs(*self.rows, self.squares, self.constant, float(self.free), order, state, progress, *problem)
            if progress[1] <= gap * progress[2]:
                return math.ceil(progress[3] / n), True
        return math.ceil(budget), False

    def uncentred(self, W: Array) -> Array:
        W[:, -1] -= np.einsum("ij,j", W[:, :-1], self.centre)
        return W


def dual_descent(visits: Visits, loss: Loss, sides: tuple[Array, ...], gap: float, budget: float) -> Minimum:
    """One problem."""
    beta, w = np.zeros(len(visits.squares)), np.zeros(len(visits.centre) + 1)
    steps, converged = visits.repeat(_epochs, (*sides, loss.slope, loss.cap, loss.epsilon, beta, w), gap, budget)
    return Minimum(visits.uncentred(w[None]), steps, converged)


@compiled
def _epochs(
    values: Array,
    starts: Array,
    features: Array,
    squares: Array,
    constant: float,
    free: float,
    order: Array,
    state: Array,
    progress: Array,
    target: Array,
    below: Array,
    above: Array,
    slope: float,
    cap: float,
    tube: float,
    beta: Array,
    w: Array,
) -> None:
    """Visit every sample, then those that still move until their violation has fallen.

    `progress` is the last violation, the gap and the objective as the full visit found them, and the visits so far.
    """
    count, first, total = len(order), 0.0, beta.sum()
    for epoch in range(INNER_EPOCHS):
        shuffle(order, count, state)
        kept, worst, gap, objective = 0, 0.0, 0.0, 0.0
        for t in range(count):
            i = order[t]
            residual, old = target[i] - w[-1] - row_dot(values, starts, features, i, w), beta[i]
            weight = max(below[i], above[i])
            give = 1 / (slope * weight) if weight else 0.0
            bend = squares[i] + constant + give + 1e-300
            wanted = old + (residual - give * old) / bend
            wanted = np.sign(wanted) * max(abs(wanted) - tube / bend, 0.0)
            new = min(max(wanted, -cap * below[i] if below[i] else 0.0), cap * above[i] if above[i] else 0.0)
            if epoch == 0:
                excess = (above[i] > 0) * max(residual - tube, 0.0) + (below[i] > 0) * max(-residual - tube, 0.0)
                paid = weight * excess * (cap if cap < np.inf else slope * excess / 2)
                gap += paid - old * residual + tube * abs(old) + give * old * old / 2
                objective += paid + old * (target[i] - residual) / 2
            if new != old:
                add_row(values, starts, features, i, new - old, w)
                beta[i], total, worst = new, total + new - old, max(worst, abs(new - old) * bend)
                w[-1] += constant * (new - old)
            slack = tube - abs(residual) if wanted == 0 else abs(wanted - new) * bend
            if new != old or slack <= progress[0]:
                order[t], order[kept] = order[kept], i
                kept += 1
        w[-1] += free * constant * total
        progress[0], progress[3], count = 0.3 * worst, progress[3] + count, kept
        if epoch == 0:
            first, progress[1], progress[2] = worst, gap + free * abs(total * w[-1]), objective
        if worst <= INNER_PROGRESS * first:
            break


@compiled
def averaged_steps(
    values: Array,
    starts: Array,
    features: Array,
    signs: Array,
    weights: Array,
    order: Array,
    alpha: float,
    delay: float,
    constant: float,
    seen: int,
    sums: Array,
    lags: Array,
) -> None:
    """Subgradient steps of size 1 / (alpha (t + delay)) on the hinge, for the samples in `order`.

    With that size, w at step t is `sums` / (t + delay). The average, where step t counts (t + delay) t times, is
    `average`; keeping `lags` makes it cost no more than a step does.
    """
    for k in range(len(order)):
        i, t = order[k], float(seen + k)
        if signs[i] * (row_dot(values, starts, features, i, sums) + sums[-1]) < t + delay:
            push = signs[i] * weights[i] / alpha
            add_row(values, starts, features, i, push, sums)
            add_row(values, starts, features, i, push * t * (t + 1) / 2, lags)
            sums[-1] += push * constant
            lags[-1] += push * constant * t * (t + 1) / 2


def average(sums: Array, lags: Array, seen: int, delay: float) -> Array:
    count = seen * (seen + 1) / 2
    return np.asarray((count * sums - lags) / (count * (delay + (2 * seen + 1) / 3)))
