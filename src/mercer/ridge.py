"""Kernel ridge regression."""

import warnings
from dataclasses import field
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning

from mercer._estimator.base import estimator, fitting
from mercer._estimator.collections import rowwise
from mercer._estimator.expansion import Expansion
from mercer._estimator.pairwise_model import PairwiseModel
from mercer._estimator.parameters import NOT_NEGATIVE, Rule, several
from mercer._estimator.validation import real_targets, sample_weights
from mercer._runtime.blas import blas_threads
from mercer._runtime.types import Array
from mercer.gram import Gram
from mercer.solvers.shifted import Solved, leave_one_out, solve_shifted

__all__ = ["KernelRidge"]


@estimator
class KernelRidge(MultiOutputMixin, RegressorMixin, PairwiseModel):
    """Minimise the summed squared errors plus `alpha` |w|^2.

    It takes the parameters of `sklearn.kernel_ridge.KernelRidge` and has its attributes. A list of alphas is searched
    by leave-one-out, giving `alpha_` and `loo_errors_`, unless it has exactly one for each column of a 2-D `y`.
    `cache_size` is the memory budget in MB, and `tol` the relative residual at which conjugate gradients stop.
    """

    alpha: Any = field(default=1.0, kw_only=False)
    kernel: Any = "linear"
    fit_intercept: bool = False
    tol: float = 1e-7
    cache_size: float = 1000

    _rules: ClassVar[dict[str, Rule]] = PairwiseModel._rules | {"alpha": NOT_NEGATIVE | several(NOT_NEGATIVE)}

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to samples and one or several targets. A weight counts as that many copies of its sample."""
        X = self._samples(X, reset=True)
        y, weights = real_targets(y, X.shape[0], several=True), sample_weights(sample_weight, X.shape[0])
        samples, distinct = self._training_set(X, None, weights, weights, merge=False)
        scale, Y = np.sqrt(distinct.weights), np.atleast_2d(distinct.take(y).T)
        level = np.average(Y, axis=1, weights=distinct.weights) * self.fit_intercept
        B = np.vstack([Y - level[:, None], np.ones((int(self.fit_intercept), len(scale)))]) * scale
        gram, alphas = self._gram(samples, self.cache_size), np.asarray(self.alpha, float)
        with blas_threads(self._threads):
            if y.ndim == 2 and alphas.shape == (len(Y),):
                self.alpha_: Any = alphas
                sides = [[k, *range(len(Y), len(B))] for k in range(len(Y))]
                found = [
                    solve_shifted(gram, scale, alpha, B[side], self.tol)
                    for alpha, side in zip(alphas, sides, strict=True)
                ]
            else:
                found = [self._search(gram, scale, alphas.ravel(), B)]
        U, offsets = (
            np.concatenate(parts) for parts in zip(*(self._settle(each.U, scale) for each in found), strict=True)
        )
        coef = np.zeros((len(y), len(Y)))
        coef[distinct.rows] = (U * scale).T
        self.X_fit_, self.dual_coef_ = X.copy() if not self._precomputed else X, coef.reshape(y.shape)
        self.intercept_ = (level + offsets).reshape(y.shape[1:])[()]
        self._report(found)
        return self

    def _search(self, gram: Gram, scale: Array, alphas: Array, B: Array) -> Solved:
        self.alpha_, U = float(alphas[0]), None
        if len(alphas) > 1:
            if not alphas.all():
                raise ValueError("To be searched by leave-one-out, every alpha must be above 0.")
            errors, U = leave_one_out(gram, scale, alphas, B, self.fit_intercept)
            self.alpha_ = float(alphas[errors.argmin()])
            self.loo_errors_ = errors / (scale @ scale) / (len(B) - self.fit_intercept)
        return solve_shifted(gram, scale, self.alpha_, B, self.tol) if U is None else Solved(U)

    def _settle(self, U: Array, scale: Array) -> tuple[Array, Array]:
        """With an intercept, the last line solves for a constant target; use it to make the coefficients sum to 0."""
        if not self.fit_intercept:
            return U, np.zeros(len(U))
        offsets = U[:-1] @ scale / (U[-1] @ scale)
        return U[:-1] - np.outer(offsets, U[-1]), offsets

    def _report(self, found: list[Solved]) -> None:
        self.n_iter_, residual = max(each.steps for each in found), max(each.residual for each in found)
        self.fit_status_ = int(not residual <= self.tol)
        if self.fit_status_:
            warnings.warn(
                f"KernelRidge stopped at a relative residual of {residual:.3g}, above tol={self.tol:g}. Raise alpha or "
                "cache_size, and check that the kernel is positive semi-definite.",
                ConvergenceWarning,
                stacklevel=4,
            )

    @property
    def _predictor(self) -> Expansion:
        return self._keep("predictor", lambda: self._expansion(self.X_fit_, self.dual_coef_.T, self.intercept_))

    @rowwise
    def predict(self, X: Any) -> Array:
        """The fitted function at each sample, with a column for each target if `y` had columns."""
        X = self._samples(X)
        return self._predictor.values(X, self._threads).reshape(-1, *self.dual_coef_.shape[1:])
