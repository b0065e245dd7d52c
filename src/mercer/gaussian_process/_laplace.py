"""The Laplace approximation for two classes and a logistic link (Rasmussen and Williams, algorithms 3.1, 3.2 and 5.1).

At the mode f = K a, with p the logistic of f, W = p (1 - p) and B = I + W^1/2 K W^1/2 = L L'.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, solve_triangular
from scipy.special import expit, ndtr

from mercer._runtime.types import Array, Rows
from mercer.gaussian_process._base import contract
from mercer.kernels import Kernel
from mercer.solvers import symmetric

_SETTLED = 1e-6  # a Newton step this small in f leaves the next far smaller
_CHORD_PROGRESS = 0.3


@dataclass(frozen=True)
class Posterior:
    """One binary problem on the training samples `rows`."""

    kernel: Kernel
    rows: Array
    signs: Array
    coef: Array
    root_w: Array
    factor: Array
    evidence: float

    def variance(self, train: Rows, X: Rows, threads: int) -> Array:
        cross = (self.kernel._matrix(X, train[self.rows], threads) * self.root_w).T
        V = solve_triangular(self.factor, cross, lower=True, overwrite_b=True, check_finite=False)
        return np.asarray(self.kernel.bind(X, 1).diagonal() - np.einsum("ij,ij->j", V, V)).clip(0)


class Laplace:
    """Each mode is sought from the last one found."""

    def __init__(self, train: Rows, rows: Array, signs: Array, most_steps: int, threads: int) -> None:
        self.X, self.rows, self.signs, self.most_steps, self.threads = train[rows], rows, signs, most_steps, threads
        self._mode, self._space = np.zeros(len(rows)), np.empty((len(rows), len(rows)))

    def posterior(self, kernel: Kernel) -> Posterior:
        return self._solve(kernel, kernel._matrix(self.X, None, self.threads))

    def likelihood(self, kernel: Kernel, with_gradient: bool) -> tuple[float, Array]:
        K = kernel._matrix(self.X, None, self.threads)
        found = self._solve(kernel, K)
        if not with_gradient:
            return found.evidence, np.empty(0)
        a, root, inverse = found.coef, found.root_w, symmetric.upper_inverse(found.factor)
        # The mode moves with theta too. The posterior variance is (1 - diag(B^-1)) / W, and dW/df = W (1 - 2 p).
        pull = (1 - inverse.diagonal()) * (expit(self._mode) - 0.5)
        u = pull - root * _times(inverse, root * _times(K, pull))
        left, right = np.column_stack([a + u, a]), np.column_stack([a, u])

        def weights(rows: slice, columns: slice) -> Array:
            return np.asarray(left[rows] @ right[columns].T - inverse[rows, columns] * root[columns] * root[rows, None])

        return found.evidence, contract(kernel, self.X, weights, self.threads) / 2

    def _solve(self, kernel: Kernel, K: Array) -> Posterior:
        """Newton's method, which keeps a factor for as long as its steps shrink quickly."""
        root = self._root_w(self._mode)
        factor = self._factor(K, root)
        b = root**2 * self._mode + self._slope(self._mode)
        a = b - root * symmetric.solve(factor, root * _times(K, b))
        f = _times(K, a)
        if self._objective(a, f) < self._objective(0 * a, 0 * f):
            a, f = 0 * a, 0 * f
        last = np.abs(f - self._mode).max()
        for _ in range(self.most_steps - 1):
            residual = self._slope(f) - a
            step = residual - root * symmetric.solve(factor, root * _times(K, residual))
            move, before = _times(K, step), self._objective(a, f)
            size = np.abs(move).max()
            while np.abs(move).max() > 1e-3 and self._objective(a + step, f + move) < before:
                step, move = step / 2, move / 2
            a, f = a + step, f + move
            if size < _SETTLED * 1e-2 or last <= size < _SETTLED:
                break
            if size > _CHORD_PROGRESS * last:
                factor = self._factor(K, root := self._root_w(f))
            last = size
        self._mode, factor = f, self._factor(K, root := self._root_w(f))
        evidence = self._objective(a, f) - float(np.log(factor.diagonal()).sum())
        return Posterior(kernel, self.rows, self.signs, a, root, factor, evidence)

    def _factor(self, K: Array, root: Array) -> Array:
        def build() -> Array:
            B = np.multiply(K, root, out=self._space)
            B *= root[:, None]
            B.flat[:: len(B) + 1] += 1
            return B

        return symmetric.cholesky(build)

    def _root_w(self, f: Array) -> Array:
        return np.asarray(np.sqrt(expit(f) * expit(-f)))

    def _slope(self, f: Array) -> Array:
        return np.asarray(self.signs * expit(-self.signs * f))

    def _objective(self, a: Array, f: Array) -> float:
        return float(-np.sum(a * f) / 2 - np.logaddexp(0, -self.signs * f).sum())


def _times(upper: Array, x: Array) -> Array:
    """A symmetric matrix, of which only the upper triangle is read, times a vector."""
    return np.asarray(blas.dsymv(1.0, upper.T, x, lower=True))


def mean_logistic(mean: Array, variance: Array) -> Array:
    """The logistic's mean under a normal, by the trapezoid rule over whichever of the two densities is narrower."""
    spread, nodes, narrow = np.sqrt(variance)[:, None], np.linspace(-1, 1, 81), variance < 2
    normal, logistic = np.exp(-((8 * nodes) ** 2) / 2), expit(28 * nodes) * expit(-28 * nodes)
    chances = np.empty(len(mean))
    chances[narrow] = (1 + np.tanh(mean[narrow, None] / 2 + 4 * nodes * spread[narrow]) @ (normal / normal.sum())) / 2
    chances[~narrow] = ndtr((mean[~narrow, None] + 28 * nodes) / spread[~narrow]) @ (logistic / logistic.sum())
    return chances
