"""The dual problem for a linear kernel, by an interior-point method (Mehrotra, 1992; Ferris and Munson, 2002).

    minimise |X' beta|^2 / 2 - linear' beta,  with low <= beta <= high and each group's sum fixed

With u = (w, b), the KKT conditions are w = X' beta and linear - X w - b + z_low - z_high = 0, where z s = 0 for the
slacks s to each bound. Eliminating beta leaves normal equations in u alone, so a step costs n d^2 and their number
hardly depends on n, C or the features' scales.
"""

import math
from dataclasses import dataclass

import numpy as np

from mercer._runtime.compiler import compiled, summing
from mercer._runtime.types import Array
from mercer.solvers import symmetric
from mercer.solvers.primal.features import Features

_MOST_STEPS = 150
_PATIENCE = 6


@dataclass(frozen=True)
class Boxed:
    """One problem. Each sample has `copies` neighbouring variables. `second` marks those of a second group.

    `intercept` is the strength of a penalty on b: 0 makes the sums constraints, and infinity drops them.
    """

    linear: Array
    low: Array
    high: Array
    copies: int = 1
    totals: tuple[float, ...] = (0.0,)
    second: Array | None = None
    intercept: float = 0.0


@dataclass(frozen=True)
class Vertex:
    """`beta` is exactly at the bounds that bind. `u` is w, then the first group's b."""

    u: Array
    beta: Array
    steps: int
    gap: float


def interior_point(features: Features, problem: Boxed, tol: float, most_steps: int = _MOST_STEPS) -> Vertex:
    """Go on until the duality gap is at most `tol` of the objective, or stops falling."""
    system = _System(features, problem)
    size = problem.high - problem.low
    u, s = np.zeros(features.width + len(problem.totals)), np.array([size / 2, size / 2])
    z = np.array([-problem.linear, problem.linear]).clip(0) + (np.abs(problem.linear).mean() or 1.0)
    change, work = np.empty((3, len(size))), np.empty((2, len(size)))
    best, infeasibility = (math.inf, u, s, z, 0), 1.0
    for step in range(min(most_steps + 1, _MOST_STEPS)):
        beta = problem.low + s[0]
        gradient, imbalance = problem.linear - system.values(u), system.imbalance(u, beta)
        total = float(np.einsum("ij,ij", s, z))
        objective = abs(np.einsum("i,i", problem.linear, beta)) + np.einsum(
            "i,i", u[: features.width], u[: features.width]
        )
        gap = max(total / (objective + 1e-300), 1e-3 * infeasibility)
        if gap < best[0] or gap > 1e-3:
            best = gap, u, s.copy(), z.copy(), step
        if gap <= tol or step > best[4] + _PATIENCE:
            break
        spread, target = 1 / (z[0] / s[0] + z[1] / s[1]), 0.0
        if not system.factor(spread):
            break
        change[:] = 0
        for _ in range(2):  # the predictor, then the corrector
            pull = _aim(s, z, change, target, gradient, work)
            du = system.solve(system.sums(spread * pull) - imbalance)
            change[0] = spread * (pull - system.values(du))
            length, products = _follow(s, z, change, work)
            target = max((1 - length) + length**2 * products / total, 0) ** 3 * total / s.size
        length *= 0.995
        u, infeasibility = u + length * du, infeasibility * (1 - length)
        _advance(s, z, change, length)
    gap, u, s, z, step = best
    ratio = size / (np.abs(z).mean() + 1e-300)
    beta = np.where(s[0] < z[0] * ratio, problem.low, np.where(s[1] < z[1] * ratio, problem.high, problem.low + s[0]))
    return Vertex(u[: features.width + 1], beta, step, gap)


class _System:
    """Z = [X, 1, second], with a row for each variable."""

    def __init__(self, features: Features, problem: Boxed) -> None:
        self.features, self.problem, self.width = features, problem, features.width
        self.fixed = problem.intercept == math.inf
        self.strengths = np.r_[
            np.ones(self.width), 0 if self.fixed else problem.intercept, np.zeros(len(problem.totals) - 1)
        ]
        self.totals = np.r_[np.zeros(self.width), sum(problem.totals), problem.totals[1:]]

    def _merged(self, values: Array) -> Array:
        return values if self.problem.copies == 1 else np.asarray(values[::2] + values[1::2])

    def values(self, u: Array) -> Array:
        f = self.features.times(u[None, : self.width])[0] + u[self.width]
        f = f if self.problem.copies == 1 else np.repeat(f, 2)
        return np.asarray(f if self.problem.second is None else f + u[-1] * self.problem.second)

    def sums(self, values: Array) -> Array:
        second = [] if self.problem.second is None else [np.einsum("i,i", values, self.problem.second)]
        return np.concatenate([self.features.back(self._merged(values)[None])[0], [values.sum()], second])

    def imbalance(self, u: Array, beta: Array) -> Array:
        return np.asarray(self.strengths * u + self.totals - self.sums(beta))

    def factor(self, spread: Array) -> bool:
        corner = np.zeros((self.width + 1, self.width + 1))
        self.features.add_squares(corner, self._merged(spread))
        H = np.diag(self.strengths)
        H[: self.width + 1, : self.width + 1] += corner
        if self.problem.second is not None:
            H[-1] = self.sums(spread * self.problem.second)
        if self.fixed:
            H[-1, :-1] = 0
        try:
            self._factor = symmetric.cholesky(H.copy, lower_in=True)
        except np.linalg.LinAlgError:
            return False
        return bool(np.isfinite(self._factor).all())

    def solve(self, right: Array) -> Array:
        right[-1] *= not self.fixed
        return symmetric.solve(self._factor, right, lower_in=True)


@compiled
def _aim(s: Array, z: Array, change: Array, target: float, gradient: Array, work: Array) -> Array:
    """Set `work` to the z that would give z s = target, less the predictor's second-order term. Returns the pull."""
    pull = np.empty(len(gradient))
    for i in range(len(gradient)):
        work[0, i] = (target - change[0, i] * change[1, i]) / s[0, i]
        work[1, i] = (target + change[0, i] * change[2, i]) / s[1, i]
    for i in range(len(gradient)):
        pull[i] = gradient[i] + work[0, i] - work[1, i]
    return pull


@summing
def _follow_side(s: Array, z: Array, ds: Array, sign: float, wanted: Array, dz: Array) -> tuple[float, float]:
    products = 0.0
    for i in range(len(s)):
        share = sign * ds[i] / s[i]
        dz[i] = wanted[i] - z[i] - z[i] * share
        products += sign * ds[i] * dz[i]
        wanted[i] = max(-share, -dz[i] / z[i])
    worst = 1.0
    for i in range(len(s)):
        if wanted[i] > worst:
            worst = wanted[i]
    return worst, products


@compiled
def _follow(s: Array, z: Array, change: Array, work: Array) -> tuple[float, float]:
    """From the change in beta, set those in z. Returns the longest step that stays inside, and the sum of ds dz."""
    first, some = _follow_side(s[0], z[0], change[0], 1.0, work[0], change[1])
    second, more = _follow_side(s[1], z[1], change[0], -1.0, work[1], change[2])
    return 1 / max(first, second), some + more


@compiled
def _advance(s: Array, z: Array, change: Array, length: float) -> None:
    for side in range(2):
        for i in range(s.shape[1]):
            s[side, i] += length * (1 - 2 * side) * change[0, i]
        for i in range(s.shape[1]):
            z[side, i] += length * change[1 + side, i]
