"""Dual coordinate descent for Crammer and Singer's problem, a sample at a time (Keerthi and others, KDD 2008).

Sample i has shares p on a simplex, and adds C_i ([k is y_i] - p_k) x_i to class k's weights. With the other samples
fixed, the best p is a projection. The intercepts are freed as in `coordinates`.
"""

import numpy as np

from mercer._runtime.compiler import compiled, leaf
from mercer._runtime.memory import offset
from mercer._runtime.types import Array, Rows
from mercer.solvers.primal.coordinates import INNER_EPOCHS, INNER_PROGRESS, Visits, add_row, row_dot, shuffle
from mercer.solvers.primal.objective import Minimum


def joint_descent(X: Rows, labels: Array, C: Array, intercept: float, gap: float, budget: float) -> Minimum:
    """To this relative duality gap, or until its visits add up to `budget` whole passes."""
    visits, classes = Visits.of(X, intercept), int(labels.max()) + 1
    shares, b = np.eye(classes)[labels], np.zeros(classes)
    W = np.zeros((classes, X.shape[1]), order="F" if len(visits.rows[2]) else "C")
    steps, converged = visits.repeat(_epochs, (labels, C, shares, W.T if len(visits.rows[2]) else W, b), gap, budget)
    return Minimum(visits.uncentred(np.column_stack([W, b])), steps, converged)


@leaf
def _threshold(v: Array) -> float:
    """The t for which the excesses of v over t sum to 1 (Michelot, JOTA 50, 1986)."""
    t = -np.inf
    for k in range(len(v)):
        t = max(t, v[k] - 1)
    while True:
        total, count = -1.0, 0
        for k in range(len(v)):
            total, count = total + v[k] * (v[k] > t), count + (v[k] > t)
        if not count or not total / count > t:
            return t
        t = total / count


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
    labels: Array,
    C: Array,
    shares: Array,
    W: Array,
    b: Array,
) -> None:
    """As `coordinates._epochs`. `W` has a line for each class or, for sparse samples, for each feature."""
    count, first, classes = len(order), 0.0, len(b)
    f, v, totals = np.empty(classes), np.empty(classes), np.zeros(classes)
    for i in range(count):
        totals[labels[i]] += C[i]
        for k in range(classes):
            totals[k] -= C[i] * shares[i, k]
    for epoch in range(INNER_EPOCHS):
        shuffle(order, count, state)
        kept, worst, gap, objective = 0, 0.0, 0.0, 0.0
        for t in range(count):
            i = order[t]
            if not C[i]:
                continue
            p, y, bend = shares[i], labels[i], C[i] * (squares[i] + constant) + 1e-12
            for k in range(classes):
                f[k] = b[k] + (k != y) + (0.0 if len(features) else row_dot(values, starts, features, i, W[k]))
            for q in range(starts[i], starts[i + 1] if len(features) else 0):
                x, line = values[q], offset(W, features[q] * classes)
                for k in range(classes):
                    f[k] += x * line[k]
            best, mean, rival = -np.inf, 0.0, -np.inf
            for k in range(classes):
                best, mean = max(best, f[k]), mean + p[k] * f[k]
                if p[k] < 1:
                    rival = max(rival, f[k])
            gap += C[i] * (best - mean)
            objective += C[i] * (best - f[y] + (f[y] - mean + 1 - p[y]) / 2)
            if mean - rival <= progress[0]:  # a sample that is settled in a corner sits out the next epochs
                order[t], order[kept] = order[kept], i
                kept += 1
            if not best > mean:
                continue
            for k in range(classes):
                v[k] = p[k] + (f[k] - best) / bend
            level, filled = _threshold(v), 0.0
            for k in range(classes):
                v[k] = max(v[k] - level, 0.0)
                filled += v[k]
            for k in range(classes):
                change = C[i] * (p[k] - v[k] / filled)
                if change != 0:
                    if len(features):
                        for q in range(starts[i], starts[i + 1]):
                            offset(W, k)[features[q] * classes] += change * values[q]
                    else:
                        add_row(values, starts, features, i, change, W[k])
                    p[k], worst = v[k] / filled, max(worst, abs(change) * bend / C[i])
                    b[k], totals[k] = b[k] + constant * change, totals[k] + change
        for k in range(classes):
            b[k] += free * constant * totals[k]
            gap += free * abs(totals[k] * b[k])
        progress[0], progress[3], count = 0.3 * worst, progress[3] + count, kept
        if epoch == 0:
            first, progress[1], progress[2] = worst, gap, objective
        if worst <= INNER_PROGRESS * first:
            break
