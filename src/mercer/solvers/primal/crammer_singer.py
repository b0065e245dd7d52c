"""All classes in one problem (Crammer and Singer, JMLR 2, 2001), by an augmented Lagrangian with Newton steps.

    minimise |W|^2 / 2 + the sum over samples of C_i max_k (f_k + [k is not y] - f_y)

Each maximum is over a simplex of shares p. With a proximal term |p - p0|^2 / (2 sigma) it is smooth, and p is a
projection. Each round minimises that, then moves p0 to p.
"""

import math
from dataclasses import replace

import numpy as np

from mercer._runtime.types import Array
from mercer.solvers import symmetric
from mercer.solvers.primal.features import Plain, RowSpace
from mercer.solvers.primal.objective import Limits, Minimum, Penalty
from mercer.solvers.shifted import conjugate_gradients

_LARGEST_HESSIAN = 1500
_GROWTH, _LARGEST_GROWTH, _LARGEST_SIGMA = 3.0, 3e6, 1e4
_SHORTEST = 1e-9


def _onto_simplex(V: Array) -> Array:
    ordered = -np.sort(-V, axis=0)
    return np.asarray((V - np.max((ordered.cumsum(axis=0) - 1) / np.arange(1, len(V) + 1)[:, None], axis=0)).clip(0))


class _Smoothed:
    def __init__(self, features: Plain, labels: Array, C: Array, penalty: Penalty) -> None:
        self.features, self.C, self.penalty = features, C, penalty
        self.truth = (labels == np.arange(labels.max() + 1)[:, None]).astype(float)
        # Large features make for small shares, and the first rounds must be as smooth for them.
        stiffness = features.squares(C[None]).sum() / len(C)
        self.centre, self.sigma = self.truth, 1 / (2 + stiffness / 10)
        self.movable = np.append(np.ones(features.width), penalty.intercept < math.inf)

    def scores(self, W: Array) -> Array:
        return np.asarray(self.features.times(W[:, :-1]) + W[:, -1:])

    def back(self, B: Array) -> Array:
        return np.asarray(np.column_stack([self.features.back(B), B.sum(axis=1)]) * self.movable)

    def at(self, W: Array, F: Array) -> tuple[float, Array]:
        """The smoothed objective, and the shares."""
        P = _onto_simplex(self.centre + self.sigma * (F + 1 - self.truth))
        losses = (P - self.truth) * (F - self.truth) - (P - self.centre) ** 2 / (2 * self.sigma)
        return float(self.penalty.value(W).sum() + np.sum(self.C * losses)), P

    def upper_bound(self, W: Array, F: Array) -> tuple[float, float]:
        """The true objective at W times a factor, and that factor.

        On separable samples with large features, the least shortfall from the margin outweighs the penalty.
        Stretching W removes it.
        """
        margins = np.sum(F * self.truth, axis=0) - np.max(np.where(self.truth, -math.inf, F), axis=0)
        least, size = margins[self.C > 0].min(), self.penalty.value(W).sum()
        factors = [1.0, (1 + 1e-12) / least] if 0 < least < 1 else [1.0]
        return min((float(t * t * size + self.C @ (1 - t * margins).clip(0)), t) for t in factors)

    def direction(self, G: Array, P: Array) -> Array:
        rows = np.flatnonzero((P > 0).sum(axis=0) > 1)
        part, S, size = Plain(self.features.X[rows]), P[:, rows] > 0, G.shape[1]
        weight, share = self.sigma * self.C[rows], S / S.sum(axis=0)
        ridge = self.penalty.diagonal(size - 1) + 1e-8 * self.sigma * self.C.mean() * (np.arange(size) == size - 1)
        if G.size <= _LARGEST_HESSIAN:
            H = np.zeros((len(G), size, len(G), size))
            for j, k in zip(*np.tril_indices(len(G)), strict=True):
                corner = np.zeros((size, size))
                part.add_squares(corner, weight * S[j] * ((j == k) - share[k]))
                H[j, :, k] = (corner + np.tril(corner, -1).T) * np.outer(self.movable, self.movable) + (
                    j == k
                ) * np.diag(ridge)
            factor = symmetric.cholesky(H.reshape(G.size, -1).copy, lower_in=True)
            return -symmetric.solve(factor, G.ravel(), lower_in=True).reshape(G.shape)

        def multiply(line: Array) -> Array:
            V = line.reshape(G.shape)
            F = part.times(V[:, :-1]) + V[:, -1:]
            B = weight * S * (F - np.sum(share * F, axis=0))
            return np.asarray(np.column_stack([part.back(B), B.sum(axis=1)]) * self.movable + V * ridge).reshape(1, -1)

        bends = weight * (S - share)
        diagonal = (0.01 * np.column_stack([part.squares(bends), bends.sum(axis=1)]) + ridge).reshape(1, -1)
        return conjugate_gradients(multiply, lambda R: R / diagonal, -G.reshape(1, -1), 0.1, 200)[0].reshape(G.shape)


def crammer_singer(features: Plain, labels: Array, C: Array, penalty: Penalty, limits: Limits) -> Minimum:
    """It ends when the true objective is within `tol` of the smoothed one's least, which is a lower bound."""
    n = len(labels)
    if n < features.width and (n + 1) * (labels.max() + 1) <= _LARGEST_HESSIAN:
        space = RowSpace(features.X)
        found = crammer_singer(Plain(space.coordinates), labels, C, penalty, limits)
        return replace(found, W=space.lift(found.W))
    problem = _Smoothed(features, labels, C, penalty)
    W = np.zeros((len(problem.truth), features.width + 1))
    F = problem.scores(W)
    step, largest = 0, min(_LARGEST_SIGMA, _LARGEST_GROWTH * problem.sigma)
    while (step := step + 1) < limits.steps:
        value, P = problem.at(W, F)
        G = penalty.gradient(W) + problem.back(C * (P - problem.truth))
        D = problem.direction(G, P)
        gain, change, length = -float(np.sum(G * D)), problem.scores(D), 1.0
        true, stretch = problem.upper_bound(W, F)
        if abs(true - value) + gain <= limits.tol / 10 * true:
            W *= stretch
            break
        if gain > 0.05 * abs(true - value):
            while (
                problem.at(W + length * D, F + length * change)[0] > value - 0.1 * length * gain and length > _SHORTEST
            ):
                length /= 2
            if length > _SHORTEST:
                W, F = W + length * D, F + length * change
                continue
        problem.centre, problem.sigma = P, min(_GROWTH * problem.sigma, largest)
    return Minimum(W, step, step < limits.steps)
