"""OneClassSVM."""

from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from mercer._estimator.base import estimator, fitting
from mercer._estimator.collections import rowwise
from mercer._estimator.multiclass import scheme_for
from mercer._runtime.types import Array, Rows
from mercer.solvers.dual import Start
from mercer.svm._base import KernelSVM
from mercer.svm._formulations import Fit, Problems, Solver, one_class


@estimator
class OneClassSVM(OutlierMixin, KernelSVM):
    """Novelty detection: a region that leaves out at most a share `nu` of the training samples.

    It takes the parameters of `sklearn.svm.OneClassSVM` and has its attributes.
    """

    nu: float = 0.5

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to ordinary samples; `y` is ignored. A weight counts as that many copies of its sample."""
        self._fit_single(self._samples(X, reset=True), None, sample_weight)
        self.offset_ = -self.intercept_
        return self

    @rowwise
    def decision_function(self, X: Any) -> Array:
        """Negative outside the region."""
        X = self._samples(X)
        return self._predictor.values(X, self._threads)[:, 0]

    @rowwise
    def score_samples(self, X: Any) -> Array:
        """The decision function before `offset_` is taken off. Higher is more ordinary."""
        return np.asarray(self.decision_function(X) + self.offset_)

    @rowwise
    def predict(self, X: Any) -> Array:
        """1 for an inlier and -1 for an outlier."""
        X = self._samples(X)
        inside = self._predictor.verdicts(
            X, self._threads, lambda f, error: scheme_for(2, False).winners(f, error, False)
        )
        return np.where(inside, 1, -1)

    def _formulate(self, solver: Solver, problems: Problems, guess: Start | None) -> Fit:
        return one_class(solver, problems, guess, self.nu)

    def _centre_of(self, X: Rows) -> None:
        """This model is about the origin."""
