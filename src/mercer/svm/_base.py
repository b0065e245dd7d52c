"""What the five kernel SVMs share: solver settings, fitted attributes and the predictor."""

import math
import time
import warnings
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning

from mercer._estimator.base import estimator
from mercer._estimator.expansion import Expansion, Hyperplanes
from mercer._estimator.kernel_model import KernelModel
from mercer._estimator.training import Distinct
from mercer._estimator.validation import sample_weights
from mercer._runtime.progress import Watch, progress
from mercer._runtime.types import Array, Rows
from mercer._tiles.source import Weights
from mercer.kernels import Linear
from mercer.kernels._given import Precomputed
from mercer.kernels._samples import dense
from mercer.solvers.dual import Settings, Solution, Start, Status
from mercer.solvers.primal.features import far_centre
from mercer.svm._formulations import Fit, Problems, Solver

_MOST_WEIGHTS = 2**25
_HARMLESS_TERMS, _LEADING_BITS = 2.0**26, 16
_CAUSES = {
    Status.ROUNDING: "rounding in float64 allows no better. Raise tol, lower C, or scale the features",
    Status.STEP_LIMIT: "it reached its limit of steps. Scale the features, lower C, or raise max_iter",
    Status.STOPPED: "max_time ran out. Allow more time, scale the features, or lower C",
}


@estimator
class KernelSVM(KernelModel):
    """The parameters and attributes that are common to the five are described in the manual's page on the family."""

    degree: int = 3
    gamma: float | str = "scale"
    coef0: float = 0.0
    tol: float = 1e-3
    shrinking: bool = True
    cache_size: float = 200
    max_iter: int = -1
    max_time: float | None = None
    warm_start: bool = False
    verbose: bool | int = False
    device: str = "cpu"

    def _formulate(self, solver: Solver, problems: Problems, guess: Start | None) -> Fit:
        raise NotImplementedError

    def _solver(self, X: Rows, watch: Watch | None) -> Solver:
        deadline = math.inf if self.max_time is None else time.monotonic() + self.max_time
        linear = isinstance(self.kernel_, Linear)
        centre = self._centre_of(X) if linear else None
        X = X if centre is None else X - centre
        gram = self._gram(X, self.cache_size)
        steps = None if self.max_iter < 0 else int(self.max_iter)
        return Solver(
            gram, self.tol, Settings(steps, deadline, bool(self.shrinking), watch), X if linear else None, centre
        )

    def _centre_of(self, X: Rows) -> Array | None:
        """Where coefficients sum to zero, moving the origin changes only the intercept, and the rounding."""
        return far_centre(X) if X.shape[0] else None

    def _last_coefficients(self, distinct: Distinct, lines: int) -> Array | None:
        """For a warm start: `dual_coef_` over the new distinct samples, matched to the old ones by position."""
        if not self.warm_start or not hasattr(self, "dual_coef_") or self.dual_coef_.shape[0] != lines:
            return None
        coef, kept = np.zeros((lines, len(distinct.given))), self.support_ < len(distinct.given)
        coef[:, self.support_[kept]] = dense(self.dual_coef_)[:, kept]
        growth = getattr(self, "C", 1) / self._fitted_C
        return np.array([distinct.gather(line) for line in coef * (growth if 0 < growth < math.inf else 1)])

    def _fit_single(self, X: Rows, y: Array | None, sample_weight: Any) -> None:
        """Fit a model that is one problem over all the samples."""
        weights = sample_weights(sample_weight, X.shape[0])
        samples, distinct = self._training_set(X, y, weights, weights)
        problems = Problems.single(distinct.weights if y is None else distinct.take(y), distinct.weights)
        last = self._last_coefficients(distinct, 1)
        with progress(type(self).__name__, bool(self.verbose)) as watch:
            fit = self._formulate(self._solver(samples, watch), problems, None if last is None else Start(last[0]))
        coef = distinct.spread(fit.coef[None], fit.C)
        self._store(X, coef, np.flatnonzero(coef[0]), fit.intercept, [fit.solution])
        self.n_support_ = np.array([len(self.support_)], np.int32)
        self.n_iter_: Any = int(fit.solution.steps[0])

    def _store(self, X: Rows, coef: Array, support: Array, intercept: Array, solutions: list[Solution]) -> None:
        self.support_: Array = support.astype(np.int32)
        self.dual_coef_: Any = coef.take(support, axis=1)
        self.intercept_, self.shape_fit_ = np.array(intercept), X.shape
        self.support_vectors_ = np.empty((0, 0)) if self._precomputed else X[support]
        if X.dtype == np.float32:
            self.support_vectors_ = self.support_vectors_.astype(np.float64)
        if sp.issparse(X):
            self.dual_coef_ = type(X)(self.dual_coef_)
        self._fitted_C = float(getattr(self, "C", 1))
        self.violation_ = max(0.0, *(max(solution.violation.tolist()) for solution in solutions))
        status = max(max(solution.status.tolist()) for solution in solutions)
        self.fit_status_ = int(status != Status.CONVERGED)
        if self.fit_status_:
            warnings.warn(
                f"{type(self).__name__} stopped at a KKT violation of {self.violation_:.3g}, above what "
                f"tol={self.tol:g} allows at this problem's scale, because {_CAUSES[Status(status)]}.",
                ConvergenceWarning,
                stacklevel=5,
            )

    def _weights(self) -> Weights:
        return Weights.full(dense(self.dual_coef_))

    @property
    def _predictor(self) -> Expansion | Hyperplanes:
        def build() -> Expansion | Hyperplanes:
            if isinstance(self.kernel_, Linear) and self.n_features_in_ * len(self.intercept_) <= _MOST_WEIGHTS:
                return Hyperplanes(np.asfortranarray(dense(self.coef_)), self.intercept_)
            centres = self.support_ if isinstance(self.kernel_, Precomputed) else self.support_vectors_
            return Expansion(self._placed_kernel, centres, self._weights(), self.intercept_, self._threads)

        return self._keep("predictor", build)

    @property
    def coef_(self) -> Any:
        """The weights of the features in each binary problem. Only the linear kernel has them."""
        if not isinstance(getattr(self, "kernel_", None), Linear):
            raise AttributeError("coef_ is only available when using a linear kernel")
        centre = self._centre_of(self.support_vectors_)
        vectors = self.support_vectors_ if centre is None else self.support_vectors_ - centre
        coef = _careful_product(self._weights().matrix(), vectors)
        if sp.issparse(coef):
            coef = type(self.support_vectors_)(coef)
        (coef.data if sp.issparse(coef) else coef).flags.writeable = False
        return coef


def _careful_product(weights: Any, vectors: Rows) -> Any:
    """Huge terms cancel. Cut to their leading bits they sum exactly, and what is left is too small to round much."""
    sizes = [float(np.abs(A.data if sp.issparse(A) else A).max(initial=0)) for A in (weights, vectors)]
    if not _HARMLESS_TERMS < weights.shape[1] * sizes[0] * sizes[1] * sizes[1] < math.inf:
        return weights @ vectors
    units = [2.0 ** (math.frexp(size)[1] - _LEADING_BITS) for size in sizes]
    W, V = (np.rint(A / unit) * unit for A, unit in zip((weights, vectors), units, strict=True))
    return W @ V + ((weights - W) @ vectors + W @ (vectors - V))
