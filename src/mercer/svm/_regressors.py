"""SVR and NuSVR."""

from typing import Any, Self

from sklearn.base import RegressorMixin

from mercer._estimator.base import estimator, fitting
from mercer._estimator.collections import rowwise
from mercer._estimator.validation import real_targets
from mercer._runtime.types import Array
from mercer.solvers.dual import Start
from mercer.svm._base import KernelSVM
from mercer.svm._formulations import Fit, Problems, Solver, nu_tube, tube


@estimator
class KernelRegressor(RegressorMixin, KernelSVM):
    C: float = 1.0

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to samples and their targets. A weight counts as that many copies of its sample."""
        X = self._samples(X, reset=True)
        self._fit_single(X, real_targets(y, X.shape[0]), sample_weight)
        return self

    @rowwise
    def predict(self, X: Any) -> Array:
        """The fitted function at each sample, to float64 accuracy."""
        X = self._samples(X)
        return self._predictor.values(X, self._threads)[:, 0]


@estimator
class SVR(KernelRegressor):
    """Support vector regression: minimise |w|^2 / 2 + C times the summed errors beyond `epsilon`.

    It takes the parameters of `sklearn.svm.SVR` and has its attributes.
    """

    epsilon: float = 0.1

    def _formulate(self, solver: Solver, problems: Problems, guess: Start | None) -> Fit:
        return tube(solver, problems, guess, self.C, self.epsilon)


@estimator
class NuSVR(KernelRegressor):
    """Regression that chooses its tube so that at most a share `nu` of the samples lie outside.

    It takes the parameters of `sklearn.svm.NuSVR` and has its attributes.
    """

    nu: float = 0.5

    def _formulate(self, solver: Solver, problems: Problems, guess: Start | None) -> Fit:
        return nu_tube(solver, problems, guess, self.C, self.nu)
